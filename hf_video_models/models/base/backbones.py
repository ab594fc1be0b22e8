"""The base models that a detector can carry. Each enters itself, so that a saved detector needs only its own."""

from .pretrained import VideoPreTrainedModel

BACKBONES: dict[str, type[VideoPreTrainedModel]] = {}


def usable_as_backbone[ModelClass: type[VideoPreTrainedModel]](model_class: ModelClass) -> ModelClass:
    BACKBONES[model_class.config_class.model_type] = model_class
    return model_class
