"""CSWinTT's crops and its tracking loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature

from ...files.background import prefetched
from ...video.picture_frames import Picture, as_frame
from ...video.reader import Video, opened
from ..base.base_config import require_positive
from ..base.base_processor import VideoProcessor
from ..base.clip_processor import normalise
from ..base.clip_settings import per_channel
from ..base.pretrained import VideoPreTrainedModel
from ..base.results import Box, TrackResult
from .target_crops import Crop, checked_box, clip_box, with_inertia
from .tracking_state import TrackingState

# (x, y, width, height) in pixels, or several of those.
Boxes = Sequence[float] | Sequence[Sequence[float]] | np.ndarray | torch.Tensor


@dataclass
class TrackerSettings:
    """
    Args:
        template_factor, search_factor: a crop's side over the geometric mean of the box's sides.
        update_interval, update_threshold: every so many frames, the online template is cut anew if the
            confidence is above the threshold. The authors use 25 frames for GOT-10k and TrackingNet.
        size_inertia: the share of the previous width and height that a new box keeps. The authors keep none;
            it stops a weak model's box from growing or shrinking away.
        source_fps: the frame rate of frame folders, arrays and lists of pictures, which state none. By default 30.
    """

    template_size: int = 128
    search_size: int = 384
    template_factor: float = 2.0
    search_factor: float = 5.0
    update_interval: int = 200
    update_threshold: float = 0.5
    size_inertia: float = 0.0
    source_fps: float | None = None
    image_mean: list[float] = field(default_factory=lambda: [0.485, 0.456, 0.406])
    image_std: list[float] = field(default_factory=lambda: [0.229, 0.224, 0.225])

    def __post_init__(self) -> None:
        for name in ("template_size", "search_size", "update_interval"):
            require_positive(name, getattr(self, name))
        self.image_mean, self.image_std = per_channel(self.image_mean), per_channel(self.image_std)


class CSWinTTVideoProcessor(VideoProcessor[TrackerSettings]):
    """Cuts a tracker's crops, and runs its loop.

    `track` follows boxes through a video; `start` and `step` do it frame by frame, as for a camera.

    A `box` is (x, y, w, h) in pixels, or a list of those. A frame is a picture, an array or a tensor.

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
        pixels, masks, _ = self._cut(picture, _checked_boxes(box, picture), role)
        return BatchFeature({role: pixels, f"{role}_mask": masks}, tensor_type=return_tensors)

    @torch.no_grad()
    def start(self, model: VideoPreTrainedModel, frame: Picture, box: Boxes) -> TrackingState:
        picture = as_frame(frame)
        boxes = _checked_boxes(box, picture)
        template = self._template(model, picture, boxes)
        return TrackingState(boxes, [1.0] * len(boxes), 0, *template, *template)

    @torch.no_grad()
    def step(self, model: VideoPreTrainedModel, state: TrackingState, frame: Picture) -> TrackingState:
        """The state after one more frame. The given one is left as it was."""
        picture = as_frame(frame)
        search, mask, crops = self._cut(picture, state.boxes, "search")
        places, confidences = model.locate(
            state.template,
            state.online_template,
            search.to(model.device),
            state.template_mask,
            state.online_template_mask,
            mask.to(model.device),
        )
        # One copy, so that an accelerator is waited for once.
        answers = torch.cat([places.float(), confidences.float().sigmoid()[:, None]], dim=1).cpu()
        height, width = picture.shape[1:]
        found = [crop.to_pixels(box) for crop, box in zip(crops, answers[:, :4].tolist(), strict=True)]
        boxes = [
            clip_box(with_inertia(new, old, self.size_inertia), width, height)
            for new, old in zip(found, state.boxes, strict=True)
        ]
        scores = answers[:, 4]
        state = replace(state, boxes=boxes, scores=scores.tolist(), frames_seen=state.frames_seen + 1)
        is_sure = (scores > self.update_threshold)[:, None, None]
        if state.frames_seen % self.update_interval or not is_sure.any():
            return state
        (template, mask), is_sure = self._template(model, picture, boxes), is_sure.to(model.device)
        return replace(
            state,
            online_template=torch.where(is_sure, template, state.online_template),
            online_template_mask=torch.where(is_sure, mask, state.online_template_mask),
        )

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
            state = None
            for index, frame in zip(part, prefetched(reader.stream(part)), strict=True):
                state = self.start(model, frame, box) if state is None else self.step(model, state, frame)
                time = float(reader.timestamps_at([index]))
                found = enumerate(zip(state.boxes, state.scores, strict=True))
                yield (
                    frame,
                    [
                        TrackResult(frame=index, time=time, object_id=number, box=box, score=score)
                        for number, (box, score) in found
                    ],
                )

    def track(self, model: VideoPreTrainedModel, video: Video, box: Boxes, **settings: Any) -> list[TrackResult]:
        return [result for _, results in self.iterate(model, video, box, **settings) for result in results]

    def _cut(
        self, frame: torch.Tensor, boxes: Sequence[Box], role: str
    ) -> tuple[torch.Tensor, torch.Tensor, list[Crop]]:
        is_search = role == "search"
        factor, size = (
            (self.search_factor, self.search_size) if is_search else (self.template_factor, self.template_size)
        )
        crops = [Crop.around(box, factor) for box in boxes]
        pixels, masks = zip(*(crop.cut(frame, size) for crop in crops), strict=True)
        return normalise(torch.stack(pixels), self), torch.stack(masks), crops

    def _template(
        self, model: VideoPreTrainedModel, frame: torch.Tensor, boxes: Sequence[Box]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        pixels, masks, _ = self._cut(frame, boxes, "template")
        return model.base_model.embed(pixels.to(model.device)), masks.to(model.device)


def _checked_boxes(box: Boxes, frame: torch.Tensor) -> list[Box]:
    is_list = isinstance(box, list | tuple | np.ndarray | torch.Tensor) and len(box) > 0 and np.ndim(box[0]) == 1
    boxes: list = list(box) if is_list else [box]
    return [checked_box(one, frame.shape[2], frame.shape[1]) for one in boxes]
