"""CSWinTT's crops and its tracking loop."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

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
from .corner_pairs import likeliest_box
from .first_boxes import Boxes, checked_boxes
from .target_crops import Crop, clip_box, is_whole, with_inertia
from .tracking_state import TrackingState
from .wide_search import painted_over, places_to_search

_LEAST_ODDS_RATIO = 10  # by which a find must beat what was there before


class _Sighting(NamedTuple):
    box: Box
    score: float


@dataclass
class TrackerSettings:
    """
    Args:
        template_factor, search_factor: a crop's side over the geometric mean of the box's sides.
        update_interval, update_threshold: every so many frames, the online template is cut anew if the
            confidence is above the threshold. The authors use 25 frames for GOT-10k and TrackingNet.
        size_inertia: the share of the previous width and height that a new box keeps. The authors keep none;
            it stops a weak model's box from growing or shrinking away.
        lost_threshold, found_threshold: an object is lost when its score falls below the first, and is found elsewhere
            at the second. Both are shares of its score in the first frame, so a model whose score says nothing never
            loses it. With `lost_threshold=0`, the loop is the authors'.
        motion_spread: how far an object usually moves in a frame, as a share of its size. With it, the nearest of
            several look-alikes wins.
        source_fps: the frame rate of frame folders, arrays and lists of pictures, which state none. By default 30.
    """

    template_size: int = 128
    search_size: int = 384
    template_factor: float = 2.0
    search_factor: float = 5.0
    update_interval: int = 200
    update_threshold: float = 0.5
    size_inertia: float = 0.0
    lost_threshold: float = 0.2
    found_threshold: float = 0.8
    motion_spread: float | None = None
    source_fps: float | None = None
    image_mean: list[float] = field(default_factory=lambda: [0.485, 0.456, 0.406])
    image_std: list[float] = field(default_factory=lambda: [0.229, 0.224, 0.225])

    def __post_init__(self) -> None:
        for name in ("template_size", "search_size", "update_interval"):
            require_positive(name, getattr(self, name))
        if not 0 <= self.lost_threshold <= self.found_threshold:
            raise ValueError(f"lost_threshold must lie from 0 to found_threshold, got {self.lost_threshold}.")
        if self.motion_spread is not None and not self.motion_spread > 0:
            raise ValueError(f"motion_spread must be positive, got {self.motion_spread}.")
        self.image_mean, self.image_std = per_channel(self.image_mean), per_channel(self.image_std)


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
        pixels, masks, _ = self._cut(picture, checked_boxes(box, picture), role)
        return BatchFeature({role: pixels, f"{role}_mask": masks}, tensor_type=return_tensors)

    @torch.no_grad()
    def start(self, model: VideoPreTrainedModel, frame: Picture, box: Boxes) -> TrackingState:
        picture = as_frame(frame)
        boxes = checked_boxes(box, picture)
        template, count = self._template(model, picture, boxes), len(boxes)
        views = list(zip([picture.clone()] * count, boxes, strict=True))  # a camera may reuse its buffer
        state = TrackingState(boxes, [1.0] * count, 0, *template, *template, [1.0] * count, [0] * count, views)
        if not self.lost_threshold:
            return state
        return replace(state, first_scores=[one.score for one in self._look(model, state, picture, boxes)])

    @torch.no_grad()
    def step(self, model: VideoPreTrainedModel, state: TrackingState, frame: Picture) -> TrackingState:
        """The state after one more frame. The given one is left as it was."""
        picture = as_frame(frame)
        boxes, scores, frames_lost = [], [], []
        for number, near in enumerate(self._look(model, state, picture, state.boxes)):
            sighting, is_visible = self._judged(model, state, picture, number, near)
            boxes.append(clip_box(sighting.box, picture.shape[2], picture.shape[1]))
            scores.append(sighting.score)
            frames_lost.append(0 if is_visible else state.frames_lost[number] + 1)
        kept, views = picture.clone(), list(state.sure_views)
        for number, (box, score) in enumerate(zip(boxes, scores, strict=True)):
            is_clear = not frames_lost[number] and score >= self.found_threshold * state.first_scores[number]
            if is_clear and is_whole(box, picture.shape[2], picture.shape[1]):
                views[number] = kept, box
        state = replace(
            state,
            boxes=boxes,
            scores=scores,
            frames_lost=frames_lost,
            sure_views=views,
            frames_seen=state.frames_seen + 1,
        )
        is_sure = (torch.tensor(scores) > self.update_threshold) & torch.tensor(state.visible)
        if state.frames_seen % self.update_interval or not is_sure.any():
            return state
        (template, mask), is_sure = self._template(model, picture, boxes), is_sure[:, None, None].to(model.device)
        return replace(
            state,
            online_template=torch.where(is_sure, template, state.online_template),
            online_template_mask=torch.where(is_sure, mask, state.online_template_mask),
        )

    def _judged(
        self, model: VideoPreTrainedModel, state: TrackingState, frame: torch.Tensor, number: int, near: _Sighting
    ) -> tuple[_Sighting, bool]:
        """An object's place and whether it is visible, from what was seen `near` its last box or else far from it."""
        last, first_score, frames_lost = state.boxes[number], state.first_scores[number], state.frames_lost[number]
        least = (self.lost_threshold + self.found_threshold) / 2 if frames_lost else self.lost_threshold
        if not near.score < least * first_score and not (
            frames_lost and self._is_look_alike(model, state, number, near)
        ):
            return near._replace(box=with_inertia(near.box, last, self.size_inertia)), True
        # At the picture's edge its box has shrunk, so it is sought in the size that it had before.
        (height, width), last = frame.shape[1:], with_inertia(last, state.sure_views[number][1], 1.0)
        places = places_to_search(last, width, height, self.search_factor, frames_lost)
        far = max(self._look(model, state, frame, places, number), key=lambda one: one.score) if places else None
        if far and far.score >= least * first_score:  # a second look has it in the middle
            (far,) = self._look(
                model, state, frame, [clip_box(with_inertia(far.box, last, 0.5), width, height)], number
            )
            if far.score >= self.found_threshold * first_score and not self._is_look_alike(model, state, number, far):
                return far, True
        return near._replace(box=with_inertia(near.box, last, 1.0)), False

    def _is_look_alike(self, model: VideoPreTrainedModel, state: TrackingState, number: int, found: _Sighting) -> bool:
        """Whether something about as convincing was at that place already, while the object was elsewhere."""
        frame, box = state.sure_views[number]
        (rival,) = self._look(model, state, painted_over(frame, box), [found.box], number)
        return _LEAST_ODDS_RATIO * rival.score * (1 - found.score) > found.score * (1 - rival.score)

    def _look(
        self,
        model: VideoPreTrainedModel,
        state: TrackingState,
        frame: torch.Tensor,
        boxes: Sequence[Box],
        number: int | None = None,
    ) -> list[_Sighting]:
        """Around each object's own box or, with a `number`, for that one object around each of the boxes."""
        search, mask, crops = self._cut(frame, boxes, "search")
        parts = [state.template, state.online_template, state.template_mask, state.online_template_mask]
        if number is not None:
            parts = [part[[number] * len(boxes)] for part in parts]
        outputs = model.locate(*parts[:2], search.to(model.device), *parts[2:], mask.to(model.device))
        places, confidences, corners = (output.float().reshape(len(boxes), -1) for output in outputs)
        # One copy, so that an accelerator is waited for once.
        answers, sightings = torch.cat([places, confidences.sigmoid(), corners], dim=1).cpu().numpy(), []
        for answer, crop, box in zip(answers, crops, boxes, strict=True):
            place = answer[:4].tolist()
            if self.motion_spread is not None:
                spread = self.motion_spread / self.search_factor if number is None else math.inf
                place = likeliest_box(answer[5:].reshape(outputs[2].shape[1:]), crop.to_fractions(box)[2:], spread)
            sightings.append(_Sighting(crop.to_pixels(place), float(answer[4])))
        return sightings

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
