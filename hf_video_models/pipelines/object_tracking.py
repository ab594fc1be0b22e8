"""`pipeline("object-tracking")`"""

from collections.abc import Iterable, Iterator
from typing import Any

from ..models.base.base_config import Settings, refuse_idle
from ..models.base.results import TrackResult
from ..models.cswintt.first_boxes import Boxes
from ..video.live import LiveVideo, opened_live
from ..video.live_sources import is_live
from ..video.reader import Video
from .base_pipeline import VideoPipeline


class ObjectTrackingPipeline(VideoPipeline):
    """Follows objects through a video, and gives `{"frame", "time", "object_id", "box", "score", "visible"}`.

    A camera, a stream or a `LiveVideo` gives an iterator, whose results come while it runs.

    Options:
        box: (x, y, width, height) in pixels of the first frame used, a list of boxes, or the results of `find_objects`
            or of the `object-detection` pipeline.
        start_frame: the frame that the box belongs to, counted from 0.
        start_seconds, end_seconds: use only this part of the video.
        source_fps: the frame rate of a folder of frames, an array or a list of pictures.
        lost_threshold, found_threshold, update_interval, size_inertia, search_factor: settings of the processor.

    Example:
        >>> track = pipeline("object-tracking", model="my_tracker")
        >>> track("clip.mp4", box=(20, 10, 16, 16), end_seconds=0.2)[0]["box"]
        (20.0, 10.0, 16.0, 16.0)
    """

    def _checked(self, options: Settings) -> Settings:
        refuse_idle(options, ("batch_size",), "tracking, where each frame waits for the one before")
        return super()._checked(options)

    def run(self, video: Video, *, box: Boxes | None = None, **settings: Any) -> Iterable[TrackResult]:
        if box is None:
            raise ValueError("Pass box=(x, y, w, h), the object's place in the first frame, or a list of boxes.")
        part = {
            name: settings.pop(name) for name in ("start_frame", "start_seconds", "end_seconds") if name in settings
        }
        processor = self.video_processor.replace(**settings)
        if not (isinstance(video, LiveVideo) or is_live(video)):
            return processor.track(self.model, video, box, **part)
        refuse_idle(part, ("start_frame",), "a live source")

        def results() -> Iterator[TrackResult]:
            with opened_live(video, **part) as live:
                for _, own in processor.follow(self.model, live, box):
                    yield from own

        return results()
