"""Square crops around a box, and the way back to the frame. Boxes are (x, y, w, h) in pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ...video.resizing import resize_region
from ..base.results import Box

_LEAST_SIDE = 10


def checked_box(box: Sequence[float], width: int, height: int) -> Box:
    try:
        x, y, w, h = (float(value) for value in box)
    except TypeError, ValueError:
        raise ValueError(f"A box is four numbers x, y, w, h in pixels, got {box!r}.") from None
    described = f"The box x={x:g}, y={y:g}, w={w:g}, h={h:g}"
    if not all(map(math.isfinite, (x, y, w, h))) or min(w, h) <= 0:
        raise ValueError(f"{described} is empty: w and h must be positive.")
    if max(w, h) <= 1 and max(x, y) < 1:
        raise ValueError(f"{described} is at most one pixel. Give pixels, not fractions of the picture.")
    if not (0 <= x + w / 2 <= width and 0 <= y + h / 2 <= height):
        raise ValueError(f"{described} has its centre outside the picture of {width}x{height} pixels.")
    return x, y, w, h


@dataclass(frozen=True)
class Crop:
    centre_x: float
    centre_y: float
    side: int

    @classmethod
    def around(cls, box: Sequence[float], factor: float) -> Crop:
        x, y, w, h = box
        return cls(x + w / 2, y + h / 2, max(1, math.ceil(factor * math.sqrt(w * h))))

    @property
    def corner(self) -> tuple[int, int]:
        """(left, top)"""
        return round(self.centre_x - self.side / 2), round(self.centre_y - self.side / 2)

    def cut(self, frame: torch.Tensor, size: int) -> tuple[torch.Tensor, torch.Tensor]:
        """The resized crop and its mask. As in the authors' code, the frame's last row and column count as outside."""
        left, top = self.corner
        return resize_region(frame[:, :-1, :-1], (top, left), (self.side, self.side), (size, size))

    def to_fractions(self, box: Sequence[float]) -> Box:
        """A box of the frame as the model gives it: cx, cy, w, h as fractions of the crop."""
        x, y, w, h = box
        centre_x, centre_y = x + w / 2 - self.centre_x, y + h / 2 - self.centre_y
        return centre_x / self.side + 0.5, centre_y / self.side + 0.5, w / self.side, h / self.side

    def to_pixels(self, fractions: Sequence[float]) -> Box:
        centre_x, centre_y, w, h = (value * self.side for value in fractions)
        return self.centre_x + centre_x - (self.side + w) / 2, self.centre_y + centre_y - (self.side + h) / 2, w, h


def with_inertia(box: Box, previous: Box, inertia: float) -> Box:
    """The same centre, with a size between the two."""
    x, y, w, h = box
    wider, taller = inertia * (previous[2] - w), inertia * (previous[3] - h)
    return x - wider / 2, y - taller / 2, w + wider, h + taller


def is_whole(box: Box, width: int, height: int) -> bool:
    """Whether it stays clear of the picture's edges."""
    x, y, w, h = box
    return min(x, y, width - x - w, height - y - h) > 1


def clip_box(box: Box, width: int, height: int) -> Box:
    """Keep the box in the picture, and at least 10 pixels a side."""

    def clipped(start: float, length: float, limit: int) -> tuple[float, float]:
        least = min(_LEAST_SIDE, limit)
        first, last = min(max(start, 0), limit - least), min(max(start + length, least), limit)
        return float(first), float(max(least, last - first))

    (x, w), (y, h) = clipped(box[0], box[2], width), clipped(box[1], box[3], height)
    return x, y, w, h
