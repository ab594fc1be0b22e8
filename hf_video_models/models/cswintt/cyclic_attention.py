"""Multi-scale cyclic shifting window attention.

A head of window size r treats r x r tokens as one vector, and compares each query window with all r² cyclic shifts of
each key window. Those scores are a circular correlation and the output a circular convolution, so large windows go
through a DFT and never build the shifted copies.
"""

from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from ..layers.attention import Attention, Maps
from ..layers.layers import LearnedEmbedding, gather_tokens
from ..layers.linear import Linear
from .configuration_cswintt import CSWinTTConfig
from .cyclic_windows import CyclicWindows, bias_table_length, cyclic_windows

_SMALLEST_DFT_WINDOW = 3


@dataclass(frozen=True)
class HeadGroup:
    """The heads of one window size, with what all layers share."""

    size: int
    windows: CyclicWindows
    bias: torch.Tensor  # (batch or 1, 1, windows, windows * shifts)


class HeadPlanner(nn.Module):
    """Owns the position bias tables, and sums them with the masks once for all layers."""

    def __init__(self, config: CSWinTTConfig) -> None:
        super().__init__()
        self.config = config
        sizes = sorted(set(config.window_sizes) & set(config.biased_window_sizes))
        self.tables = nn.ModuleDict(
            {str(size): LearnedEmbedding(bias_table_length(config.num_tokens, size)) for size in sizes}
        )

    def forward(self, is_real: torch.Tensor | None, device: torch.device) -> list[HeadGroup]:
        config, groups = self.config, []
        for size in sorted(set(config.window_sizes)):
            heads = tuple(head for head, window in enumerate(config.window_sizes) if window == size)
            windows = cyclic_windows(config.map_sides, size, heads, tuple(config.search_translations), device)
            bias = (windows.spatial_mask * config.spatial_mask / size**2).expand(windows.bias_rows.shape)
            if str(size) in self.tables:
                table = self.tables[str(size)]()
                bias = bias + table.index_select(0, windows.bias_rows.flatten()).view_as(bias)
            bias = bias[None, ..., : None if config.cyclic_shifts else 1]
            if is_real is not None:  # as in the authors' code, the padding mask does not follow the translation
                has_picture = is_real[:, windows.unrolled].any(-1)
                bias = bias.masked_fill(~has_picture[:, None, :, None], -torch.inf)
            groups.append(HeadGroup(size, windows, bias.flatten(2)[:, None]))
        return groups


class CyclicWindowAttention(Attention):
    def __init__(self, config: CSWinTTConfig) -> None:
        super().__init__(config, config.num_attention_heads, config.dropout)
        self.qkv = Linear(config.hidden_size, 3 * config.hidden_size, init="xavier")
        self.projection = Linear(config.hidden_size, config.hidden_size, init="xavier")

    def forward(self, tokens: torch.Tensor, groups: list[HeadGroup], maps: Maps = None) -> torch.Tensor:
        """`maps` gets one (batch, heads, windows, windows * shifts) for each window size."""
        head_size = tokens.shape[-1] // self.num_heads
        rows = self.qkv(tokens).reshape(tokens.shape[0], -1, head_size)  # by token, then q, k or v, then head
        mixed = []
        for group in groups:
            query_rows = group.windows.slots + group.windows.tokens * 2 * self.num_heads
            query, key, value = (
                gather_tokens(rows, query_rows.flatten() + part * self.num_heads).unflatten(1, query_rows.shape)
                for part in range(3)
            )
            through_dft = self.config.cyclic_shifts and group.size >= _SMALLEST_DFT_WINDOW
            attend = self._in_spectrum if through_dft else self._directly
            mixed.append(attend(query, key, value, group, maps).flatten(1, 3))
        slots = torch.cat([group.windows.slots.flatten() for group in groups])
        positions = torch.empty_like(slots).scatter(0, slots, torch.arange(len(slots), device=slots.device))
        return self.projection(gather_tokens(torch.cat(mixed, dim=1), positions).view_as(tokens))

    def _directly(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, group: HeadGroup, maps: Maps
    ) -> torch.Tensor:
        """All are (batch, heads, windows, r², head size)."""
        area, head_size = query.shape[-2:]
        if self.config.cyclic_shifts and area > 1:
            key, value = (part.index_select(3, group.windows.shifted.flatten()) for part in (key, value))
        samples = [part.reshape(*query.shape[:2], -1, area * head_size) for part in (query, key, value)]
        mixed = self.attend_heads(*samples, bias=group.bias, maps=maps, scaling=head_size**-0.5 / area)
        return mixed.transpose(1, 2).unflatten(-1, (area, head_size))

    def _in_spectrum(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, group: HeadGroup, maps: Maps
    ) -> torch.Tensor:
        area, head_size = query.shape[-2:]
        forward, inverse = group.windows.to_spectrum.to(query.dtype), group.windows.from_spectrum.to(query.dtype)

        def spectrum(signal: torch.Tensor) -> torch.Tensor:
            """From (b, h, rows, r², columns) to (b, h, frequencies, rows, 2 * columns): real parts, then imaginary."""
            return torch.einsum("zfp,bhnpd->bhfnzd", forward.unflatten(0, (2, -1)), signal).flatten(-2)

        def signal(values: torch.Tensor) -> torch.Tensor:
            return torch.einsum("pzf,bhfnzd->bhnpd", inverse.unflatten(1, (2, -1)), values.unflatten(-1, (2, -1)))

        def as_factor(values: torch.Tensor) -> torch.Tensor:
            """The real matrix by which a row of real and imaginary parts is multiplied; its transpose conjugates."""
            real, imaginary = values.chunk(2, dim=-1)
            return torch.cat([values, torch.cat([-imaginary, real], dim=-1)], dim=-2)

        correlation = spectrum(query * (head_size**-0.5 / area)) @ as_factor(spectrum(key)).transpose(-1, -2)
        scores = signal(correlation).transpose(-1, -2).flatten(-2) + group.bias
        weights = functional.dropout(scores.softmax(-1).to(value.dtype), self.dropout, self.training)
        if maps is not None:
            maps.append(weights)
        return signal(spectrum(weights.unflatten(-1, (-1, area)).transpose(-1, -2)) @ as_factor(spectrum(value)))
