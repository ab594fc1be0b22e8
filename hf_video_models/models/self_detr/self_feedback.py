"""Self-feedback: the cross-attention, which does not collapse, guides the self-attentions, which do.

Maps are head averages (layers, batch, queries, keys) in float32.
"""

from functools import reduce

import torch

from .configuration_self_detr import SelfDetrConfig

_EPSILON = 1e-7


def attention_diversity(maps: torch.Tensor) -> torch.Tensor:
    """Measure how far attention has collapsed: it is 0 when every query attends alike, as in temporal collapse.

    For maps (..., queries, keys): the distance to the nearest map of equal rows, over the map's own size.

    Example:
        >>> round(float(attention_diversity(torch.full((4, 4), 0.25))), 3)
        0.0
    """

    def norm(largest_column: torch.Tensor, largest_row: torch.Tensor) -> torch.Tensor:
        return (largest_column * largest_row).clamp(min=_EPSILON**4).sqrt()

    # Row by row, so that memory stays that of one map.
    residuals = ((maps - row[..., None, :]).abs() for row in maps.unbind(-2))
    nearest = torch.stack([norm(rest.sum(-2).amax(-1), rest.sum(-1).amax(-1)) for rest in residuals]).amin(0)
    return nearest / norm(maps.abs().sum(-2).amax(-1), maps.abs().sum(-1).amax(-1))


def feedback_losses(
    encoder_maps: torch.Tensor, decoder_maps: torch.Tensor, cross_maps: torch.Tensor, config: SelfDetrConfig
) -> dict[str, torch.Tensor]:
    cross = cross_maps.detach()
    mean_cross = cross.mean(0)
    if config.encoder_aggregation == "product":
        encoder = reduce(lambda joined, layer: _root_normalised(joined @ layer.mT), encoder_maps.unbind())
    else:
        encoder = encoder_maps.mean(0) if config.encoder_aggregation == "average" else encoder_maps[-1]
    return {
        "encoder_feedback": _guided(encoder, mean_cross.mT @ mean_cross, config),
        "decoder_feedback": _guided(decoder_maps, cross @ cross.mT, config),
    }


def _guided(attention: torch.Tensor, relation: torch.Tensor, config: SelfDetrConfig) -> torch.Tensor:
    if config.guidance == "diversity":
        return -attention_diversity(attention).mean()
    if config.guidance == "identity":
        relation = torch.eye(relation.shape[-1], device=relation.device)
    first, second = _root_normalised(relation) + _EPSILON, attention + _EPSILON
    if config.feedback_direction == "attention_first":
        first, second = second, first
    return (first * (first.log() - second.log())).sum(-1).mean()


def _root_normalised(matrix: torch.Tensor) -> torch.Tensor:
    roots = (matrix + _EPSILON).sqrt()
    return roots / roots.sum(-1, keepdim=True)
