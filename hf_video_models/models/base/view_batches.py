"""Batches of videos that have different numbers of views."""

import torch


def stack_views(videos: list[torch.Tensor], name: str) -> dict[str, torch.Tensor]:
    """From each video's (views, ...) to a model's input (batch, views, ...), with `view_counts` if they differ.

    A video with fewer views repeats its own, so that the batch is nearly right even without the counts.
    """
    counts = [len(views) for views in videos]
    if len(set(counts)) == 1:
        return {name: torch.stack(videos)}
    padded = [views[torch.arange(max(counts)) % len(views)] for views in videos]
    return {name: torch.stack(padded), "view_counts": torch.tensor(counts)}


def real_views(view_counts: torch.Tensor, width: int | None = None) -> torch.Tensor:
    """(batch, views): true for the views that are no padding."""
    return torch.arange(width or int(view_counts.max()), device=view_counts.device) < view_counts[:, None]
