"""The work that an MTV view can leave out: queries that nobody reads and, on request, tokens that look alike."""

import torch
from torch.nn import functional

from ..layers.token_merging import TokenMerger
from .configuration_mtv import MTVConfig


class ViewShortcuts:
    """For one view's tokens (batch, groups, length, width). Each of a group's `steps` begins with its class token."""

    def __init__(self, config: MTVConfig, view: int, steps: int, *, may_skip: bool, may_merge: bool) -> None:
        self._steps, self._last_layer = steps, config.depths[view] - 1
        self._merger = TokenMerger(config.token_merging if may_merge else 0.0)
        is_fused_afterwards = self._last_layer < max(config.fused_layers, default=0)
        self._ends_in_class_tokens = may_skip and config.has_class_tokens and not is_fused_afterwards

    def layer_options(self, depth: int, tokens: torch.Tensor) -> dict[str, torch.Tensor | slice | None]:
        is_class_only = self._ends_in_class_tokens and depth == self._last_layer
        queries = slice(None, None, tokens.shape[2] // self._steps) if is_class_only else None
        return {"queries": queries, "bias": self.attention_bias()}

    def attention_bias(self, extra_tokens: int = 0) -> torch.Tensor | None:
        if (key_bias := self._merger.key_bias) is None:
            return None
        by_step = functional.pad(key_bias, (1, 0)).repeat(1, self._steps)
        return functional.pad(by_step, (0, extra_tokens))[:, None, None]

    def after_layer(self, depth: int, tokens: torch.Tensor) -> torch.Tensor:
        if not self._merger.is_active or depth == self._last_layer:
            return tokens
        by_step = tokens.flatten(0, 1).unflatten(1, (self._steps, -1))
        merged = torch.cat([by_step[:, :, :1], self._merger.merge(by_step[:, :, 1:])], dim=2)
        return merged.flatten(1, 2).unflatten(0, tokens.shape[:2])
