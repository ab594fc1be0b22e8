"""Pairing queries with true segments. Segments are (centre, width)."""

import torch
from scipy.optimize import linear_sum_assignment

from ..layers.overlap import iou
from .configuration_self_detr import SelfDetrConfig

Target = dict[str, torch.Tensor]
Match = tuple[torch.Tensor, torch.Tensor]

FOCAL_GAMMA = 2
# The class of a span in which a detection is neither right nor wrong.
AMBIGUOUS = -1


def segment_iou(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Broadcasts over all axes but the last."""
    return iou(_bounds(first), _bounds(second))


def _bounds(segments: torch.Tensor) -> torch.Tensor:
    centres, widths = segments.unbind(-1)
    return torch.stack([centres - widths / 2, centres + widths / 2], dim=-1)


@torch.no_grad()
def match_segments(
    logits: torch.Tensor, segments: torch.Tensor, targets: list[Target], config: SelfDetrConfig
) -> list[Match]:
    """For each sample: the matched queries, and their targets' indices."""
    classes, truths = (torch.cat([target[key] for target in targets]) for key in ("class_labels", "segments"))
    scores = logits.sigmoid()[..., classes]
    positive = config.focal_alpha * (1 - scores) ** FOCAL_GAMMA * -(scores + 1e-8).log()
    negative = (1 - config.focal_alpha) * scores**FOCAL_GAMMA * -(1 - scores + 1e-8).log()
    cost = (
        config.class_cost * (positive - negative)
        + config.l1_cost * (segments[:, :, None] - truths).abs().sum(-1)
        - config.iou_cost * segment_iou(segments[:, :, None], truths)
    )
    # A step that overflowed in half precision is skipped by the loss scaler, so it must not raise here.
    blocks = cost.nan_to_num().cpu().split([len(target["class_labels"]) for target in targets], dim=-1)
    pairs = [linear_sum_assignment(block[sample]) for sample, block in enumerate(blocks)]
    return [(torch.as_tensor(queries), torch.as_tensor(indices)) for queries, indices in pairs]
