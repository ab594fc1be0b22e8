"""Multi-head attention on transformers' pluggable kernels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedConfig
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from .linear import Init, Linear, is_plain, linear

# A list that collects attention maps, or None when nobody asked for them.
Maps = list[torch.Tensor] | None
# Added to the scores.
Bias = torch.Tensor | None


class Attention(nn.Module):
    """The part after the projections. Subclasses decide where queries, keys and values come from."""

    is_causal = False  # transformers' SDPA wrapper assumes True

    def __init__(self, config: PreTrainedConfig, num_heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.config = config
        self.num_heads = num_heads
        self.dropout = dropout

    def attend(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        bias: Bias = None,
        maps: Maps = None,
    ) -> torch.Tensor:
        """Tokens are (batch, length, width); `bias` is added to the scores (batch, heads, queries, keys)."""
        query, key, value = (part.unflatten(-1, (self.num_heads, -1)).transpose(1, 2) for part in (query, key, value))
        return self.attend_heads(query, key, value, bias=bias, maps=maps, scaling=query.shape[-1] ** -0.5).flatten(2)

    def attend_heads(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        *,
        bias: Bias,
        maps: Maps,
        scaling: float,
    ) -> torch.Tensor:
        """From (batch, heads, length, size) to (batch, queries, heads, size)."""
        learns_bias = bias is not None and bias.requires_grad and torch.is_grad_enabled()
        # Fused kernels never form the maps. Apple's gives wrong values for transposed views, for values narrower than
        # the keys and for shared masks (before PyTorch 2.13). The exporter mistakes the layout with a learned bias.
        is_eager = maps is not None or query.is_mps or (learns_bias and torch.compiler.is_exporting())
        implementation = "eager" if is_eager else self.config._attn_implementation
        if (
            implementation == "sdpa"
            and learns_bias
            and query.is_cpu
            and not (self.dropout or torch.compiler.is_compiling())
        ):
            return _LearnedBiasAttention.apply(query, key, value, bias, scaling).transpose(1, 2)
        kernel = ALL_ATTENTION_FUNCTIONS.get_interface(implementation or "eager", _eager_attention)
        mixed, weights = kernel(
            self,
            query,
            key,
            value,
            None if bias is None else bias.to(query.dtype),
            dropout=self.dropout if self.training else 0.0,
            scaling=scaling,
        )
        if maps is not None:
            maps.append(weights)
        return mixed


def _eager_attention(
    module: nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    bias: torch.Tensor | None,
    dropout: float,
    scaling: float,
) -> tuple[torch.Tensor, torch.Tensor]:
    scores = (query * scaling) @ key.transpose(-1, -2)
    if bias is not None:
        scores = scores + bias
    weights = scores.softmax(-1, dtype=torch.promote_types(scores.dtype, torch.float32)).to(value.dtype)
    weights = functional.dropout(weights, dropout)
    return (weights @ value).transpose(1, 2), weights


class _LearnedBiasAttention(torch.autograd.Function):
    """The CPU's fused kernel has no gradient for a bias, and PyTorch's fallback keeps every score until backward."""

    @staticmethod
    def forward(
        ctx: Any,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        bias: torch.Tensor,
        scaling: float,
    ) -> torch.Tensor:
        ctx.scaling = scaling
        ctx.save_for_backward(query, key, value, bias)
        bias = bias.detach().to(query.dtype)
        return functional.scaled_dot_product_attention(query, key, value, bias, scale=scaling)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        query, key, value, bias = ctx.saved_tensors
        query = query * ctx.scaling
        weights = (query @ key.mT).add_(bias).softmax(-1)
        scores = (gradient @ value.mT).mul_(weights)
        scores.addcmul_(weights, scores.sum(-1, keepdim=True), value=-1)
        return (
            scores @ key * ctx.scaling,
            scores.mT @ query,
            weights.mT @ gradient,
            scores.sum_to_size(bias.shape),
            None,
        )


def padding_bias(is_real: torch.Tensor) -> torch.Tensor:
    """From (batch, keys) flags to a bias that hides the other keys."""
    return torch.where(is_real.bool(), 0.0, -torch.inf)[:, None, None]


class SelfAttention(Attention):
    def __init__(
        self,
        config: PreTrainedConfig,
        width: int,
        num_heads: int,
        *,
        init: Init = "normal",
        projection_init: Init | None = None,
    ) -> None:
        super().__init__(config, num_heads)
        self.qkv = Linear(width, 3 * width, init=init)
        self.projection = Linear(width, width, init=projection_init or init)

    def project(self, tokens: torch.Tensor) -> Sequence[torch.Tensor]:
        """Queries, keys and values. A runtime would copy them to take one product apart, so it gets three."""
        if torch.compiler.is_exporting() and is_plain(self.qkv):
            parts = zip(self.qkv.weight.chunk(3), self.qkv.bias.chunk(3), strict=True)
            return [linear(tokens, weight, bias) for weight, bias in parts]
        return self.qkv(tokens).chunk(3, dim=-1)

    def mix(
        self, tokens: torch.Tensor, bias: Bias = None, maps: Maps = None, queries: slice | None = None
    ) -> torch.Tensor:
        """Attention without the output projection, for all tokens or only those that `queries` picks."""
        if queries is None or not is_plain(self.qkv):
            query, key, value = self.project(tokens)
            return self.attend(query if queries is None else query[:, queries], key, value, bias, maps)
        width, weight, offset = tokens.shape[-1], self.qkv.weight, self.qkv.bias
        key, value = linear(tokens, weight[width:], offset[width:]).chunk(2, dim=-1)
        return self.attend(linear(tokens[:, queries], weight[:width], offset[:width]), key, value, bias, maps)

    def forward(
        self, tokens: torch.Tensor, bias: Bias = None, maps: Maps = None, queries: slice | None = None
    ) -> torch.Tensor:
        return self.projection(self.mix(tokens, bias, maps, queries))
