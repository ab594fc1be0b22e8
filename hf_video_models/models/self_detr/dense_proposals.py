"""Dense proposals: every position of a feature pyramid proposes one segment, so every step is taught at once.

Nothing mixes distant steps and no norm runs across time. A result therefore depends neither on padding nor on the
length of the video.
"""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss
from transformers import initialization

from ..layers.linear import Linear
from .configuration_self_detr import SelfDetrConfig
from .segment_matching import FOCAL_GAMMA, Target, segment_iou

# In strides of a position's level. It is taught an action whose centre is this near,
_CENTRE_RADIUS = 1.5
# and whose farther edge is this far away. The first and the last level take the rest.
_LEAST_REACH, MOST_REACH = 1.5, 4.5
_NEVER = -1e4


class Proposals(NamedTuple):
    """For each position of each level. Segments, centres and strides are fractions of a sample's real length."""

    states: torch.Tensor  # (batch, positions, width)
    segments: torch.Tensor  # (batch, positions, 2), as centre and width
    centres: torch.Tensor  # (batch, positions)
    strides: torch.Tensor
    is_real: torch.Tensor
    levels: torch.Tensor  # (1, positions)


class Standardiser(nn.Module):
    """Centres and scales each channel by the figures of the training features."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("std", torch.ones(width))

    def init_parameters(self, std: float) -> None:
        initialization.zeros_(self.mean)
        initialization.ones_(self.std)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return (features - self.mean) / self.std


class TimeConvolution(nn.Module):
    """Over three steps, then a norm over the channels. Padding reads as zeros, like the space beyond a video's ends."""

    def __init__(self, config: SelfDetrConfig) -> None:
        super().__init__()
        self.linear = Linear(3 * config.hidden_size, config.hidden_size, init="xavier")
        self.norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)

    def forward(self, tokens: torch.Tensor, is_real: torch.Tensor) -> torch.Tensor:
        padded = functional.pad(tokens * is_real[..., None], (0, 0, 1, 1))
        return self.norm(self.linear(torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], dim=-1))).relu()


class DenseProposals(nn.Module):
    """Several pyramids that learn apart and answer together. With few actions, each errs in its own way."""

    def __init__(self, config: SelfDetrConfig) -> None:
        super().__init__()
        self.config = config
        self.standardiser = Standardiser(config.feature_size)
        self.pyramids = nn.ModuleList(Pyramid(config) for _ in range(config.dense_members))

    @property
    def is_untrained(self) -> bool:
        return not any(weight.any() for name, weight in self.named_parameters() if name.endswith("edges.weight"))

    def forward(self, features: torch.Tensor, mask: torch.Tensor | None) -> Proposals:
        is_real = torch.ones_like(features[..., 0], dtype=torch.bool) if mask is None else mask.bool()
        lengths = is_real.sum(1, keepdim=True).clamp(min=1)
        pooled = _mean_pooled(self.standardiser(features), is_real, self.config.dense_stride)
        members = [pyramid(*pooled, lengths) for pyramid in self.pyramids]
        if self.training:
            return _joined(members)
        # The classifier is linear, so the mean of the states gives the mean of the logits.
        means = {name: torch.stack([getattr(one, name) for one in members]).mean(0) for name in ("states", "segments")}
        return members[0]._replace(**means)


def _joined(parts: list[Proposals]) -> Proposals:
    return Proposals(*(torch.cat(part, dim=1) for part in zip(*parts, strict=True)))


class Pyramid(nn.Module):
    def __init__(self, config: SelfDetrConfig) -> None:
        super().__init__()
        self.config = config
        self.projection = Linear(config.feature_size, config.hidden_size, init="xavier")
        self.norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.levels = nn.ModuleList(TimeConvolution(config) for _ in range(config.dense_levels))
        self.class_layer, self.edge_layer = TimeConvolution(config), TimeConvolution(config)
        self.edges = Linear(config.hidden_size, 2, init="zeros")

    def forward(self, features: torch.Tensor, is_real: torch.Tensor, lengths: torch.Tensor) -> Proposals:
        """`lengths` (batch, 1) counts the real steps before any pooling."""
        tokens, levels = self.norm(self.projection(self._perturbed(features))), []
        for number, level in enumerate(self.levels):
            if number:
                tokens, is_real = _max_pooled(tokens, is_real)
            tokens = tokens + functional.dropout(level(tokens, is_real), self.config.dropout, self.training)
            levels.append(self._proposals(tokens, is_real, number, lengths))
        return _joined(levels)

    def _proposals(self, tokens: torch.Tensor, is_real: torch.Tensor, level: int, lengths: torch.Tensor) -> Proposals:
        # The offset makes the first guess a typical action of this level.
        before, after = functional.softplus(self.edges(self.edge_layer(tokens, is_real)).float() + 2).unbind(-1)
        centres = torch.arange(tokens.shape[1], device=tokens.device) + 0.5
        stride = (self.config.dense_stride * 2**level / lengths).expand_as(before)
        segments = torch.stack([centres + (after - before) / 2, before + after], dim=-1) * stride[..., None]
        levels = torch.full_like(centres, level)[None]
        return Proposals(self.class_layer(tokens, is_real), segments, centres * stride, stride, is_real, levels)

    def _perturbed(self, features: torch.Tensor) -> torch.Tensor:
        """Whole channels are dropped, since the next step would otherwise fill in for a dropped value."""
        if not self.training:
            return features
        kept = functional.dropout(torch.ones_like(features[:, :1]), self.config.channel_dropout)
        return (features + self.config.feature_noise * torch.randn_like(features)) * kept


