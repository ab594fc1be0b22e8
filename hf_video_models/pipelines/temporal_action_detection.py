"""`pipeline("temporal-action-detection")`"""

from typing import Any

from .base_pipeline import VideoPipeline


class TemporalActionDetectionPipeline(VideoPipeline):
    def run(self, video: Any, **options: Any) -> list[dict[str, Any]]:
        """`{"start", "end", "label", "score"}` in seconds. `video` may also be features, or their file."""
        return self.video_processor.detect(self.model, video, **options)
