"""Fitting a linear head to fixed features in one go, with its regularisation chosen by cross-validation."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import torch

from ..models.base.classification import VideoClassifier

# From the head's outputs (samples, outputs) and the samples' labels.
HeadLoss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

# Over the number of videos. A weaker one lowers the held-out loss further, but costs accuracy.
_PENALTIES = (1.5, 0.15, 0.015)
# How much the blocks after the first count, and by how much they must lower the loss to count at all.
_BLOCK_WEIGHTS = (0.0, 0.5, 2.0)
_LEAST_GAIN = 1.05
_FOLDS = 5
_MOST_OUTPUTS_FOR_ALL_FOLDS = 50_000
_ITERATIONS = 60


class Samples(NamedTuple):
    """`videos` numbers each sample's video. A video's samples stay in one fold."""

    features: torch.Tensor
    labels: torch.Tensor
    videos: torch.Tensor


class Solution(NamedTuple):
    weight: torch.Tensor
    bias: torch.Tensor
    losses: list[float]


def fit_linear_head(model: VideoClassifier, samples: Samples, loss: HeadLoss) -> list[float]:
    """Sets the model's head. `loss` takes the model's logits. Returns the losses of the last fit's iterations."""

    def head_loss(outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return loss(model.score(outputs[:, None], None, None)["logits"], labels)

    on_device = Samples(*(part.to(model.device) for part in samples))
    solution = _solve(on_device, model.head_blocks, model.classifier.out_features, head_loss)
    with torch.no_grad():
        model.classifier.weight.copy_(solution.weight)
        model.classifier.bias.copy_(solution.bias)
    return solution.losses


def _solve(samples: Samples, blocks: Sequence[int], num_outputs: int, loss: HeadLoss) -> Solution:
    """`blocks` are the widths of the features' parts. Each part is centred and brought to a length of about 1."""
    centre = samples.features.mean(0)
    centred = samples.features - centre
    lengths = [part.square().sum(1).mean().sqrt() for part in centred.split(list(blocks), dim=1)]

    def scales(block_weight: float) -> torch.Tensor:
        # A part that hardly varies is rounding noise, which must not be blown up.
        factors = [1 / lengths[0].clamp(min=1e-6)] + [
            block_weight / length.clamp(min=0.01 * float(lengths[0]) + 1e-6) for length in lengths[1:]
        ]
        return torch.cat([factor.expand(width) for factor, width in zip(factors, blocks, strict=True)])

    def held_out_loss(choice: tuple[float, float]) -> float:
        features, total = centred * scales(choice[0]), 0.0
        for is_held in folds:
            fitted = _minimise(features[~is_held], samples.labels[~is_held], num_outputs, loss, choice[1])
            total += float(loss(features[is_held] @ fitted.weight.T + fitted.bias, samples.labels[is_held]))
        return total * (_LEAST_GAIN if choice[0] else 1)

    folds = _folds(samples, num_outputs)
    penalties = [penalty / len(samples.videos.unique()) for penalty in _PENALTIES]
    choices = list(product(_BLOCK_WEIGHTS if len(blocks) > 1 else [0.0], penalties))
    block_weight, penalty = min(choices, key=held_out_loss) if folds else (_BLOCK_WEIGHTS[1], penalties[-1])
    fitted = _minimise(centred * scales(block_weight), samples.labels, num_outputs, loss, penalty)
    weight = fitted.weight * scales(block_weight)
    return Solution(weight, fitted.bias - weight @ centre, fitted.losses)


def _folds(samples: Samples, num_outputs: int) -> list[torch.Tensor]:
    """Videos are dealt out in the order of their labels, so that each fold has about its share of every label."""
    count = int(samples.videos.max()) + 1
    kinds = samples.labels.reshape(len(samples.labels), -1).unique(dim=0, return_inverse=True)[1]
    by_video = kinds.new_zeros(count).index_put((samples.videos,), kinds)
    # With one video of each class, a held-out class is one that was never seen, which says nothing.
    if count < _FOLDS or (not samples.labels.is_floating_point() and by_video.bincount().float().median() < 2):
        return []
    fold_of = by_video.argsort(stable=True).argsort()[samples.videos] % _FOLDS
    is_large = len(samples.labels) * num_outputs > _MOST_OUTPUTS_FOR_ALL_FOLDS
    return [fold_of == fold for fold in range(1 if is_large else _FOLDS)]


@torch.enable_grad()
def _minimise(
    features: torch.Tensor, labels: torch.Tensor, num_outputs: int, loss: HeadLoss, penalty: float
) -> Solution:
    weight = features.new_zeros(num_outputs, features.shape[1], requires_grad=True)
    bias = features.new_zeros(num_outputs, requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=_ITERATIONS, history_size=10, line_search_fn="strong_wolfe")
    losses = []

    def objective() -> torch.Tensor:
        optimiser.zero_grad()
        misfit = loss(features @ weight.T + bias, labels)
        losses.append(float(misfit.detach()))
        total = misfit + penalty * weight.square().sum()
        total.backward()
        return total

    optimiser.step(objective)
    return Solution(weight.detach(), bias.detach(), losses)