def _grouped(tokens: torch.Tensor, is_real: torch.Tensor, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    spare = -tokens.shape[1] % size
    flags = torch.cat([is_real, is_real.new_zeros(is_real.shape[0], spare)], dim=1)
    return functional.pad(tokens, (0, 0, 0, spare)).unflatten(1, (-1, size)), flags.unflatten(1, (-1, size))


def _mean_pooled(tokens: torch.Tensor, is_real: torch.Tensor, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    groups, flags = _grouped(tokens, is_real, size)
    return groups.where(flags[..., None], 0).sum(2) / flags.sum(2, keepdim=True).clamp(min=1), flags[:, :, 0]


def _max_pooled(tokens: torch.Tensor, is_real: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    pairs, flags = _grouped(tokens, is_real, 2)
    first, second = pairs.unbind(2)
    return first.maximum(second.where(flags[:, :, 1:], first)), flags[:, :, 0]


def best_proposals(logits: torch.Tensor, proposals: Proposals, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits and segments of the `count` surest positions. Where there are fewer, the rest score nothing."""
    is_real, spare = proposals.is_real[..., None], (0, 0, 0, max(count - logits.shape[1], 0))
    logits = functional.pad(logits.where(is_real, _NEVER), spare, value=_NEVER)
    segments = functional.pad(proposals.segments.where(is_real, 0), spare)
    chosen = logits.amax(-1).topk(count, dim=1).indices[..., None]
    return logits.gather(1, chosen.expand(-1, -1, logits.shape[-1])), segments.gather(1, chosen.expand(-1, -1, 2))


def dense_losses(
    logits: torch.Tensor, proposals: Proposals, targets: list[Target], num_targets: torch.Tensor, config: SelfDetrConfig
) -> dict[str, torch.Tensor]:
    """Unweighted `class` and `iou` losses. A target of a negative class is a span in which nothing is wrong."""
    wanted, counts = torch.zeros_like(logits), proposals.is_real.clone()
    found, truths = [], []
    for sample, target in enumerate(targets):
        classes, segments = target["class_labels"], target["segments"]
        offsets = (proposals.centres[sample, :, None] - segments[:, 0]).abs()
        is_taught = _taught(offsets, segments[:, 1], proposals, sample, config) & (classes >= 0)
        positions, actions = is_taught.nonzero().unbind(1)
        wanted[sample, positions, classes[actions]] = 1
        counts[sample] &= is_taught.any(1) | ~((offsets <= segments[:, 1] / 2) & (classes < 0)).any(1)
        found.append(proposals.segments[sample, positions])
        truths.append(segments[actions])
    class_loss = sigmoid_focal_loss(logits, wanted, config.focal_alpha, FOCAL_GAMMA)[counts].sum()
    iou_loss = (1 - segment_iou(torch.cat(found), torch.cat(truths))).sum()
    copies = (proposals.centres[0] == proposals.centres[0, 0]).sum()  # in training, each member's positions are there
    positives = num_targets * copies * 2 * _CENTRE_RADIUS  # about this many positions are taught each action
    return {"class": class_loss / positives, "iou": iou_loss / positives}


def _taught(
    offsets: torch.Tensor, widths: torch.Tensor, proposals: Proposals, sample: int, config: SelfDetrConfig
) -> torch.Tensor:
    """(positions, actions), from the distances between their centres."""
    strides, levels = proposals.strides[sample, :, None], proposals.levels.T
    reach = (offsets + widths / 2) / strides
    # An action that is shorter than a stride still gets its nearest position.
    is_near = offsets <= (widths / 2).clamp(strides / 2, _CENTRE_RADIUS * strides)
    fits = ((reach >= _LEAST_REACH) | (levels == 0)) & ((reach < MOST_REACH) | (levels == config.dense_levels - 1))
    return is_near & fits & proposals.is_real[sample, :, None]
