"""Attention rollout through MTV's global encoder and views."""

import torch
from torch.nn import functional
from transformers.utils import ModelOutput

from ..layers.rollout import follow_back
from .configuration_mtv import MTVConfig


def mtv_rollout(config: MTVConfig, output: ModelOutput, clip: torch.Tensor) -> list[torch.Tensor]:
    """Through the global encoder to each view's steps, then through that view's own layers. Fusion is left out."""
    grids, extra = config.grids_for(clip.shape[0], *clip.shape[2:]), config.num_class_tokens

    def pooled(*shape: int) -> torch.Tensor:
        weights = torch.ones(shape, device=clip.device)
        return (
            weights.where(torch.arange(shape[-1], device=clip.device) == 0, 0)
            if config.pooling in ("token", "first")
            else weights / shape[-1]
        )

    summary = pooled(*output.temporal_attentions[0].shape[::3])
    for maps in reversed(output.temporal_attentions):
        summary = follow_back(summary, maps)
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
            weights = follow_back(functional.pad(weights, (0, maps.shape[-1] - length)), maps)[
                :, :length
            ]  # past bottleneck tokens
        heats.append(weights.reshape(steps, -1)[:, extra:].unflatten(1, (rows, columns)))
    return heats
