"""Where Video Swin's tokens go: padding, cyclic shift and window partition, folded into one gather.

A shifted window that wraps around the grid holds up to eight regions, which the authors keep apart with a mask. Here
each region attends by itself, so no masked score is ever computed. Regions of one shape share a bias and form a batch.

Padding is attended to. All of it has the same key and value, so one slot can stand for the padding of a whole region.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from ..layers.attention import Maps, SelfAttention
from ..layers.geometry import cached_by_shape
from ..layers.layers import CPU_CHUNK_ELEMENTS, gather_tokens

Shape = tuple[int, ...]


class RegionKind(NamedTuple):
    places: torch.Tensor  # (regions, length): each token's place among all windows, by time, row and column
    # (length, keys): rows in the table of relative position biases. The last slot stands for all keys from its own on.
    bias_rows: torch.Tensor


class WindowLayout(NamedTuple):
    """Slots hold the tokens kind by kind, and region by region."""

    grid: Shape
    window_length: int  # after shrinking to the grid
    sources: torch.Tensor  # (slots,) the grid token in each slot; padding slots get the first
    slots: torch.Tensor  # (grid tokens,) the inverse
    kinds: tuple[RegionKind, ...]
    is_real: torch.Tensor | None  # (slots, 1), if any are padding


class Regions(NamedTuple):
    places: torch.Tensor
    bias: torch.Tensor  # (1, heads, length, length)


class WindowChunk(NamedTuple):
    tokens: torch.Tensor  # (batch, slots, width)
    is_real: torch.Tensor | None
    regions: list[Regions]
    maps: Maps


def split_windows(tokens: torch.Tensor, layout: WindowLayout) -> torch.Tensor:
    """(batch, grid tokens, width) to (batch, slots, width)."""
    return gather_tokens(tokens, layout.sources)


def merge_windows(tokens: torch.Tensor, layout: WindowLayout) -> torch.Tensor:
    return gather_tokens(tokens, layout.slots).unflatten(1, layout.grid)


class WindowAttention(SelfAttention):
    def forward(self, tokens: torch.Tensor, regions: list[Regions], maps: Maps) -> torch.Tensor:  # type: ignore[override]
        """`tokens` (batch, slots, width) are those of the `regions`, one after another."""
        sizes, mixed = [own.places.numel() for own in regions], []
        for own, *parts in zip(regions, *(part.split(sizes, dim=1) for part in self.project(tokens)), strict=True):
            query, key, value = (part.reshape(-1, own.places.shape[1], part.shape[-1]) for part in parts)
            mixed.append(self.attend(query, key, value, own.bias, maps).reshape(parts[0].shape))
        return self.projection(_joined(mixed))


class Windows:
    """Tokens as windows, in chunks that, on a CPU, fit into the cache. `table` is (offsets, heads)."""

    def __init__(
        self, tokens: torch.Tensor, layout: WindowLayout, table: torch.Tensor, widest_activation: int, maps: Maps
    ) -> None:
        self._tokens = split_windows(tokens, layout)
        self._layout, self._table, self._maps = layout, table.T.contiguous(), maps
        self._chunk_size = len(layout.sources)
        if tokens.is_cpu and not torch.compiler.is_compiling():
            self._chunk_size = max(layout.window_length, CPU_CHUNK_ELEMENTS // (len(tokens) * widest_activation))

    def apply(self, work: Callable[[WindowChunk], torch.Tensor]) -> torch.Tensor:
        """The grid that the results for all chunks make."""
        chunks = list(self._chunks())
        sizes = [sum(own.places.numel() for own in regions) for regions in chunks]
        maps: Maps = None if self._maps is None else []
        flags = [None] * len(chunks) if self._layout.is_real is None else self._layout.is_real.split(sizes)
        results = [
            work(WindowChunk(tokens, is_real, regions, maps))
            for tokens, is_real, regions in zip(self._tokens.split(sizes, dim=1), flags, chunks, strict=True)
        ]
        if self._maps is not None and maps is not None:
            self._maps.append(self._window_maps([own for regions in chunks for own in regions], maps))
        return merge_windows(_joined(results), self._layout)

    def _chunks(self) -> Iterator[list[Regions]]:
        chunk: list[Regions] = []
        for kind in self._layout.kinds:
            bias = self._bias(kind.bias_rows)
            for places in kind.places.tensor_split(-(-kind.places.numel() // self._chunk_size)):
                if chunk and places.numel() + sum(own.places.numel() for own in chunk) > self._chunk_size:
                    yield chunk
                    chunk = []
                chunk.append(Regions(places, bias))
        yield chunk

    def _bias(self, rows: torch.Tensor) -> torch.Tensor:
        length, keys = rows.shape
        bias = self._table.index_select(1, rows.flatten()).view(1, -1, length, keys)
        if keys == length:
            return bias
        return torch.cat([bias[..., : length - 1], bias[..., length - 1 :].logsumexp(-1, keepdim=True)], dim=-1)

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
    grid: Shape,
    full_window: Shape,
    shifted_axes: tuple[bool, ...],
    scrambled: bool,
    merges_padding: bool,
    device: torch.device,
) -> WindowLayout:
    # Along an axis no longer than the window, the window shrinks to it and does not shift.
    window = tuple(map(min, grid, full_window, strict=True))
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
        is_merged = (by_place[places] < 0) & merges_padding
        for pattern in np.unique(is_merged[~is_merged.all(axis=1)], axis=0):
            keys = places[(is_merged == pattern).all(axis=1)][:, pattern.argsort(stable=True)]
            within, length = keys[0] % math.prod(window), np.count_nonzero(~pattern) + int(pattern.any())
            by_bias[length, bias_rows[np.ix_(within[:length], within)].tobytes()].append(keys[:, :length])
    table = partial(torch.tensor, device=device)
    kinds = tuple(
        RegionKind(table(np.concatenate(places)), table(np.frombuffer(rows, int).reshape(length, -1)))
        for (length, rows), places in by_bias.items()
    )
    sources = table(by_place)[torch.cat([kind.places.flatten() for kind in kinds])]
    return WindowLayout(
        grid=grid,
        window_length=math.prod(window),
        sources=sources.clamp(min=0),
        slots=sources.argsort()[-math.prod(grid) :],
        kinds=kinds,
        is_real=sources[:, None] >= 0 if len(sources) > math.prod(grid) else None,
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
