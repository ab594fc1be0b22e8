"""Attention rollout: the class token's attention, followed back through every layer to the patches.

Much as in Chefer, Gur and Wolf (2021), attention counts by how far shifting it would move the answer; unweighted, it
is spread over the background. Only one vector travels back, so the product of all the layers' matrices is never formed.
"""

from typing import Any

import torch
from torch.nn import functional

from ..models.timesformer.configuration_timesformer import ATTENTION_SCHEMES
from ..models.timesformer.token_groups import TokenGroups


def _back(weights: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    """Weights (groups, tokens) stay on the residual path, and also go where the heads looked."""
    if maps.grad is None:  # nothing reads this attention's output
        return weights
    shares, gradient = maps.detach().float(), maps.grad.float()
    influence = shares * (gradient - (shares * gradient).sum(-1, keepdim=True)).abs()
    return weights + (weights[:, None] @ influence.mean(1))[:, 0]


def timesformer_rollout(config: Any, output: Any, clip: torch.Tensor) -> list[torch.Tensor]:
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
                weights = _back(torch.cat([class_tokens.repeat_interleave(copies, 0) / copies, weights], dim=1), maps)
                class_tokens, weights = weights[:, 0].view(-1, copies).sum(1, keepdim=True), weights[:, 1:]
            else:
                weights = _back(weights, maps)
            patches = groups.merge(weights[..., None])
    return [patches[0, ..., 0]]


def mtv_rollout(config: Any, output: Any, clip: torch.Tensor) -> list[torch.Tensor]:
    """Through the global encoder to each view's steps, then through that view's own layers. Fusion is left out."""
    grids, extra = config.grids_for(clip.shape[0], *clip.shape[2:]), int(config.has_class_tokens)

    def pooled(*shape: int) -> torch.Tensor:
        weights = torch.ones(shape, device=clip.device)
        return (
            weights * (torch.arange(shape[-1], device=clip.device) == 0)
            if config.pooling in ("token", "first")
            else weights / shape[-1]
        )

    summary = pooled(*output.temporal_attentions[0].shape[::3])
    for maps in reversed(output.temporal_attentions):
        summary = _back(summary, maps)
    summary, counts = summary[:, extra:], [grid[0] for grid in grids]
    by_view = (
        summary.split(counts, 1)
        if config.merge_axis == "time"
        else [summary.unflatten(1, (-1, count)).sum(1) for count in counts]
    )

    run_order = [
        view for depth in range(max(config.depths)) for view in config.fusion_path if depth < config.depths[view]
    ]
    heats = []
    for view, ((steps, rows, columns), shares) in enumerate(zip(grids, by_view, strict=True)):
        weights = shares.T if config.keep_spatiotemporal_features else shares.T * pooled(steps, extra + rows * columns)
        weights = weights.reshape(min(counts), -1)
        length = weights.shape[1]
        for maps in reversed([maps for owner, maps in zip(run_order, output.attentions, strict=True) if owner == view]):
            weights = _back(functional.pad(weights, (0, maps.shape[-1] - length)), maps)[
                :, :length
            ]  # past bottleneck tokens
        heats.append(weights.reshape(steps, -1)[:, extra:].unflatten(1, (rows, columns)))
    return heats
