"""Where Video Swin's tokens go: padding, cyclic shift and window partition, folded into one gather.

A shifted window's mask depends only on whether it is the last one along each axis. Windows are therefore sorted into
at most eight kinds, and each kind shares one mask, instead of every window having its own.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from ..layers.attention import Bias, Maps
from ..layers.geometry import cached_by_shape
from ..layers.layers import CPU_CHUNK_ELEMENTS, gather_tokens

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


class WindowChunk(NamedTuple):
    tokens: torch.Tensor  # (batch, windows, window tokens, width)
    is_real: torch.Tensor | None
    bias: Bias
    maps: Maps


class Windows:
    """A grid as windows, in chunks that share a mask and that, on a CPU, fit into the cache."""

    def __init__(
        self, grid: torch.Tensor, layout: WindowLayout, bias: torch.Tensor, widest_activation: int, maps: Maps
    ) -> None:
        self._windows, self._grid_shape = split_windows(grid, layout), tuple(grid.shape[1:4])
        self._layout, self._bias, self._maps = layout, bias, maps
        batch, self._chunk_size, length, _ = self._windows.shape
        if grid.is_cpu and not torch.compiler.is_compiling():
            self._chunk_size = max(1, CPU_CHUNK_ELEMENTS // (batch * length * widest_activation))

    def apply(self, work: Callable[[WindowChunk], torch.Tensor]) -> torch.Tensor:
        """The grid that the results for all chunks make."""
        layout, bias = self._layout, self._bias
        chunk_maps: Maps = None if self._maps is None else []
        results, done = [], 0
        kinds = self._windows.split([count for count, _ in layout.kinds], dim=1)
        for windows, (count, mask) in zip(kinds, layout.kinds, strict=True):
            masked_bias = bias if mask is None else (bias, mask) if bias.requires_grad else bias + mask
            for tokens in windows.tensor_split(-(-count // self._chunk_size), dim=1):
                is_real = None if layout.is_real is None else layout.is_real[done : done + tokens.shape[1]]
                results.append(work(WindowChunk(tokens, is_real, masked_bias, chunk_maps)))
                done += tokens.shape[1]
        if self._maps is not None and chunk_maps is not None:
            by_window = torch.cat([chunk.unflatten(0, (len(self._windows), -1)) for chunk in chunk_maps], dim=1)
            self._maps.append(by_window[:, layout.raster_order].flatten(0, 1))
        return merge_windows(torch.cat(results, dim=1) if len(results) > 1 else results[0], layout, self._grid_shape)


@cached_by_shape
def window_layout(
    grid: Shape, full_window: Shape, shifted_axes: tuple[bool, ...], device: torch.device
) -> WindowLayout:
    # Along an axis no longer than the window, the window shrinks to it and does not shift.
    window = tuple(map(min, grid, full_window))
    shifts = [
        size // 2 if side > size and moves else 0 for side, size, moves in zip(grid, window, shifted_axes, strict=True)
    ]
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
            regions = np.unique(has_wrapped & kind, axis=0, return_inverse=True)[1].ravel()
            mask = torch.tensor(
                np.where(regions[:, None] == regions, 0, MASKED_SCORE), dtype=torch.float32, device=device
            )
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


@cached_by_shape
def bias_indices(window: Shape, full_window: Shape, scrambled: bool, device: torch.device) -> torch.Tensor:
    """For each (query, key) of a window, flattened: its row in the table of relative position biases."""
    positions = _coordinates(full_window)[: math.prod(window)] if scrambled else _coordinates(window)
    _, height, width = (2 * size - 1 for size in full_window)
    strides = (height * width, width, 1)
    codes = positions @ strides
    return torch.tensor(codes[:, None] - codes + np.subtract(full_window, 1) @ strides, device=device).flatten()


def _coordinates(shape: Shape | list[int]) -> np.ndarray:
    return np.indices(shape).reshape(3, -1).T
