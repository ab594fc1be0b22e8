"""The detection losses of one decoder layer."""

import torch
from torchvision.ops import sigmoid_focal_loss

from .configuration_self_detr import SelfDetrConfig
from .segment_matching import FOCAL_GAMMA, Target, match_segments, segment_iou


def set_losses(
    logits: torch.Tensor,
    segments: torch.Tensor,
    targets: list[Target],
    num_targets: torch.Tensor,
    config: SelfDetrConfig,
) -> dict[str, torch.Tensor]:
    """Unweighted `class`, `l1` and `iou` losses. A query that matches nothing should score no class."""
    matches = match_segments(logits, segments, targets, config)
    samples = torch.cat([torch.full_like(queries, sample) for sample, (queries, _) in enumerate(matches)])
    queries = torch.cat([queries for queries, _ in matches])
    classes, truths = (
        torch.cat([target[key][indices] for target, (_, indices) in zip(targets, matches, strict=True)])
        for key in ("class_labels", "segments")
    )
    wanted = torch.zeros_like(logits)
    wanted[samples, queries, classes] = 1
    matched = segments[samples, queries]
    return {
        "class": sigmoid_focal_loss(logits, wanted, config.focal_alpha, FOCAL_GAMMA, "sum") / num_targets,
        "l1": (matched - truths).abs().sum() / num_targets,
        "iou": (1 - segment_iou(matched, truths)).sum() / num_targets,
    }


def mean_target_count(targets: list[Target], device: torch.device, across_processes: bool) -> torch.Tensor:
    """Averaged over processes, so that their averaged gradient is that of one large batch."""
    count = torch.tensor(float(sum(len(target["class_labels"]) for target in targets)), device=device)
    if across_processes and torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.all_reduce(count)
        return count.clamp(min=1) / torch.distributed.get_world_size()
    return count.clamp(min=1)
