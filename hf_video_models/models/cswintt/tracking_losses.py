"""The losses of CSWinTT's two training stages."""

import torch
from torch.nn import functional
from torchvision.ops import box_convert, generalized_box_iou_loss

from ..layers.overlap import iou
from .configuration_cswintt import CSWinTTConfig

_LEAST_IOU_OF_A_HIT = 0.5


def tracking_loss(
    boxes: torch.Tensor,
    corner_logits: torch.Tensor,
    confidence_logits: torch.Tensor,
    labels: torch.Tensor,
    config: CSWinTTConfig,
) -> torch.Tensor:
    """A fifth column of `labels` says whether the target is present."""
    if labels.shape[-1] == 4:
        return box_loss(boxes, corner_logits, labels, config)
    loss, is_present = confidence_loss(confidence_logits, boxes, labels), labels[:, 4] > 0
    if not config.confidence_loss_weight:
        return loss
    loss = config.confidence_loss_weight * loss
    if not is_present.any():
        return loss + 0 * corner_logits.sum()  # DDP waits for every gradient
    return loss + box_loss(boxes[is_present], corner_logits[is_present], labels[is_present, :4], config)


def box_loss(
    boxes: torch.Tensor, corner_logits: torch.Tensor, targets: torch.Tensor, config: CSWinTTConfig
) -> torch.Tensor:
    corners, true_corners = _corners(boxes), _corners(targets).clamp(0, 1)
    # An inverted box counts as an empty one; the authors drop the whole batch's term for it.
    upright = torch.cat([corners[:, :2], torch.maximum(corners[:, :2], corners[:, 2:])], dim=1)
    loss = config.giou_loss_weight * generalized_box_iou_loss(upright, true_corners, reduction="mean")
    loss = loss + config.l1_loss_weight * functional.l1_loss(corners, true_corners)
    if config.corner_loss_weight:
        side = corner_logits.shape[-1]
        positions = (true_corners * side).clamp(max=side - 1).view(-1, 2, 2, 1)
        across, down = (1 - (positions - torch.arange(side, device=positions.device)).abs()).clamp(min=0).unbind(2)
        maps = (down[..., None] * across[..., None, :]).view(-1, side * side)
        loss = loss + config.corner_loss_weight * functional.cross_entropy(corner_logits.float().reshape_as(maps), maps)
    return loss


def confidence_loss(logits: torch.Tensor, boxes: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The tracker should be confident where the target is present and its own box hits it."""
    corners, true_corners = _corners(boxes.detach()), _corners(targets[:, :4]).clamp(0, 1)
    is_found = (targets[:, 4] > 0) & (iou(corners, true_corners) > _LEAST_IOU_OF_A_HIT)
    return functional.binary_cross_entropy_with_logits(logits.float(), is_found.float())


def _corners(boxes: torch.Tensor) -> torch.Tensor:
    return box_convert(boxes.float(), "cxcywh", "xyxy")
