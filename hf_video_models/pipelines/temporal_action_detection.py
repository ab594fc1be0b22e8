"""`pipeline("temporal-action-detection")`"""

from typing import Any

from ..models.base.base_config import refuse_idle
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from .base_pipeline import VideoPipeline


class TemporalActionDetectionPipeline(VideoPipeline):
    def run(self, video: Any, **options: Any) -> list[dict[str, Any]]:
        """`{"start", "end", "label", "score"}` in seconds. `video` may also be features, or their file."""
        refuse_idle(options, WHOLE_VIDEO_SETTINGS, "sliding windows")
        return self.video_processor.detect(self.model, video, **options)
