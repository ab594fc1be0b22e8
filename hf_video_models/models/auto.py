"""Registration with transformers' Auto classes, and our own two."""

import sys
from collections import OrderedDict

import transformers
from transformers import AutoConfig, AutoImageProcessor, AutoVideoProcessor
from transformers.models.auto.auto_factory import _BaseAutoModelClass, _LazyAutoMapping
from transformers.models.auto.configuration_auto import CONFIG_MAPPING_NAMES

from .base.pretrained import VideoPreTrainedModel

# By model type, the class that does the architecture's task.
TASK_MODELS: dict[str, type[VideoPreTrainedModel]] = {}


class AutoModelForObjectTracking(_BaseAutoModelClass):
    """Loads whichever tracker a folder or a Hub repository holds.

    Example:
        >>> AutoModelForObjectTracking.from_pretrained("my_tracker").task
        'object-tracking'
    """

    _model_mapping = _LazyAutoMapping(CONFIG_MAPPING_NAMES, OrderedDict())


class AutoModelForTemporalActionDetection(_BaseAutoModelClass):
    """Loads whichever action detector a folder or a Hub repository holds.

    Example:
        >>> AutoModelForTemporalActionDetection.from_pretrained("my_detector").task
        'temporal-action-detection'
    """

    _model_mapping = _LazyAutoMapping(CONFIG_MAPPING_NAMES, OrderedDict())


_OWN_AUTO_CLASSES: dict[str, type[_BaseAutoModelClass]] = {
    "object-tracking": AutoModelForObjectTracking,
    "temporal-action-detection": AutoModelForTemporalActionDetection,
}


def register_models(base: type[VideoPreTrainedModel] = VideoPreTrainedModel) -> None:
    """Every architecture that has been imported."""
    for model_class in base.__subclasses__():
        if hasattr(model_class, "task") and model_class.is_whole_architecture():
            _register(model_class)
        else:
            register_models(model_class)


def _register(model_class: type[VideoPreTrainedModel]) -> None:
    config_class, processor_class = model_class.config_class, model_class.video_processor_class
    TASK_MODELS[config_class.model_type] = model_class
    AutoConfig.register(config_class.model_type, config_class, exist_ok=True)
    AutoVideoProcessor.register(config_class, processor_class, exist_ok=True)
    AutoImageProcessor.register(config_class, image_processor_classes={"torchvision": processor_class}, exist_ok=True)
    for auto_name, class_name in model_class.auto_classes.items():
        registered = getattr(sys.modules[model_class.__module__], class_name)
        getattr(transformers, auto_name).register(config_class, registered, exist_ok=True)
    if auto_class := _OWN_AUTO_CLASSES.get(model_class.task):
        auto_class.register(config_class, model_class, exist_ok=True)
