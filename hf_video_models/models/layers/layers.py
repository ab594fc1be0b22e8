"""The small parts of a transformer: MLP, stochastic depth, learned embeddings, tubelets and the standard layer."""

from itertools import pairwise

import torch
from einops import rearrange
from torch import nn
from torch.nn import functional
from transformers import PreTrainedConfig, initialization
from transformers.activations import ACT2FN
from transformers.modeling_layers import GradientCheckpointingLayer

from .attention import Maps, SelfAttention
from .linear import Init, Linear, linear, through_activation

# On a CPU, work is cut into pieces of about this many activations, which stay in the cache.
CPU_CHUNK_ELEMENTS = 1 << 22


class Mlp(nn.Module):
    def __init__(
        self,
        width: int,
        inner_width: int,
        activation: str,
        *,
        init: Init = "normal",
        down_init: Init | None = None,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.up = Linear(width, inner_width, init=init)
        self.down = Linear(inner_width, width, init=down_init or init)
        self.activation = activation
        self.dropout = dropout

    def forward(self, tokens: torch.Tensor, inner_offset: torch.Tensor | None = None) -> torch.Tensor:
        if inner_offset is None and not (self.dropout and self.training):
            return through_activation(self.up, self.activation, self.down, tokens)
        inner = self.up(tokens) if inner_offset is None else self.up(tokens) + inner_offset
        return self.down(functional.dropout(ACT2FN[self.activation](inner), self.dropout, self.training))


class ReluMlp(nn.Module):
    """An MLP through the given widths, with ReLU between its layers."""

    def __init__(self, *widths: int, last_init: Init = "xavier", prior: float = 0.5) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Linear(old, new, init="xavier") for old, new in pairwise(widths[:-1]))
        self.layers.append(Linear(widths[-2], widths[-1], init=last_init, prior=prior))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            inputs = layer(inputs).relu()
        return last(inputs)


def gather_tokens(tokens: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    """`tokens[:, indices]`, as a selection of whole rows, which is several times faster in both directions."""
    batch, length, width = tokens.shape
    rows = (indices + length * torch.arange(batch, device=tokens.device)[:, None]).flatten()
    return tokens.reshape(-1, width).index_select(0, rows).view(batch, -1, width)


def drop_path(update: torch.Tensor, rate: float, training: bool) -> torch.Tensor:
    """Stochastic depth, drawn once for each entry of the first axis."""
    if not training or rate == 0:
        return update
    return update * functional.dropout(update.new_ones(update.shape[0], *[1] * (update.ndim - 1)), rate)


def rising_rates(final_rate: float, depth: int) -> list[float]:
    return [final_rate * index / max(depth - 1, 1) for index in range(depth)]


class LearnedEmbedding(nn.Module):
    """A tensor that is learned whole: a class token, position embeddings, a table of relative position biases."""

    def __init__(self, *shape: int, zero_init: bool = False, std: float | None = None) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(shape))
        self.zero_init = zero_init
        self.std = std

    def init_parameters(self, std: float) -> None:
        if self.zero_init:
            initialization.zeros_(self.weight)
        else:
            initialization.normal_(self.weight, std=self.std or std)

    def forward(self) -> torch.Tensor:
        return self.weight


class LayerScale(nn.Module):
    """DINOv2's gain on each channel of an update. Folded into the weights, it would let their rate swamp the update."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(width))

    def init_parameters(self, std: float) -> None:
        initialization.ones_(self.weight)

    def forward(self, update: torch.Tensor) -> torch.Tensor:
        return update * self.weight


def layer_scale(width: int, is_used: bool) -> nn.Module:
    return LayerScale(width) if is_used else nn.Identity()


def optional_norm(config: PreTrainedConfig, width: int, is_used: bool) -> nn.Module:
    return nn.LayerNorm(width, eps=config.layer_norm_eps) if is_used else nn.Identity()


class TubeletEmbedding(nn.Conv3d):
    """A convolution whose stride is its kernel, computed as one matrix product with channels last."""

    def __init__(self, num_channels: int, width: int, tubelet: tuple[int, int, int]) -> None:
        super().__init__(num_channels, width, tubelet, stride=tubelet)

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        """(batch, frames, channels, height, width) to (batch, steps, rows, columns, width). Remainders are cut."""
        return _embedded(clips, self.weight, self.bias)


class PatchEmbedding(nn.Conv2d):
    """The same for single frames. Unlike cuDNN's convolution, a matrix product keeps float32 on a GPU."""

    def __init__(self, num_channels: int, width: int, patch_size: int) -> None:
        super().__init__(num_channels, width, patch_size, stride=patch_size)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        """(batch, channels, height, width) to (batch, width, rows, columns), with the width last in memory."""
        return _embedded(frames[:, None], self.weight[:, :, None], self.bias)[:, 0].movedim(-1, 1)


