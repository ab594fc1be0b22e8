"""Video transformers as `transformers` models. Importing this registers the models, processors and pipelines."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .checkpoints.cache import pretrained
from .checkpoints.convert import convert_checkpoint
from .checkpoints.files import CheckpointError
from .checkpoints.loading import load_model
from .checkpoints.starts import from_image_model
from .extras import turn_telemetry_off
from .models.auto import AutoModelForObjectTracking, AutoModelForTemporalActionDetection, register_models
from .models.base.precision import use_fast_mode
from .models.cswintt.configuration_cswintt import CSWinTTConfig
from .models.cswintt.modeling_cswintt import CSWinTTForObjectTracking, CSWinTTModel
from .models.cswintt.video_processing_cswintt import CSWinTTVideoProcessor
from .models.mtv.configuration_mtv import MTVConfig
from .models.mtv.modeling_mtv import MTVForVideoClassification, MTVModel
from .models.mtv.video_processing_mtv import MTVVideoProcessor
from .models.self_detr.configuration_self_detr import SelfDetrConfig
from .models.self_detr.modeling_self_detr import SelfDetrForTemporalActionDetection, SelfDetrModel
from .models.self_detr.self_feedback import attention_diversity
from .models.self_detr.video_processing_self_detr import SelfDetrVideoProcessor
from .models.timesformer.configuration_timesformer import TimeSformerConfig
from .models.timesformer.modeling_timesformer import TimeSformerForVideoClassification, TimeSformerModel
from .models.timesformer.video_processing_timesformer import TimeSformerVideoProcessor
from .models.video_swin.configuration_video_swin import VideoSwinConfig
from .models.video_swin.modeling_video_swin import VideoSwinBackbone, VideoSwinForVideoClassification, VideoSwinModel
from .models.video_swin.video_processing_video_swin import VideoSwinVideoProcessor
from .pipelines.registry import register_pipelines
from .video.reader import VideoReader
from .video.video_error import VideoError

if TYPE_CHECKING:
    from .data.loading import load_video_dataset
    from .hub.explanation import explain
    from .hub.onnx_export import export_onnx
    from .hub.publishing import publish
    from .metrics.classification_accuracy import ClassificationAccuracy
    from .metrics.temporal_detection_map import TemporalDetectionMAP
    from .metrics.tracking_success import TrackingSuccess
    from .training.cached_features import add_features
    from .training.collator import VideoCollator
    from .training.evaluation import evaluate_model
    from .training.recipes import recipe_for
    from .training.runs import train_model
    from .training.trainer import VideoTrainer

# Running a model needs none of these, nor what they import, so they are imported on first use.
_DEFERRED = {
    "ClassificationAccuracy": "metrics.classification_accuracy",
    "TemporalDetectionMAP": "metrics.temporal_detection_map",
    "TrackingSuccess": "metrics.tracking_success",
    "VideoCollator": "training.collator",
    "VideoTrainer": "training.trainer",
    "add_features": "training.cached_features",
    "evaluate_model": "training.evaluation",
    "explain": "hub.explanation",
    "export_onnx": "hub.onnx_export",
    "publish": "hub.publishing",
    "load_video_dataset": "data.loading",
    "recipe_for": "training.recipes",
    "train_model": "training.runs",
}

__all__ = [
    "AutoModelForObjectTracking",
    "AutoModelForTemporalActionDetection",
    "CSWinTTConfig",
    "CSWinTTForObjectTracking",
    "CSWinTTModel",
    "CSWinTTVideoProcessor",
    "CheckpointError",
    "ClassificationAccuracy",
    "MTVConfig",
    "MTVForVideoClassification",
    "MTVModel",
    "MTVVideoProcessor",
    "SelfDetrConfig",
    "SelfDetrForTemporalActionDetection",
    "SelfDetrModel",
    "SelfDetrVideoProcessor",
    "TemporalDetectionMAP",
    "TimeSformerConfig",
    "TimeSformerForVideoClassification",
    "TimeSformerModel",
    "TimeSformerVideoProcessor",
    "TrackingSuccess",
    "VideoCollator",
    "VideoError",
    "VideoReader",
    "VideoSwinBackbone",
    "VideoSwinConfig",
    "VideoSwinForVideoClassification",
    "VideoSwinModel",
    "VideoSwinVideoProcessor",
    "VideoTrainer",
    "add_features",
    "attention_diversity",
    "convert_checkpoint",
    "evaluate_model",
    "explain",
    "export_onnx",
    "from_image_model",
    "load_model",
    "load_video_dataset",
    "pretrained",
    "publish",
    "recipe_for",
    "train_model",
    "use_fast_mode",
]


def __getattr__(name: str) -> Any:
    if name not in _DEFERRED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_DEFERRED[name]}", __name__), name)


turn_telemetry_off()
register_models()
register_pipelines()
