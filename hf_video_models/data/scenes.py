"""Finding the clips that show the same scene, by correlating tiny pictures of them."""

import numpy as np
import torch
from torch.nn import functional

from ..video.reader import opened
from .groups import components
from .rows import Row

# The least correlation of two clips with the same labels, and with other labels. The later pairs are for footage in
# which the first would join too much. On UCF101, the first finds four in five pairs that were cut from one video.
LIKENESSES = ((0.8, 0.9), (0.9, 0.95), (0.97, 0.99))

_SIZE = (12, 16)
_MOMENTS = (0.1, 0.5, 0.9)
_LEAST_CONTRAST = 2.0  # in levels of 255: a flatter picture shows no scene
_CORRELATIONS_AT_ONCE = 1 << 25


def thumbnails(row: Row) -> torch.Tensor:
    """(moments, values), each centred and of length 1, or zeros where there is nothing to see."""
    pictures = torch.zeros(len(_MOMENTS), 3, *_SIZE)
    if row.get("video") is not None:
        try:
            with opened(row["video"]) as reader:
                indices = [int(moment * len(reader)) for moment in _MOMENTS]
                pictures = reader.frames_at(indices, lambda frame: functional.adaptive_avg_pool2d(frame.float(), _SIZE))
        except ValueError:  # it is listed later, with the other unreadable videos
            pass
    centred = (pictures - pictures.mean((2, 3), keepdim=True)).flatten(1)
    return functional.normalize(centred).where(centred.std(1, keepdim=True) >= _LEAST_CONTRAST, 0)


def scene_numbers(pictures: torch.Tensor, kinds: torch.Tensor, likeness: tuple[float, float]) -> np.ndarray:
    """For each video, a number that it shares with those of its scene. `kinds` are equal where the labels are."""
    count, moments, _ = pictures.shape
    scenes = np.arange(count)
    block = max(_CORRELATIONS_AT_ONCE // (count * moments**2), 1)
    for start in range(0, count, block):
        some, rest = pictures[start : start + block], pictures[start:]
        correlations = (some.flatten(0, 1) @ rest.flatten(0, 1).T).view(len(some), moments, len(rest), moments)
        least = torch.where(kinds[start : start + block, None] == kinds[start:], *likeness)
        firsts, seconds = ((correlations.amax(1).amax(-1) >= least).nonzero().numpy() + start).T
        scenes = components(count, scenes[firsts], scenes[seconds])[scenes]
    return scenes
