"""Muon (Jordan and others, 2024), with which a small transformer learns in a fraction of AdamW's steps."""

import torch
from torch import nn

_MOMENTUM = 0.95
_ITERATIONS = 5
_COEFFICIENTS = 3.4445, -4.775, 2.0315
_LEAST_SIDE = 9


class Muon(torch.optim.AdamW):
    """Weight matrices move along their orthogonalised momentum, and all else learns by AdamW.

    PyTorch's own Muon takes no convolutions, and computes in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, model: nn.Module, matrix_rate: float, other_rate: float, weight_decay: float) -> None:
        layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
        matrices = {layer.weight: None for layer in layers if min(layer.weight.shape[:2]) >= _LEAST_SIDE}
        learning = [weight for weight in model.parameters() if weight.requires_grad]
        groups: list[dict] = [
            {"params": [one for one in learning if one in matrices], "lr": matrix_rate, "weight_decay": weight_decay},
            {"params": [one for one in learning if one not in matrices], "weight_decay": 0.0},
        ]
        super().__init__(groups, other_rate, fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            size = 0.2 * max(update.shape) ** 0.5  # as large as AdamW's update
            weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                update.reshape_as(weight), alpha=group["lr"] * size
            )
            weight.grad = None
        super().step()


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Newton-Schulz iterations bring all singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    (linear, cubic, quintic), matrix = _COEFFICIENTS, matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
