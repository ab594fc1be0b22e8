"""Registration of our tasks. The stock `video-classification` pipeline stays as it is."""

from transformers import AutoModelForVideoClassification
from transformers.pipelines import PIPELINE_REGISTRY

from ..models.auto import AutoModelForObjectTracking, AutoModelForTemporalActionDetection
from .object_tracking import ObjectTrackingPipeline
from .temporal_action_detection import TemporalActionDetectionPipeline
from .video_feature_extraction import VideoFeatureExtractionPipeline
from .video_timeline import VideoTimelinePipeline

_TASKS = {
    "object-tracking": (ObjectTrackingPipeline, AutoModelForObjectTracking),
    "temporal-action-detection": (TemporalActionDetectionPipeline, AutoModelForTemporalActionDetection),
    "video-feature-extraction": (VideoFeatureExtractionPipeline, AutoModelForVideoClassification),
    "video-timeline": (VideoTimelinePipeline, AutoModelForVideoClassification),
}


def register_pipelines() -> None:
    for task, (pipeline_class, auto_class) in _TASKS.items():
        PIPELINE_REGISTRY.register_pipeline(task, pipeline_class, pt_model=auto_class, type="video")
