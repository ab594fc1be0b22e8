"""The clip classifiers by model type, for whatever needs a clip encoder."""

from typing import Any

from .mtv.modeling_mtv import MTVForVideoClassification, MTVModel
from .timesformer.modeling_timesformer import TimeSformerForVideoClassification, TimeSformerModel
from .video_swin.modeling_video_swin import VideoSwinForVideoClassification, VideoSwinModel

CLASSIFIERS: dict[str, Any] = {
    model.config_class.model_type: model
    for model in (TimeSformerForVideoClassification, VideoSwinForVideoClassification, MTVForVideoClassification)
}
CLIP_ENCODERS: dict[str, Any] = {
    model.config_class.model_type: model for model in (TimeSformerModel, VideoSwinModel, MTVModel)
}
