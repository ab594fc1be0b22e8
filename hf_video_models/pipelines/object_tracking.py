"""`pipeline("object-tracking")`"""

from typing import Any

from .base_pipeline import VideoPipeline


class ObjectTrackingPipeline(VideoPipeline):
    def run(
        self,
        video: Any,
        *,
        box: Any = None,
        start_frame: int | None = None,
        start_seconds: float | None = None,
        end_seconds: float | None = None,
        **settings: Any,
    ) -> list[dict[str, Any]]:
        """`{"frame", "time", "object_id", "box", "score"}` for each frame and object, the first frame included."""
        if box is None:
            raise ValueError("Pass box=(x, y, w, h), the object's place in the first frame, or a list of boxes.")
        part = {"start_frame": start_frame, "start_seconds": start_seconds, "end_seconds": end_seconds}
        return self.video_processor.replace(**settings).track(self.model, video, box, **part)
