"""The ways in which TimeSformer's attentions group the patch tokens (batch, frames, rows, columns, width)."""

import math

import torch
from einops import rearrange
from torch.nn import functional

from ..layers.attention import padding_bias

_PLAIN = "b t y x c"
# The grid's axes, those that tell groups apart, and those within a group. The axes p, q and r have length 2.
_PATTERNS = {
    "clip": (_PLAIN, "", "t y x"),
    "space": (_PLAIN, "t", "y x"),
    "time": (_PLAIN, "y x", "t"),
    "row": (_PLAIN, "t y", "x"),
    "column": (_PLAIN, "t x", "y"),
    "quadrant": ("b (t p) (q y) (r x) c", "q r", "t p y x"),
    "parity": ("b (t p) (y q) (x r) c", "p q r", "t y x"),
}


class TokenGroups:
    """Splits a grid into groups and merges them back. Odd sides are padded for the patterns that halve them."""

    def __init__(self, pattern: str, grid_shape: torch.Size) -> None:
        self._grid, across, within = _PATTERNS[pattern]
        self._groups, self._counted = f"(b {across}) ({within}) c", across.split()
        self._batch, *self._sides, _ = grid_shape
        halved = {"quadrant": (False, True, True), "parity": (True, True, True)}.get(pattern, (False, False, False))
        factors = [2 if halves and side > 1 else 1 for halves, side in zip(halved, self._sides, strict=True)]
        self._padding = [-side % factor for side, factor in zip(self._sides, factors, strict=True)]
        self._axes = {axis: -(-side // factor) for axis, side, factor in zip("tyx", self._sides, factors, strict=True)}
        if any(halved):
            self._axes |= dict(zip("pqr", factors, strict=True))

    @property
    def count(self) -> int:
        """How many groups one clip has."""
        return math.prod([self._axes[axis] for axis in self._counted])

    def split(self, grid: torch.Tensor) -> torch.Tensor:
        if any(self._padding):
            frames, rows, columns = self._padding
            grid = functional.pad(grid, (0, 0, 0, columns, 0, rows, 0, frames))
        return rearrange(grid, f"{self._grid} -> {self._groups}", **self._axes)

    def merge(self, groups: torch.Tensor) -> torch.Tensor:
        frames, rows, columns = self._sides
        return rearrange(groups, f"{self._groups} -> {self._grid}", **self._axes)[:, :frames, :rows, :columns]

    def padding_bias(self, device: torch.device, *, with_class_token: bool) -> torch.Tensor | None:
        if not any(self._padding):
            return None
        is_real = self.split(torch.ones(self._batch, *self._sides, 1, device=device))[..., 0]
        return padding_bias(functional.pad(is_real, (1 if with_class_token else 0, 0), value=1))

    def split_with_class_tokens(self, class_tokens: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
        """Each group begins with a copy of its class token. Those are (batch, 1, width), or one for each frame."""
        copies = class_tokens[:, :, None].expand(-1, -1, self.count // class_tokens.shape[1], -1)
        return torch.cat([copies.flatten(0, 2)[:, None], self.split(grid)], dim=1)

    def attention_bias(self, key_bias: torch.Tensor | None, device: torch.device) -> torch.Tensor | None:
        """For groups with class tokens. `key_bias` is (batch, columns) of a grid whose one row is merged tokens."""
        if key_bias is None:
            return self.padding_bias(device, with_class_token=True)
        by_group = self.split(key_bias[:, None, None, :, None].expand(self._batch, *self._sides, 1))[..., 0]
        return functional.pad(by_group, (1, 0))[:, None, None]
