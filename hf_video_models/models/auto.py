"""Registration with transformers' Auto classes."""

import sys
from typing import Any

import transformers
from transformers import AutoConfig, AutoImageProcessor, AutoVideoProcessor

from .classifiers import CLASSIFIERS

# By model type, the class that does the architecture's task.
TASK_MODELS: dict[str, Any] = {**CLASSIFIERS}


def register_models() -> None:
    for model_type, model_class in TASK_MODELS.items():
        config_class, processor_class = model_class.config_class, model_class.video_processor_class
        AutoConfig.register(model_type, config_class, exist_ok=True)
        AutoVideoProcessor.register(config_class, processor_class, exist_ok=True)
        AutoImageProcessor.register(config_class, image_processor_classes={"torchvision": processor_class}, exist_ok=True)
        for auto_name, class_name in model_class.auto_classes.items():
            registered = getattr(sys.modules[model_class.__module__], class_name)
            getattr(transformers, auto_name).register(config_class, registered, exist_ok=True)
