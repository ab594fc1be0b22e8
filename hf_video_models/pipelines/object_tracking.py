"""`pipeline("object-tracking")`"""

from typing import Any

from ..models.base.base_config import Settings, refuse_idle
from ..models.base.results import TrackResult
from ..models.cswintt.video_processing_cswintt import Boxes
from ..video.reader import Video
from .base_pipeline import VideoPipeline


class ObjectTrackingPipeline(VideoPipeline):
    """Follows objects through a video, and gives `{"frame", "time", "object_id", "box", "score"}` for each frame.

    Options:
        box: (x, y, width, height) in pixels of the first frame used, or a list of boxes.
        start_frame: the frame that the box belongs to, counted from 0.
        start_seconds, end_seconds: use only this part of the video.
        source_fps: the frame rate of a folder of frames, an array or a list of pictures.
        update_interval, update_threshold, size_inertia, search_factor: settings of the processor.

    Example:
        >>> track = pipeline("object-tracking", model="my_tracker")
        >>> track("clip.mp4", box=(20, 10, 16, 16), end_seconds=0.2)[0]["box"]
        (20.0, 10.0, 16.0, 16.0)
    """

    def _checked(self, options: Settings) -> Settings:
        refuse_idle(options, ("batch_size",), "tracking, where each frame waits for the one before")
        return super()._checked(options)

    def run(self, video: Video, *, box: Boxes | None = None, **settings: Any) -> list[TrackResult]:
        if box is None:
            raise ValueError("Pass box=(x, y, w, h), the object's place in the first frame, or a list of boxes.")
        part = {
            name: settings.pop(name) for name in ("start_frame", "start_seconds", "end_seconds") if name in settings
        }
        return self.video_processor.replace(**settings).track(self.model, video, box, **part)
