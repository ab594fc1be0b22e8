"""What a tracking loop carries from one frame to the next."""

from dataclasses import dataclass

import torch

from ..base.results import Box


@dataclass(frozen=True)
class TrackingState:
    """One entry or row for each object. `frames_seen` counts the frames after the first."""

    boxes: list[Box]
    scores: list[float]
    frames_seen: int
    template: torch.Tensor
    template_mask: torch.Tensor
    online_template: torch.Tensor
    online_template_mask: torch.Tensor
    # The model's score in the first frame, where the object is known to be, and for how many frames it has been lost.
    first_scores: list[float]
    frames_lost: list[int]
    # The latest frame in which the object was sure and whole, with its box there.
    sure_views: list[tuple[torch.Tensor, Box]]

    @property
    def visible(self) -> list[bool]:
        return [not count for count in self.frames_lost]
