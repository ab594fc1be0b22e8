"""The three ways in which MTV's views inform each other. A view's tokens are (batch, groups, length, width)."""

from itertools import pairwise

import torch
from einops import rearrange
from torch import nn
from transformers.modeling_layers import GradientCheckpointingLayer

from ..layers.attention import Attention, Maps
from ..layers.layers import drop_path, rising_rates
from ..layers.linear import Linear
from .configuration_mtv import Grid, MTVConfig


class CrossViewAttention(Attention):
    def __init__(self, config: MTVConfig, query_view: int, key_view: int) -> None:
        shaping_view = query_view if config.cross_attention_shape == "query" else key_view
        super().__init__(config, config.num_attention_heads[shaping_view])
        widths = config.hidden_sizes
        self.query = Linear(widths[query_view], widths[shaping_view], init="xavier")
        self.key_value = Linear(widths[key_view], 2 * widths[shaping_view], init="xavier")
        self.projection = Linear(widths[shaping_view], widths[query_view], init="zeros")

    def forward(self, tokens: torch.Tensor, others: torch.Tensor, maps: Maps) -> torch.Tensor:
        key, value = self.key_value(others.flatten(0, 1)).chunk(2, dim=-1)
        return self.projection(self.attend(self.query(tokens.flatten(0, 1)), key, value, maps=maps)).view_as(tokens)


class CrossViewFusion(GradientCheckpointingLayer):
    """Runs before the layer's self-attention. All views are normalised first, so updates do not chain."""

    def __init__(self, config: MTVConfig, layer: int) -> None:
        super().__init__()
        self.pairs = list(pairwise(config.fusion_path))
        self.norms = nn.ModuleList(nn.LayerNorm(width, eps=config.layer_norm_eps) for width in config.hidden_sizes)
        self.attentions = nn.ModuleDict(
            {str(query): CrossViewAttention(config, query, key) for key, query in self.pairs}
        )
        self.drop_rates = [rising_rates(config.drop_path_rate, depth)[min(layer, depth - 1)] for depth in config.depths]

    def forward(self, *views: torch.Tensor, maps: Maps) -> tuple[torch.Tensor, ...]:
        normed = [norm(tokens) for norm, tokens in zip(self.norms, views, strict=True)]
        fused = list(views)
        for key, query in self.pairs:
            update = self.attentions[str(query)](normed[query], normed[key], maps)
            fused[query] = views[query] + drop_path(update, self.drop_rates[key], self.training)
        return tuple(fused)


class MlpFusion(nn.Module):
    """Joining the neighbour's channels to an MLP's input equals adding a product to its first layer's output."""

    def __init__(self, config: MTVConfig, layer: int) -> None:
        super().__init__()
        self.pairs = [(giver, taker) for giver, taker in pairwise(config.fusion_path) if layer < config.depths[taker]]
        self.num_class_tokens = config.num_class_tokens
        self.norms, self.columns = nn.ModuleDict(), nn.ModuleDict()
        for giver, taker in self.pairs:
            width = config.hidden_sizes[giver]
            self.norms[str(taker)] = nn.LayerNorm(width, eps=config.layer_norm_eps)
            self.columns[str(taker)] = Linear(width, config.intermediate_sizes[taker], bias=False, init="zeros")

    def forward(self, views: list[torch.Tensor], grids: list[Grid]) -> dict[int, torch.Tensor]:
        """For each view that takes, the offset of its MLP's first layer."""
        return {
            taker: self.columns[str(taker)](
                self._matched(self.norms[str(taker)](views[giver]), grids[giver], grids[taker])
            )
            for giver, taker in self.pairs
        }

    def _matched(self, tokens: torch.Tensor, grid: Grid, target: Grid) -> torch.Tensor:
        """Each target token gets the mean of the tokens that cover the same time and position."""
        steps = tokens.reshape(tokens.shape[0], grid[0], -1, tokens.shape[-1])
        parts = [(steps[:, :, self.num_class_tokens :], grid, target)]
        if self.num_class_tokens:
            parts.insert(0, (steps[:, :, :1], (grid[0], 1, 1), (target[0], 1, 1)))
        pooled = []
        for part, old, new in parts:
            cells = part.unflatten(2, old[1:])
            for axis, (length, new_length) in enumerate(zip(old, new, strict=True), 1):
                if length != new_length:
                    cells = (cells.movedim(axis, -1) @ _overlap_shares(length, new_length).to(cells)).movedim(-1, axis)
            pooled.append(cells.flatten(2, 3))
        return rearrange(torch.cat(pooled, dim=2), "b (g t) n c -> b g (t n) c", g=tokens.shape[1])


def _overlap_shares(length: int, new_length: int) -> torch.Tensor:
    """(length, new length): how much of each new cell an old one covers."""
    old, new = torch.arange(length)[:, None] * new_length, torch.arange(new_length) * length
    return (torch.minimum(old + new_length, new + length) - torch.maximum(old, new)).clamp(min=0) / length


def bottleneck_projections(config: MTVConfig) -> nn.ModuleDict:
    """By `layer_view`: what brings the running bottleneck tokens to that view's width, where it differs."""
    projections = nn.ModuleDict()
    width = config.hidden_sizes[config.fusion_path[0]]
    for layer in config.fused_layers:
        for view in config.fusion_path:
            if layer < config.depths[view] and width != config.hidden_sizes[view]:
                projections[f"{layer}_{view}"] = Linear(width, config.hidden_sizes[view], init="xavier")
                width = config.hidden_sizes[view]
    return projections
