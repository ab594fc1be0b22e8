"""A classifier with its resizing, cropping and normalisation, in operations that export for frames of any size."""

from collections.abc import Callable

import torch
from torch import nn

from ..models.base.classification import VideoClassifier, label_scores
from ..models.base.clip_processor import normalise
from ..models.base.clip_settings import ClipSettings

# A value exactly between two grey levels then rounds the same way in every runtime.
_TIE_BREAKER = 2e-3
_ROUNDINGS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "floor": torch.floor,
    "ceil": torch.ceil,
    "half_even": torch.round,
    "half_up": lambda value: (value + 0.5).floor(),
}


class FramesToScores(nn.Module):
    """From uint8 RGB frames (batch, frames, height, width, 3) to the scores that the pipeline reports."""

    def __init__(self, model: VideoClassifier, settings: ClipSettings) -> None:
        super().__init__()
        self.model, self._settings, self._rules = model, settings, settings.rules

    def forward(self, frames: torch.Tensor) -> list[torch.Tensor]:
        size = torch.stack([frames.new_full((), side, dtype=torch.float32) for side in frames.shape[2:4]])
        new_size = self._resized_size(size)
        views = []
        for corner in self._corners(new_size):
            pixels = frames
            for axis in (0, 1):
                pixels = self._resampled(pixels, axis, size[axis] / new_size[axis], corner[axis])
            views.append(self._as_grey_levels(pixels).permute(0, 1, 4, 2, 3))
        logits = self.model(normalise(torch.stack(views, dim=1), self._settings), return_dict=True).logits
        return [label_scores(logits, self.model.config)]

    def _resized_size(self, size: torch.Tensor) -> torch.Tensor:
        least = torch.tensor(self._settings.covered_size, dtype=torch.float32)
        if not self._settings.keep_aspect:
            return torch.tensor(self._settings.resized_size(self._settings.crop), dtype=torch.float32)
        by_other_side = _ROUNDINGS[self._rules.long_side_rounding](size * least.flip(0) / size.flip(0))
        return torch.maximum(least, by_other_side)

    def _corners(self, new_size: torch.Tensor) -> list[torch.Tensor]:
        count, slack = self._settings.crops_per_clip, new_size - torch.tensor(self._settings.crop)
        middle = _ROUNDINGS[self._rules.crop_rounding(count)](slack / 2)
        if count == 1:
            return [middle]
        is_long = torch.stack([slack[0] > slack[1], slack[0] <= slack[1]])
        last = slack if self._rules.last_crop_at_edge else 2 * middle
        return [torch.where(is_long, 0, middle), middle, torch.where(is_long, last, middle)]

    def _resampled(self, pixels: torch.Tensor, axis: int, scale: torch.Tensor, first: torch.Tensor) -> torch.Tensor:
        """The crop's rows or columns of the resized frames, from the `first` on."""
        length, dim = pixels.shape[2 + axis], 2 + axis
        centres = (first + torch.arange(self._settings.crop[axis]) + 0.5) * scale - 0.5
        if self._rules.antialiases:
            distances = (torch.arange(length)[:, None] - centres).abs() / scale.clamp(min=1)
            weights = _cubic(distances) if self._rules.interpolation == "bicubic" else (1 - distances).clamp(min=0)
            return (pixels.float().movedim(dim, -1) @ (weights / weights.sum(0))).movedim(-1, dim)
        before = centres.floor()
        start, end = (pixels.index_select(dim, (before + step).long().clamp(0, length - 1)).float() for step in (0, 1))
        return start + (end - start) * (centres - before).view(-1, *[1] * (2 - axis))

    def _as_grey_levels(self, pixels: torch.Tensor) -> torch.Tensor:
        if self._rules.pixel_rounding is None:
            return pixels
        return _ROUNDINGS[self._rules.pixel_rounding](pixels + _TIE_BREAKER).clamp(0, 255)


def _cubic(distances: torch.Tensor) -> torch.Tensor:
    """Keys' kernel with a = -0.5, as Pillow has it."""
    near = (1.5 * distances - 2.5) * distances * distances + 1
    far = ((-0.5 * distances + 2.5) * distances - 4) * distances + 2
    return torch.where(distances < 1, near, torch.where(distances < 2, far, 0))
