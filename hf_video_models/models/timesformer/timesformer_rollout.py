"""Attention rollout through TimeSformer's groups of tokens."""

import torch
from transformers.utils import ModelOutput

from ..layers.rollout import follow_back
from .configuration_timesformer import ATTENTION_SCHEMES, TimeSformerConfig
from .token_groups import TokenGroups


def timesformer_rollout(config: TimeSformerConfig, output: ModelOutput, clip: torch.Tensor) -> list[torch.Tensor]:
    frames, _, height, width = clip.shape
    added, own = ATTENTION_SCHEMES[config.attention_type]
    patches = torch.zeros(1, frames, height // config.patch_size, width // config.patch_size, 1, device=clip.device)
    class_tokens = patches.new_ones(frames if config.attention_type == "space_only" else 1, 1)
    added_maps = list(output.temporal_attentions or ())
    for own_maps in reversed(output.attentions):
        steps = [(pattern, added_maps.pop(), False) for pattern in reversed(added)]
        steps.insert(len(steps) if config.attention_order == "space_first" else 0, (own, own_maps, True))
        for pattern, maps, has_class_token in steps:
            groups = TokenGroups(pattern, patches.shape)
            weights = groups.split(patches)[..., 0]
            if has_class_token:
                copies = len(weights) // len(class_tokens)
                weights = follow_back(
                    torch.cat([class_tokens.repeat_interleave(copies, 0) / copies, weights], dim=1), maps
                )
                class_tokens, weights = weights[:, 0].view(-1, copies).sum(1, keepdim=True), weights[:, 1:]
            else:
                weights = follow_back(weights, maps)
            patches = groups.merge(weights[..., None])
    return [patches[0, ..., 0]]
