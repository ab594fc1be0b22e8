"""The resizes that models were trained with. The authors' are bilinear, and differ in how they round.

Each takes a uint8 frame (3, height, width) and gives grey levels from 0 to 255.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch.nn import functional
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

Size = tuple[int, int]
Resize = Callable[[torch.Tensor, Size], torch.Tensor]

_OPENCV_ONE = 1 << 11


def resize_antialiased(frame: torch.Tensor, size: Size, resampling: str) -> torch.Tensor:
    """As transformers' processors do it."""
    return transforms.resize(frame, list(size), InterpolationMode(resampling), antialias=True)


def resize_with_pillow(frame: torch.Tensor, size: Size, resampling: str) -> torch.Tensor:
    return transforms.pil_to_tensor(resize_antialiased(transforms.to_pil_image(frame), size, resampling))


def resize_in_float(frame: torch.Tensor, size: Size) -> torch.Tensor:
    return functional.interpolate(frame[None].float(), size, mode="bilinear", align_corners=False)[0]


def resize_and_round(frame: torch.Tensor, size: Size) -> torch.Tensor:
    return resize_in_float(frame.contiguous(), size).round_().to(torch.uint8)


def resize_and_truncate(frame: torch.Tensor, size: Size) -> torch.Tensor:
    """Interpolates as a + (b - a) * t, like TensorFlow: a weighted sum can fall just below a flat area's level."""
    top, bottom, down = _neighbours(frame.shape[1], size[0])
    left, right, across = _neighbours(frame.shape[2], size[1])

    def row_values(rows: np.ndarray) -> np.ndarray:
        start, end = (values.astype(np.float32) for values in _column_pairs(frame, rows, left, right))
        return start + (end - start) * across.repeat(3)

    upper = row_values(top)
    return _as_frame(upper + (row_values(bottom) - upper) * down[:, None])


def resize_like_opencv(frame: torch.Tensor, size: Size) -> torch.Tensor:
    """`cv2.resize` on uint8, bit for bit."""
    return resize_region(frame, (0, 0), (frame.shape[1], frame.shape[2]), size)[0]


def resize_region(frame: torch.Tensor, corner: Size, extent: Size, size: Size) -> tuple[torch.Tensor, torch.Tensor]:
    """OpenCV's resize, with its 11-bit weights and its order of shifts, of a region that may leave the frame.

    The outside is black. The mask is true for the pixels that owe nothing to it.
    """
    rows, row_weights, is_real_row = _taps(frame.shape[1], corner[0], extent[0], size[0])
    columns, column_weights, is_real_column = _taps(frame.shape[2], corner[1], extent[1], size[1])
    left_weight, right_weight = column_weights.repeat(3, axis=1)

    def weighted_rows(tap: int) -> np.ndarray:
        start, end = _column_pairs(frame, rows[tap], *columns)
        return ((start * left_weight + end * right_weight) >> 4) * row_weights[tap, :, None] >> 16

    pixels = (weighted_rows(0) + weighted_rows(1) + 2) >> 2
    return _as_frame(pixels), torch.from_numpy(is_real_row[:, None] & is_real_column)


def _taps(limit: int, start: int, length: int, new_length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along one axis: both source pixels (2, new length), their integer weights, and where both are inside."""
    before, after, fraction = _neighbours(length, new_length)
    positions, shares = np.stack([before, after]) + start, np.stack([1 - fraction, fraction])
    is_inside = (positions >= 0) & (positions < limit)
    weights = np.where(is_inside, np.rint(shares * _OPENCV_ONE), 0).astype(np.int32)
    return positions.clip(0, limit - 1), weights, (is_inside | (shares == 0)).all(axis=0)


@lru_cache(maxsize=64)
def _neighbours(length: int, new_length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel: the old pixels before and after its centre, and how far it lies between them."""
    centres = ((np.arange(new_length) + 0.5) * (length / new_length) - 0.5).astype(np.float32)
    before = np.floor(centres)
    first = before.astype(np.int64)
    return first.clip(0, length - 1), (first + 1).clip(0, length - 1), centres - before


def _column_pairs(frame: torch.Tensor, rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
    """Only the needed pixels are touched, as (rows, columns * 3), so the cost hardly grows with the source."""
    picked = frame.permute(1, 2, 0).numpy()[rows].reshape(len(rows), -1)
    return [picked.take((3 * columns[:, None] + np.arange(3)).ravel(), axis=1) for columns in (left, right)]


def _as_frame(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pixels.astype(np.uint8)).unflatten(1, (-1, 3)).permute(2, 0, 1)
