"""Where Video Swin's tokens go: padding, cyclic shift and window partition, folded into one gather.

A shifted window's mask depends only on whether it is the last one along each axis. Windows are therefore sorted into
at most eight kinds, and each kind shares one mask, instead of every window having its own.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
import torch

from ..layers.geometry import geometry_table
from ..layers.layers import gather_tokens

Shape = tuple[int, ...]

MASKED_SCORE = -100.0  # the authors' value


class WindowLayout(NamedTuple):
    window: Shape  # after shrinking to the grid
    sources: torch.Tensor  # (windows * window tokens,) the grid token in each slot; any token in padding slots
    slots: torch.Tensor  # (grid tokens,) the inverse
    is_real: torch.Tensor | None  # (windows, window tokens, 1), None without padding
    kinds: tuple[tuple[int, torch.Tensor | None], ...]  # each kind's window count and mask
    raster_order: torch.Tensor  # (windows,) sorts the windows back by time, row and column


def split_windows(grid: torch.Tensor, layout: WindowLayout) -> torch.Tensor:
    """(batch, steps, rows, columns, width) to (batch, windows, window tokens, width)."""
    return gather_tokens(grid.flatten(1, 3), layout.sources).unflatten(1, (-1, math.prod(layout.window)))


def merge_windows(windows: torch.Tensor, layout: WindowLayout, grid_shape: Shape) -> torch.Tensor:
    return gather_tokens(windows.flatten(1, 2), layout.slots).unflatten(1, grid_shape)


@geometry_table
def window_layout(
    grid: Shape, full_window: Shape, shifted_axes: tuple[bool, ...], device: torch.device
) -> WindowLayout:
    # Along an axis no longer than the window, the window shrinks to it and does not shift.
    window = tuple(map(min, grid, full_window))
    shifts = [size // 2 * (side > size and moves) for side, size, moves in zip(grid, window, shifted_axes, strict=True)]
    padding = [(0, -side % size) for side, size in zip(grid, window, strict=True)]
    numbers = np.pad(np.arange(math.prod(grid)).reshape(grid), padding, constant_values=-1)
    numbers = np.roll(numbers, [-shift for shift in shifts], axis=(0, 1, 2))
    counts = [side // size for side, size in zip(numbers.shape, window, strict=True)]
    interleaved = [length for pair in zip(counts, window, strict=True) for length in pair]
    windows = numbers.reshape(interleaved).transpose(0, 2, 4, 1, 3, 5).reshape(math.prod(counts), -1)

    wraps = (_coordinates(counts) == np.array(counts) - 1) & (np.array(shifts) > 0)
    has_wrapped = _coordinates(window) >= np.subtract(window, shifts)
    kinds, order = [], []
    for kind in itertools.product((False, True), repeat=3):
        members = np.flatnonzero((wraps == kind).all(axis=1))
        if len(members):
            regions = (has_wrapped & kind) @ (1, 2, 4)
            mask = torch.tensor(MASKED_SCORE * (regions[:, None] != regions), dtype=torch.float32, device=device)
            kinds.append((len(members), mask if any(kind) else None))
            order += members.tolist()

    sources = torch.tensor(windows[order], device=device)
    num_padded = sources.numel() - math.prod(grid)
    return WindowLayout(
        window=window,
        sources=sources.flatten().clamp(min=0),
        slots=sources.flatten().argsort()[num_padded:],
        is_real=(sources >= 0)[..., None] if num_padded else None,
        kinds=tuple(kinds),
        raster_order=torch.tensor(order, device=device).argsort(),
    )


@geometry_table
def bias_indices(window: Shape, full_window: Shape, scrambled: bool, device: torch.device) -> torch.Tensor:
    """For each (query, key) of a window, flattened: its row in the table of relative position biases."""
    places = _coordinates(full_window)[: math.prod(window)] if scrambled else _coordinates(window)
    _, height, width = (2 * size - 1 for size in full_window)
    strides = (height * width, width, 1)
    codes = places @ strides
    return torch.tensor(codes[:, None] - codes + np.subtract(full_window, 1) @ strides, device=device).flatten()


def _coordinates(shape: Shape | list[int]) -> np.ndarray:
    return np.indices(shape).reshape(3, -1).T
