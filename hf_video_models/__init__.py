"""Video transformers as `transformers` models. Importing this registers the models, processors and pipelines."""

from importlib import import_module
from typing import TYPE_CHECKING

from .checkpoints.cache import pretrained
from .checkpoints.catalogue import list_models
from .checkpoints.convert import convert_checkpoint
from .checkpoints.files import CheckpointError
from .checkpoints.initialisation import from_image_model, init_model
from .checkpoints.loading import load_model
from .extras import turn_telemetry_off
from .jobs.collections import classify_videos, detect_actions, embed_videos
from .jobs.named_objects import find_objects
from .jobs.search import search_videos
from .models.auto import AutoModelForObjectTracking, AutoModelForTemporalActionDetection, register_models
from .models.base.precision import use_fast_mode
from .models.cswintt.configuration_cswintt import CSWinTTConfig
from .models.cswintt.modeling_cswintt import CSWinTTForObjectTracking, CSWinTTModel
from .models.cswintt.video_processing_cswintt import CSWinTTVideoProcessor
from .models.hub_encoder.configuration_hub_encoder import HubEncoderConfig
from .models.hub_encoder.modeling_hub_encoder import HubEncoderForVideoClassification
from .models.hub_encoder.video_processing_hub_encoder import HubEncoderVideoProcessor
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
from .runtimes.calibration import calibrate_int8
from .runtimes.choice import use_runtime
from .video.live import LiveVideo
from .video.live_sources import is_live
from .video.reader import VideoReader
from .video.video_error import VideoError

if TYPE_CHECKING:
    from .app.launching import build_app, launch_app
    from .export.onnx_export import export_onnx
    from .hub.publishing import publish
    from .metrics.classification_accuracy import ClassificationAccuracy
    from .metrics.temporal_detection_map import TemporalDetectionMAP
    from .metrics.tracking_success import TrackingSuccess
    from .recipes.detector_features import add_features
    from .reports.cuts import cut_segments
    from .reports.evaluation_page import write_evaluation
    from .reports.explanation import explain
    from .reports.plots import plot_features, plot_scores
    from .reports.prediction_files import write_predictions
    from .reports.report_files import check_report_file
    from .reports.segment_files import write_segments
    from .reports.track_files import read_tracks, write_preview, write_tracks
    from .tasks.dataset_loading import load_video_dataset
    from .tasks.known_tasks import recipe_for
    from .training.collator import VideoCollator
    from .training.evaluation import evaluate_model, score_model
    from .training.runs import train_model
    from .training.trainer import VideoTrainer

# Running a model needs none of these, nor what they import, so they are imported on first use.
_DEFERRED = {
    "ClassificationAccuracy": "metrics.classification_accuracy",
    "TemporalDetectionMAP": "metrics.temporal_detection_map",
    "TrackingSuccess": "metrics.tracking_success",
    "VideoCollator": "training.collator",
    "VideoTrainer": "training.trainer",
    "add_features": "recipes.detector_features",
    "build_app": "app.launching",
    "check_report_file": "reports.report_files",
    "cut_segments": "reports.cuts",
    "evaluate_model": "training.evaluation",
    "explain": "reports.explanation",
    "export_onnx": "export.onnx_export",
    "launch_app": "app.launching",
    "load_video_dataset": "tasks.dataset_loading",
    "plot_features": "reports.plots",
    "plot_scores": "reports.plots",
    "publish": "hub.publishing",
    "recipe_for": "tasks.known_tasks",
    "score_model": "training.evaluation",
    "train_model": "training.runs",
    "write_evaluation": "reports.evaluation_page",
    "write_predictions": "reports.prediction_files",
    "read_tracks": "reports.track_files",
    "write_preview": "reports.track_files",
    "write_segments": "reports.segment_files",
    "write_tracks": "reports.track_files",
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
    "HubEncoderConfig",
    "HubEncoderForVideoClassification",
    "HubEncoderVideoProcessor",
    "LiveVideo",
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
    "build_app",
    "calibrate_int8",
    "check_report_file",
    "classify_videos",
    "convert_checkpoint",
    "cut_segments",
    "detect_actions",
    "embed_videos",
    "evaluate_model",
    "explain",
    "export_onnx",
    "find_objects",
    "from_image_model",
    "init_model",
    "is_live",
    "launch_app",
    "list_models",
    "load_model",
    "load_video_dataset",
    "plot_features",
    "plot_scores",
    "pretrained",
    "publish",
    "read_tracks",
    "recipe_for",
    "score_model",
    "search_videos",
    "train_model",
    "use_fast_mode",
    "use_runtime",
    "write_evaluation",
    "write_predictions",
    "write_preview",
    "write_segments",
    "write_tracks",
]


def __getattr__(name: str) -> object:
    if name not in _DEFERRED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_DEFERRED[name]}", __name__), name)


turn_telemetry_off()
register_models()
register_pipelines()
