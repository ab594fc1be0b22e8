"""Registration of our tasks. The stock `video-classification` pipeline stays as it is."""

from typing import Any

import torch
from transformers import AutoModelForVideoClassification, PreTrainedConfig, PreTrainedModel
from transformers.pipelines import PIPELINE_REGISTRY

from ..checkpoints.catalogue import DEFAULT_TEXT_MODEL
from ..checkpoints.hub_models import read_hub_model, stock_type
from ..checkpoints.loading import load_model
from ..checkpoints.repositories import Repository
from ..models.auto import AutoModelForObjectTracking, AutoModelForTemporalActionDetection
from ..models.base.pretrained import HUB_OPTIONS
from .object_tracking import ObjectTrackingPipeline
from .temporal_action_detection import TemporalActionDetectionPipeline
from .video_feature_extraction import VideoFeatureExtractionPipeline
from .video_timeline import VideoTimelinePipeline
from .zero_shot_video_classification import ZeroShotVideoClassificationPipeline


class _AnyClipModel(AutoModelForVideoClassification):
    """How `pipeline` loads one of our classifiers or a stock model."""

    @classmethod
    def from_pretrained(cls, name: str, **settings: Any) -> PreTrainedModel:
        hub_options = {key: settings[key] for key in HUB_OPTIONS if key in settings}
        config, _ = PreTrainedConfig.get_config_dict(name, **hub_options)
        if config.get("model_type") == "timesformer":
            source = Repository(name, **hub_options).local_folder() if any(hub_options.values()) else name
            model, _ = load_model(source, device="cpu")
        elif stock_type(config):
            model, _ = read_hub_model(Repository(name, **hub_options))
        else:
            return AutoModelForVideoClassification.from_pretrained(name, **settings)
        return model.to(settings["dtype"]) if isinstance(settings.get("dtype"), torch.dtype) else model


_TASKS = {
    "object-tracking": (ObjectTrackingPipeline, AutoModelForObjectTracking, None),
    "temporal-action-detection": (TemporalActionDetectionPipeline, AutoModelForTemporalActionDetection, None),
    "video-feature-extraction": (VideoFeatureExtractionPipeline, _AnyClipModel, DEFAULT_TEXT_MODEL),
    "video-timeline": (VideoTimelinePipeline, _AnyClipModel, DEFAULT_TEXT_MODEL),
    "zero-shot-video-classification": (ZeroShotVideoClassificationPipeline, _AnyClipModel, DEFAULT_TEXT_MODEL),
}


def register_pipelines() -> None:
    for task, (pipeline_class, auto_class, name) in _TASKS.items():
        default = name and {"model": (name, "main")}
        PIPELINE_REGISTRY.register_pipeline(task, pipeline_class, pt_model=auto_class, default=default, type="video")
