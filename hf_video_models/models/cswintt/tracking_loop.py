"""Following objects from one frame to the next, losing them and finding them again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch

from ..base.clip_processor import normalise
from ..base.pretrained import VideoPreTrainedModel
from ..base.results import Box
from .corner_pairs import likeliest_box
from .target_crops import Crop, clip_box, is_whole, with_inertia
from .tracker_settings import TrackerSettings
from .tracking_state import TrackingState
from .wide_search import PATIENCE_FRAMES, have_like_colours, painted_over, places_to_search

# The odds by which a find must beat what was there before. Light changes, so other colours do not rule it out.
_LEAST_ODDS, _LEAST_ODDS_IN_OTHER_COLOURS = 10, 1000


class _Sighting(NamedTuple):
    box: Box
    score: float


def cut_crops(
    frame: torch.Tensor, boxes: Sequence[Box], role: str, settings: TrackerSettings, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor, list[Crop]]:
    """Normalised pixels and masks on the device, and where they lie in the frame."""
    factor, size = settings.template_factor, settings.template_size
    if role == "search":
        factor, size = settings.search_factor, settings.search_size
    crops = [Crop.around(box, factor) for box in boxes]
    pixels, masks = zip(*(crop.cut(frame, size) for crop in crops), strict=True)
    return normalise(torch.stack(pixels).to(device), settings), torch.stack(masks).to(device), crops


@dataclass(frozen=True)
class TrackingLoop:
    model: VideoPreTrainedModel
    settings: TrackerSettings

    def start(self, frame: torch.Tensor, boxes: list[Box]) -> TrackingState:
        template, count = self._template(frame, boxes), len(boxes)
        views = list(zip([frame.clone()] * count, boxes, strict=True))  # a camera may reuse its buffer
        state = TrackingState(boxes, [1.0] * count, 0, *template, *template, [1.0] * count, [0] * count, views)
        if not self.settings.lost_threshold:
            return state
        return replace(state, first_scores=[one.score for one in self._look(state, frame, boxes)])

    def step(self, state: TrackingState, frame: torch.Tensor) -> TrackingState:
        boxes, scores, frames_lost = [], [], []
        for number, near in enumerate(self._look(state, frame, state.boxes)):
            seen = self._nearby(state, number, frame, near) or self._elsewhere(state, number, frame)
            box = seen.box if seen else with_inertia(near.box, state.sure_views[number][1], 1.0)
            boxes.append(clip_box(box, frame.shape[2], frame.shape[1]))
            scores.append((seen or near).score)
            frames_lost.append(0 if seen else state.frames_lost[number] + 1)
        state = replace(state, boxes=boxes, scores=scores, frames_lost=frames_lost, frames_seen=state.frames_seen + 1)
        return self._with_new_templates(self._with_sure_views(state, frame), frame)

    def _least_score(self, state: TrackingState, number: int) -> float:
        lost, found = self.settings.lost_threshold, self.settings.found_threshold
        return state.first_scores[number] * ((lost + found) / 2 if state.frames_lost[number] else lost)

    def _nearby(self, state: TrackingState, number: int, frame: torch.Tensor, near: _Sighting) -> _Sighting | None:
        """The object, if what was seen `near` its last box is convincing."""
        if near.score < self._least_score(state, number):
            return None
        if state.frames_lost[number] and self._is_look_alike(state, number, frame, near):
            return None
        return near._replace(box=with_inertia(near.box, state.boxes[number], self.settings.size_inertia))

    def _elsewhere(self, state: TrackingState, number: int, frame: torch.Tensor) -> _Sighting | None:
        # At the picture's edge its box has shrunk, so it is sought in the size that it had before.
        (height, width), last = frame.shape[1:], with_inertia(state.boxes[number], state.sure_views[number][1], 1.0)
        places = places_to_search(last, width, height, self.settings.search_factor, state.frames_lost[number])
        best = max(self._look(state, frame, places, number), key=lambda one: one.score) if places else None
        if best is None or best.score < self._least_score(state, number):
            return None
        # A second look has it in the middle.
        (best,) = self._look(state, frame, [clip_box(with_inertia(best.box, last, 0.5), width, height)], number)
        is_sure = best.score >= self.settings.found_threshold * state.first_scores[number]
        return best if is_sure and not self._is_look_alike(state, number, frame, best) else None

    def _is_look_alike(self, state: TrackingState, number: int, frame: torch.Tensor, found: _Sighting) -> bool:
        """Whether something about as convincing was at that place already, while the object was elsewhere."""
        earlier, box = state.sure_views[number]
        place = clip_box(found.box, frame.shape[2], frame.shape[1])  # its corners may have crossed
        (rival,) = self._look(state, painted_over(earlier, box), [place], number)
        is_plausible = state.frames_lost[number] < PATIENCE_FRAMES or have_like_colours(earlier, box, frame, place)
        odds = _LEAST_ODDS if is_plausible else _LEAST_ODDS_IN_OTHER_COLOURS
        return odds * rival.score * (1 - found.score) > found.score * (1 - rival.score)

    def _with_sure_views(self, state: TrackingState, frame: torch.Tensor) -> TrackingState:
        if not self.settings.lost_threshold:
            return state
        kept, views = frame.clone(), list(state.sure_views)
        for number, (box, score, is_visible) in enumerate(zip(state.boxes, state.scores, state.visible, strict=True)):
            is_clear = is_visible and score >= self.settings.found_threshold * state.first_scores[number]
            if is_clear and is_whole(box, frame.shape[2], frame.shape[1]):
                views[number] = kept, box
        return replace(state, sure_views=views)

    def _with_new_templates(self, state: TrackingState, frame: torch.Tensor) -> TrackingState:
        if state.frames_seen % self.settings.update_interval:
            return state
        is_sure = (torch.tensor(state.scores) > self.settings.update_threshold) & torch.tensor(state.visible)
        if not is_sure.any():
            return state
        (template, mask), is_sure = self._template(frame, state.boxes), is_sure[:, None, None].to(self.model.device)
        return replace(
            state,
            online_template=torch.where(is_sure, template, state.online_template),
            online_template_mask=torch.where(is_sure, mask, state.online_template_mask),
        )

    def _template(self, frame: torch.Tensor, boxes: Sequence[Box]) -> tuple[torch.Tensor, torch.Tensor]:
        pixels, masks, _ = cut_crops(frame, boxes, "template", self.settings, self.model.device)
        return self.model.base_model.embed(pixels), masks

    def _look(
        self, state: TrackingState, frame: torch.Tensor, boxes: Sequence[Box], number: int | None = None
    ) -> list[_Sighting]:
        """Around each object's own box or, with a `number`, for that one object around each of the boxes."""
        settings = self.settings
        search, mask, crops = cut_crops(frame, boxes, "search", settings, state.template.device)
        parts = [state.template, state.online_template, state.template_mask, state.online_template_mask]
        if number is not None:
            parts = [part[[number] * len(boxes)] for part in parts]
        outputs = self.model.locate(*parts[:2], search, *parts[2:], mask)
        places, confidences, corners = (output.float().reshape(len(boxes), -1) for output in outputs)
        # One copy, so that an accelerator is waited for once.
        answers, sightings = torch.cat([places, confidences.sigmoid(), corners], dim=1).cpu().numpy(), []
        for answer, crop, box in zip(answers, crops, boxes, strict=True):
            place = answer[:4].tolist()
            if settings.motion_spread is not None:
                spread = settings.motion_spread / settings.search_factor if number is None else math.inf
                place = likeliest_box(answer[5:].reshape(outputs[2].shape[1:]), crop.to_fractions(box)[2:], spread)
            sightings.append(_Sighting(crop.to_pixels(place), float(answer[4])))
        return sightings
