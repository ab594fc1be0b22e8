"""Registration with transformers' Auto classes, and our own two."""

import sys
from collections import OrderedDict
from typing import Any

import transformers
from transformers import AutoConfig, AutoImageProcessor, AutoVideoProcessor
from transformers.models.auto.auto_factory import _BaseAutoModelClass, _LazyAutoMapping
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

from .classifiers import CLASSIFIERS
from .cswintt.modeling_cswintt import CSWinTTForObjectTracking
from .self_detr.modeling_self_detr import SelfDetrForTemporalActionDetection

TRACKERS: dict[str, Any] = {"cswintt": CSWinTTForObjectTracking}
DETECTORS: dict[str, Any] = {"self_detr": SelfDetrForTemporalActionDetection}
# By model type, the class that does the architecture's task.
TASK_MODELS = CLASSIFIERS | TRACKERS | DETECTORS


class AutoModelForObjectTracking(_BaseAutoModelClass):
    _model_mapping = _LazyAutoMapping(CONFIG_MAPPING_NAMES, OrderedDict())


class AutoModelForTemporalActionDetection(_BaseAutoModelClass):
    _model_mapping = _LazyAutoMapping(CONFIG_MAPPING_NAMES, OrderedDict())


def register_models() -> None:
    for model_type, model_class in TASK_MODELS.items():
        config_class, processor_class = model_class.config_class, model_class.video_processor_class
        AutoConfig.register(model_type, config_class, exist_ok=True)
        AutoVideoProcessor.register(config_class, processor_class, exist_ok=True)
        AutoImageProcessor.register(
            config_class, image_processor_classes={"torchvision": processor_class}, exist_ok=True
        )
        for auto_name, class_name in model_class.auto_classes.items():
            registered = getattr(sys.modules[model_class.__module__], class_name)
            getattr(transformers, auto_name).register(config_class, registered, exist_ok=True)
    for auto_class, models in (
        (AutoModelForObjectTracking, TRACKERS),
        (AutoModelForTemporalActionDetection, DETECTORS),
    ):
        for model_class in models.values():
            auto_class.register(model_class.config_class, model_class, exist_ok=True)
