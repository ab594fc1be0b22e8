"""The forms in which users say which objects to track."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from ..base.results import Box
from .target_crops import checked_box

# (x, y, width, height) in pixels, a result of the object-detection pipeline, or several of those.
Boxes = Sequence[float] | Mapping | Sequence[Sequence[float] | Mapping] | np.ndarray | torch.Tensor

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def checked_boxes(box: Boxes, frame: torch.Tensor) -> list[Box]:
    is_sequence = isinstance(box, list | tuple | np.ndarray | torch.Tensor)
    if is_sequence and not len(box):
        raise ValueError("There is no box to track.")
    is_list = is_sequence and (isinstance(box[0], Mapping) or np.ndim(box[0]) == 1)
    boxes: list = list(box) if is_list else [box]
    return [checked_box(_numbers(one), frame.shape[2], frame.shape[1]) for one in boxes]


def _numbers(box: Sequence[float] | Mapping) -> Sequence[float]:
    if not isinstance(box, Mapping):
        return box
    if "box" in box:
        return _numbers(box["box"])
    if not box.keys() >= set(_EDGES):
        raise ValueError(f"A detected box has the keys {', '.join(_EDGES)}, got {box!r}.")
    left, top, right, bottom = (box[edge] for edge in _EDGES)
    return left, top, right - left, bottom - top
