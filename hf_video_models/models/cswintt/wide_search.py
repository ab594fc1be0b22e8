"""Where to look for an object that is lost."""

import math

import numpy as np
import torch

from ..base.results import Box

# A frame's time stays bounded, and the whole picture is covered over several frames.
_PLACES_PER_FRAME = 4
# A brief dip of the score is more often blur or a passer-by, and then a wide search can only find look-alikes.
_PATIENCE_FRAMES = 5


def places_to_search(box: Box, width: int, height: int, search_factor: float, frames_lost: int) -> list[Box]:
    """Boxes of the object's size whose search crops overlap by half. The nearest come first, and then all repeat."""
    if frames_lost < _PATIENCE_FRAMES:
        return []
    x, y, w, h = box
    spacing = search_factor * math.sqrt(w * h) / 2
    counts = [math.ceil(side / spacing) for side in (width, height)]
    xs, ys = ((np.arange(count) + 0.5) * side / count for count, side in zip(counts, (width, height), strict=True))
    centres = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    by_distance = centres[np.hypot(*(centres - (x + w / 2, y + h / 2)).T).argsort(kind="stable")]
    first = (frames_lost - _PATIENCE_FRAMES) % math.ceil(len(centres) / _PLACES_PER_FRAME) * _PLACES_PER_FRAME
    return [(cx - w / 2, cy - h / 2, w, h) for cx, cy in by_distance[first : first + _PLACES_PER_FRAME].tolist()]


def painted_over(frame: torch.Tensor, box: Box) -> torch.Tensor:
    """A copy in which the box has the picture's mean colour."""
    x, y, w, h = box
    colour, copy = frame[:, ::8, ::8].float().mean((1, 2), keepdim=True), frame.clone()
    copy[:, max(int(y), 0) : math.ceil(y + h), max(int(x), 0) : math.ceil(x + w)] = colour.to(frame.dtype)
    return copy