def _embedded(clips: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    t, h, w = kernel.shape[2:]
    _, frames, _, height, width = clips.shape
    whole = clips[:, : frames - frames % t, :, : height - height % h, : width - width % w]
    tubelets = rearrange(whole, "b (s t) c (y h) (x w) -> b s y x (c t h w)", t=t, h=h, w=w)
    return linear(tubelets, kernel.flatten(1), bias)


class TransformerLayer(GradientCheckpointingLayer):
    """A pre-norm ViT layer on (batch, groups, length, width). Attention stays within a group."""

    def __init__(
        self,
        config: PreTrainedConfig,
        width: int,
        num_heads: int,
        inner_width: int,
        drop_rate: float,
        *,
        init: Init = "normal",
        output_init: Init | None = None,
        is_scaled: bool = False,
    ) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.attention = SelfAttention(config, width, num_heads, init=init, projection_init=output_init)
        self.mlp_norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.mlp = Mlp(width, inner_width, config.hidden_act, init=init, down_init=output_init)
        self.attention_scale, self.mlp_scale = layer_scale(width, is_scaled), layer_scale(width, is_scaled)
        self.drop_rate = drop_rate

    def forward(
        self,
        tokens: torch.Tensor,
        position_code: torch.Tensor | None = None,
        mlp_offset: torch.Tensor | None = None,
        *,
        maps: Maps = None,
        queries: slice | None = None,
        bias: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """With `queries`, only those tokens of each group are computed and returned."""
        normed = _normed(self.attention_norm, tokens)
        if position_code is not None:
            normed = normed + position_code
        update = self.attention(normed.flatten(0, 1), bias, maps, queries).unflatten(0, tokens.shape[:2])
        if queries is not None:
            tokens = tokens[:, :, queries]
            mlp_offset = None if mlp_offset is None else mlp_offset[:, :, queries]
        tokens = tokens + drop_path(self.attention_scale(update), self.drop_rate, self.training)
        update = self.mlp_scale(self.mlp(_normed(self.mlp_norm, tokens), mlp_offset))
        return tokens + drop_path(update, self.drop_rate, self.training)


def _normed(norm: nn.Module, tokens: torch.Tensor) -> torch.Tensor:
    """With more than three axes, OpenVINO would take the norm apart into four passes."""
    return norm(tokens.flatten(0, 1)).view_as(tokens)


def resize_grid(
    table: torch.Tensor, old: tuple[int, ...], new: tuple[int, ...], mode: str, **options: bool
) -> torch.Tensor:
    """Resize a table (entries, width) whose entries are a row-major grid of one to three axes."""
    if tuple(old) == tuple(new):
        return table
    grid = table.T.reshape(1, -1, *old).float()
    return functional.interpolate(grid, tuple(new), mode=mode, **options)[0].flatten(1).T.to(table.dtype)


def resize_positions(
    table: torch.Tensor, old: tuple[int, ...], new: tuple[int, ...], mode: str, **options: bool
) -> torch.Tensor:
    """Like `resize_grid`, but rows before the grid, which belong to class tokens, are kept."""
    extra = len(table) - torch.Size(old).numel()
    return torch.cat([table[:extra], resize_grid(table[extra:], old, new, mode, **options)])
