"""Where Video Swin's tokens go: padding, cyclic shift and window partition, folded into one gather.

A shifted window that wraps around the grid holds up to eight regions, which the authors keep apart with a mask. Here
each region attends by itself, so no masked score is ever computed. Regions of one shape share a bias and form a batch.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from ..layers.attention import Maps, SelfAttention
from ..layers.geometry import cached_by_shape
from ..layers.layers import CPU_CHUNK_ELEMENTS, gather_tokens

Shape = tuple[int, ...]


class RegionKind(NamedTuple):
    places: torch.Tensor  # (regions, length): each token's place among all windows, by time, row and column
    bias_rows: torch.Tensor  # (length * length,): each (query, key)'s row in the table of relative position biases


class WindowLayout(NamedTuple):
    """Slots hold the tokens kind by kind, and region by region."""

    window_length: int  # after shrinking to the grid
    sources: torch.Tensor  # (slots,) the grid token in each slot; any token in padding slots
    slots: torch.Tensor  # (grid tokens,) the inverse
    is_real: torch.Tensor | None  # (slots, 1), None without padding
    kinds: tuple[RegionKind, ...]


class Regions(NamedTuple):
    places: torch.Tensor
    bias: torch.Tensor  # (1, heads, length, length)


class WindowChunk(NamedTuple):
    tokens: torch.Tensor  # (batch, slots, width)
    is_real: torch.Tensor | None
    regions: list[Regions]
    maps: Maps


def split_windows(grid: torch.Tensor, layout: WindowLayout) -> torch.Tensor:
    """(batch, steps, rows, columns, width) to (batch, slots, width)."""
    return gather_tokens(grid.flatten(1, 3), layout.sources)


def merge_windows(tokens: torch.Tensor, layout: WindowLayout, grid_shape: Shape) -> torch.Tensor:
    return gather_tokens(tokens, layout.slots).unflatten(1, grid_shape)


class WindowAttention(SelfAttention):
    def forward(self, tokens: torch.Tensor, regions: list[Regions], maps: Maps) -> torch.Tensor:  # type: ignore[override]
        """`tokens` (batch, slots, width) are those of the `regions`, one after another."""
        sizes, width, mixed = [own.places.numel() for own in regions], tokens.shape[-1], []
        for own, *parts in zip(regions, *(part.split(sizes, dim=1) for part in self.project(tokens)), strict=True):
            query, key, value = (part.reshape(-1, own.places.shape[1], width) for part in parts)
            mixed.append(self.attend(query, key, value, own.bias, maps).reshape(parts[0].shape))
        return self.projection(_joined(mixed))


class Windows:
    """A grid as windows, in chunks that, on a CPU, fit into the cache. `table` is (offsets, heads)."""

    def __init__(
        self, grid: torch.Tensor, layout: WindowLayout, table: torch.Tensor, widest_activation: int, maps: Maps
    ) -> None:
        self._tokens, self._grid_shape = split_windows(grid, layout), tuple(grid.shape[1:4])
        self._layout, self._table, self._maps = layout, table.T.contiguous(), maps
        self._chunk_size = len(layout.sources)
        if grid.is_cpu and not torch.compiler.is_compiling():
            self._chunk_size = max(layout.window_length, CPU_CHUNK_ELEMENTS // (len(grid) * widest_activation))

    def apply(self, work: Callable[[WindowChunk], torch.Tensor]) -> torch.Tensor:
        """The grid that the results for all chunks make."""
        layout, chunks = self._layout, list(self._chunks())
        sizes = [sum(own.places.numel() for own in regions) for regions in chunks]
        flags = [None] * len(sizes) if layout.is_real is None else layout.is_real.split(sizes)
        maps: Maps = None if self._maps is None else []
        results = [
            work(WindowChunk(tokens, is_real, regions, maps))
            for tokens, is_real, regions in zip(self._tokens.split(sizes, dim=1), flags, chunks, strict=True)
        ]
        if self._maps is not None and maps is not None:
            self._maps.append(self._window_maps([own for regions in chunks for own in regions], maps))
        return merge_windows(_joined(results), layout, self._grid_shape)

    def _chunks(self) -> Iterator[list[Regions]]:
        chunk: list[Regions] = []
        for kind in self._layout.kinds:
            length = kind.places.shape[1]
            bias = self._table.index_select(1, kind.bias_rows).view(1, -1, length, length)
            for places in kind.places.tensor_split(-(-kind.places.numel() // self._chunk_size)):
                if chunk and places.numel() + sum(own.places.numel() for own in chunk) > self._chunk_size:
                    yield chunk
                    chunk = []
                chunk.append(Regions(places, bias))
        yield chunk

    def _window_maps(self, regions: list[Regions], maps: list[torch.Tensor]) -> torch.Tensor:
        """(batch * windows, heads, window length, window length), with zeros between regions."""
        (batch, slots, _), heads, length = self._tokens.shape, len(self._table), self._layout.window_length
        whole = maps[0].new_zeros(batch, heads, slots * length)
        for (places, _), own in zip(regions, maps, strict=True):
            pairs = places[:, :, None] * length + places[:, None] % length
            whole[..., pairs] = own.unflatten(0, (batch, -1)).transpose(1, 2)
        return whole.unflatten(-1, (-1, length, length)).transpose(1, 2).flatten(0, 1)


def _joined(parts: list[torch.Tensor]) -> torch.Tensor:
    return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]


@cached_by_shape
def window_layout(
    grid: Shape, full_window: Shape, shifted_axes: tuple[bool, ...], scrambled: bool, device: torch.device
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
    by_place = numbers.reshape(interleaved).transpose(0, 2, 4, 1, 3, 5).ravel()

    bias_rows, by_bias = _bias_rows(window, full_window, scrambled), defaultdict(list)
    for places in _regions(counts, window, shifts):
        within = places[0] % math.prod(window)
        by_bias[bias_rows[np.ix_(within, within)].tobytes()].append(places)
    kinds = tuple(
        RegionKind(*(torch.tensor(part, device=device) for part in (np.concatenate(places), np.frombuffer(rows, int))))
        for rows, places in by_bias.items()
    )
    sources = torch.tensor(by_place, device=device)[torch.cat([kind.places.flatten() for kind in kinds])]
    num_padded = len(sources) - math.prod(grid)
    return WindowLayout(
        window_length=math.prod(window),
        sources=sources.clamp(min=0),
        slots=sources.argsort()[num_padded:],
        is_real=(sources >= 0)[:, None] if num_padded else None,
        kinds=kinds,
    )


def _regions(counts: list[int], window: Shape, shifts: list[int]) -> Iterator[np.ndarray]:
    """The places (windows, length) of each region of the windows that wrap along the same axes."""
    wraps = (_coordinates(counts) == np.array(counts) - 1) & (np.array(shifts) > 0)
    has_wrapped = _coordinates(window) >= np.subtract(window, shifts)
    for axes in np.unique(wraps, axis=0):
        windows = np.flatnonzero((wraps == axes).all(axis=1))
        for side in np.unique(has_wrapped & axes, axis=0):
            yield windows[:, None] * math.prod(window) + np.flatnonzero(((has_wrapped & axes) == side).all(axis=1))


def _bias_rows(window: Shape, full_window: Shape, scrambled: bool) -> np.ndarray:
    """(queries, keys) of a window: their rows in the table of relative position biases."""
    positions = _coordinates(full_window)[: math.prod(window)] if scrambled else _coordinates(window)
    _, height, width = (2 * size - 1 for size in full_window)
    strides = (height * width, width, 1)
    codes = positions @ strides
    return codes[:, None] - codes + np.subtract(full_window, 1) @ strides


def _coordinates(shape: Shape | list[int]) -> np.ndarray:
    return np.indices(shape).reshape(3, -1).T
