"""Where to look for an object that is lost, and how to tell it from others."""

import math

import numpy as np
import torch

from ..base.results import Box

# A frame's time stays bounded, and the whole picture is covered over several frames.
_PLACES_PER_FRAME = 4
# A brief dip of the score is more often blur or a passer-by, and then a wide search can only find look-alikes.
PATIENCE_FRAMES = 5
_COLOUR_LEVELS = 4
_LEAST_COLOUR_OVERLAP = 0.7


def places_to_search(box: Box, width: int, height: int, search_factor: float, frames_lost: int) -> list[Box]:
    """Boxes of the object's size whose search crops overlap by half. The nearest come first, and then all repeat."""
    if frames_lost < PATIENCE_FRAMES:
        return []
    x, y, w, h = box
    spacing = search_factor * math.sqrt(w * h) / 2
    counts = [math.ceil(side / spacing) for side in (width, height)]
    xs, ys = ((np.arange(count) + 0.5) * side / count for count, side in zip(counts, (width, height), strict=True))
    centres = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    by_distance = centres[np.hypot(*(centres - (x + w / 2, y + h / 2)).T).argsort(kind="stable")]
    first = (frames_lost - PATIENCE_FRAMES) % math.ceil(len(centres) / _PLACES_PER_FRAME) * _PLACES_PER_FRAME
    return [(cx - w / 2, cy - h / 2, w, h) for cx, cy in by_distance[first : first + _PLACES_PER_FRAME].tolist()]


def painted_over(frame: torch.Tensor, box: Box) -> torch.Tensor:
    """A copy in which the box has the picture's mean colour."""
    x, y, w, h = box
    colour, copy = frame[:, ::8, ::8].float().mean((1, 2), keepdim=True), frame.clone()
    copy[:, max(int(y), 0) : math.ceil(y + h), max(int(x), 0) : math.ceil(x + w)] = colour.to(frame.dtype)
    return copy


def have_like_colours(frame: torch.Tensor, box: Box, other_frame: torch.Tensor, other_box: Box) -> bool:
    """By the Bhattacharyya coefficient of the two histograms."""
    overlap = (_histogram(frame, box) * _histogram(other_frame, other_box)).sqrt().sum()
    return bool(overlap >= _LEAST_COLOUR_OVERLAP)


def _histogram(frame: torch.Tensor, box: Box) -> torch.Tensor:
    """Of the box's middle, since its rim holds background."""
    x, y, w, h = box
    rows, columns = (
        slice(max(int(start + 0.2 * side), 0), math.ceil(start + 0.8 * side)) for start, side in ((y, h), (x, w))
    )
    red, green, blue = frame[:, rows, columns].flatten(1).long() * _COLOUR_LEVELS // 256
    bins = (red * _COLOUR_LEVELS + green) * _COLOUR_LEVELS + blue
    return torch.bincount(bins, minlength=_COLOUR_LEVELS**3) / len(bins)
