"""The resizes that models were trained with. The authors' are bilinear, and differ in how they round.

Each takes a uint8 frame (3, height, width) and gives grey levels from 0 to 255. With a `part`, it gives only those
rows and columns of the resized picture, and where it can, computes no others.
"""

from functools import lru_cache
from typing import Protocol

import numpy as np
import torch
from torch.nn import functional
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

Size = tuple[int, int]
Part = tuple[slice, slice]

WHOLE = slice(None), slice(None)
_OPENCV_ONE = 1 << 11


class Resize(Protocol):
    def __call__(self, frame: torch.Tensor, size: Size, part: Part = WHOLE) -> torch.Tensor: ...


def resize_antialiased(frame: torch.Tensor, size: Size, part: Part = WHOLE, *, resampling: str) -> torch.Tensor:
    """As transformers' processors do it."""
    return transforms.resize(frame, list(size), InterpolationMode(resampling), antialias=True)[:, *part]


def resize_with_pillow(frame: torch.Tensor, size: Size, part: Part = WHOLE, *, resampling: str) -> torch.Tensor:
    picture = transforms.resize(transforms.to_pil_image(frame), list(size), InterpolationMode(resampling))
    return transforms.pil_to_tensor(picture)[:, *part]


def resize_in_float(frame: torch.Tensor, size: Size, part: Part = WHOLE) -> torch.Tensor:
    """PyTorch's bilinear resize. Calling that would first turn every pixel of a large frame into a float."""
    top, bottom, down = (values[part[0]] for values in _neighbours_in_float32(frame.shape[1], size[0]))
    left, right, across = (values[part[1]] for values in _neighbours_in_float32(frame.shape[2], size[1]))

    def row_values(rows: np.ndarray) -> np.ndarray:
        start, end = _column_pairs(frame, rows, left, right)
        return start * (1 - across).repeat(3) + end * across.repeat(3)

    return _as_frame(row_values(top) * (1 - down[:, None]) + row_values(bottom) * down[:, None])


def resize_and_round(frame: torch.Tensor, size: Size, part: Part = WHOLE) -> torch.Tensor:
    """As torchvision does it. Only PyTorch's own kernel rounds every tie in the same way."""
    resized = functional.interpolate(frame.contiguous()[None].float(), size, mode="bilinear", align_corners=False)
    return resized[0, :, *part].round().to(torch.uint8)


def resize_and_truncate(frame: torch.Tensor, size: Size, part: Part = WHOLE) -> torch.Tensor:
    """Interpolates as a + (b - a) * t, like TensorFlow: a weighted sum can fall just below a flat area's level."""
    top, bottom, down = (values[part[0]] for values in _neighbours(frame.shape[1], size[0]))
    left, right, across = (values[part[1]] for values in _neighbours(frame.shape[2], size[1]))

    def row_values(rows: np.ndarray) -> np.ndarray:
        start, end = (values.astype(np.float32) for values in _column_pairs(frame, rows, left, right))
        return start + (end - start) * across.repeat(3)

    upper = row_values(top)
    return _as_frame((upper + (row_values(bottom) - upper) * down[:, None]).astype(np.uint8))


def resize_like_opencv(frame: torch.Tensor, size: Size, part: Part = WHOLE) -> torch.Tensor:
    """`cv2.resize` on uint8, bit for bit."""
    return resize_region(frame, (0, 0), (frame.shape[1], frame.shape[2]), size, part)[0]


def resize_region(
    frame: torch.Tensor, corner: Size, extent: Size, size: Size, part: Part = WHOLE
) -> tuple[torch.Tensor, torch.Tensor]:
    """OpenCV's resize, with its 11-bit weights and its order of shifts, of a region that may leave the frame.

    The outside is black. The mask is true for the pixels that owe nothing to it.
    """
    rows, row_weights, is_real_row = _taps(frame.shape[1], corner[0], extent[0], size[0], part[0])
    columns, column_weights, is_real_column = _taps(frame.shape[2], corner[1], extent[1], size[1], part[1])
    left_weight, right_weight = column_weights.repeat(3, axis=1)

    def weighted_rows(tap: int) -> np.ndarray:
        start, end = _column_pairs(frame, rows[tap], *columns)
        values = start * left_weight
        values += end * right_weight
        values >>= 4
        values *= row_weights[tap, :, None]
        return (values >> 16).astype(np.int16)

    pixels = (weighted_rows(0) + weighted_rows(1) + 2) >> 2
    return _as_frame(pixels.astype(np.uint8)), torch.from_numpy(is_real_row[:, None] & is_real_column)


def _taps(
    limit: int, start: int, length: int, new_length: int, part: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along one axis: both source pixels (2, new length), their integer weights, and where both are inside."""
    before, after, fraction = (values[part] for values in _neighbours(length, new_length))
    positions, shares = np.stack([before, after]) + start, np.stack([1 - fraction, fraction])
    is_inside = (positions >= 0) & (positions < limit)
    weights = np.where(is_inside, np.rint(shares * _OPENCV_ONE), 0).astype(np.int32)
    return positions.clip(0, limit - 1), weights, (is_inside | (shares == 0)).all(axis=0)


@lru_cache(maxsize=64)
def _neighbours(length: int, new_length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel: the old pixels before and after its centre, and how far it lies between them."""
    return _around((np.arange(new_length) + 0.5) * (length / new_length) - 0.5, length)


@lru_cache(maxsize=64)
def _neighbours_in_float32(length: int, new_length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """PyTorch rounds the scale first."""
    return _around((np.arange(new_length) + 0.5) * np.float32(length / new_length) - 0.5, length)


def _around(centres: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centres = centres.astype(np.float32)
    before = np.floor(centres)
    first = before.astype(np.int64)
    return first.clip(0, length - 1), (first + 1).clip(0, length - 1), centres - before


def _column_pairs(frame: torch.Tensor, rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    """Only the needed pixels are touched, as (rows, columns * 3), so the cost hardly grows with the source."""
    picked = frame.permute(1, 2, 0).numpy()[rows, left[0] : right[-1] + 1].reshape(len(rows), -1)
    places = [(3 * (columns[:, None] - left[0]) + np.arange(3)).ravel() for columns in (left, right)]
    return [picked.take(own, axis=1, mode="clip") for own in places]


def _as_frame(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pixels).unflatten(1, (-1, 3)).permute(2, 0, 1)
