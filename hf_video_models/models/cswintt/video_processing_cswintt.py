"""CSWinTT's processor, which cuts its crops and runs it through a video."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from transformers import BatchFeature

from ...files.background import prefetched
from ...video.picture_frames import Picture, as_frame
from ...video.reader import Video, opened
from ..base.base_processor import VideoProcessor
from ..base.pretrained import VideoPreTrainedModel
from ..base.results import TrackResult
from .first_boxes import Boxes, checked_boxes
from .tracker_settings import TrackerSettings
from .tracking_loop import TrackingLoop, cut_crops
from .tracking_state import TrackingState


class CSWinTTVideoProcessor(VideoProcessor[TrackerSettings]):
    """Cuts a tracker's crops, and runs its loop.

    `track` follows boxes through a video; `start` and `step` do it frame by frame, as for a camera.

    A `box` is (x, y, w, h) in pixels, a result of the object-detection pipeline, or a list of those. A frame is a
    picture, an array or a tensor.

    Args:
        settings: such as `update_interval` and `size_inertia`. `TrackerSettings` lists them all.

    Example:
        >>> model, processor = load_model("my_tracker")
        >>> len(processor.track(model, "clip.mp4", (20, 10, 16, 16), end_seconds=0.2))
        5
    """

    task = "object-tracking"
    settings_class = TrackerSettings
    model_input_names = ["search", "search_mask"]

    def preprocess(
        self, frame: Picture, *, box: Boxes, role: str = "search", return_tensors: str | None = "pt"
    ) -> BatchFeature:
        """The model's inputs `role` and `<role>_mask`, for `"template"`, `"online_template"` or `"search"`."""
        picture = as_frame(frame)
        pixels, masks, _ = cut_crops(picture, checked_boxes(box, picture), role, self.settings(), picture.device)
        return BatchFeature({role: pixels, f"{role}_mask": masks}, tensor_type=return_tensors)

    @torch.no_grad()
    def start(self, model: VideoPreTrainedModel, frame: Picture, box: Boxes) -> TrackingState:
        picture = as_frame(frame)
        return TrackingLoop(model, self.settings()).start(picture, checked_boxes(box, picture))

    @torch.no_grad()
    def step(self, model: VideoPreTrainedModel, state: TrackingState, frame: Picture) -> TrackingState:
        """The state after one more frame. The given one is left as it was."""
        return TrackingLoop(model, self.settings()).step(state, as_frame(frame))

    def iterate(
        self,
        model: VideoPreTrainedModel,
        video: Video,
        box: Boxes,
        *,
        start_frame: int | None = None,
        start_seconds: float | None = None,
        end_seconds: float | None = None,
    ) -> Iterator[tuple[torch.Tensor, list[TrackResult]]]:
        """Each frame with its results, one per object. `box` lies in the first frame used."""
        with opened(video, self.source_fps) as reader:
            part = reader.frames_between(start_seconds, end_seconds, start_frame)
            times = reader.timestamps_at(part).tolist()
            yield from self.follow(model, zip(part, times, prefetched(reader.stream(part)), strict=True), box)

    def follow(
        self, model: VideoPreTrainedModel, frames: Iterable[tuple[int, float, torch.Tensor]], box: Boxes
    ) -> Iterator[tuple[torch.Tensor, list[TrackResult]]]:
        """Like `iterate`, for frames that come with their number and their time, as from a `LiveVideo`."""
        state = None
        for index, time, frame in frames:
            state = self.start(model, frame, box) if state is None else self.step(model, state, frame)
            found = enumerate(zip(state.boxes, state.scores, state.visible, strict=True))
            results = [
                TrackResult(frame=index, time=time, object_id=number, box=box, score=score, visible=visible)
                for number, (box, score, visible) in found
            ]
            yield frame, results

    def track(self, model: VideoPreTrainedModel, video: Video, box: Boxes, **settings: Any) -> list[TrackResult]:
        return [result for _, results in self.iterate(model, video, box, **settings) for result in results]
