"""`pipeline("zero-shot-video-classification")`"""

from typing import Any

from ..encoders.adapters import encoder_for_head, text_model
from ..models.base.base_config import Settings
from ..models.base.classification import top_labels
from ..models.base.clip_encoder import Head
from ..models.base.results import LabelScore
from ..models.base.weights import NOT_FINITE
from ..video.reader import Video
from .base_pipeline import VideoPipeline


class ZeroShotVideoClassificationPipeline(VideoPipeline):
    """Says which of your own labels fits a video best, with no training, as `{"label", "score"}`, best first.

    It needs a video-text or image-text model: X-CLIP, CLIP or SigLIP. The scores add up to 1.

    Options:
        candidate_labels: a list, `"a,b,c"`, a file with a label on each line, or `"kinetics-400"`, the default.
        hypothesis_template: a sentence with `{}` where the label goes. By default the label stands alone.
        top_k: how many labels to give. By default all.
        batch_size: how many of a long video's clips the model takes at once. By default it suits the device.
        start_seconds, end_seconds: use only this part of the video.
        protocol, num_clips, num_crops, source_fps: settings of the processor.

    Example:
        >>> classify = pipeline("zero-shot-video-classification", model="microsoft/xclip-base-patch32")
        >>> sorted(one["label"] for one in classify("clip.mp4", candidate_labels=["juggling", "cooking"]))
        ['cooking', 'juggling']
    """

    def for_all_videos(self, options: Settings) -> Settings:
        text_model(self.model)
        return self.with_head(options)

    def run(  # type: ignore[override]
        self, video: Video, *, head: Head, top_k: int | None = None, batch_size: int | None = None, **settings: Any
    ) -> list[LabelScore]:
        views = self.video_processor([video], **settings)["pixel_values"].flatten(0, -5)
        encoder = encoder_for_head(self.model, self.video_processor)
        encoder.batch_size = batch_size or encoder.batch_size
        scores = head(encoder(views))
        if not scores.isfinite().all():
            raise ValueError(NOT_FINITE)
        return top_labels(scores, head.labels, top_k or len(scores))
