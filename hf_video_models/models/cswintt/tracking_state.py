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
