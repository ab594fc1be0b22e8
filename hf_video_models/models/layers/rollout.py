"""Attention rollout: the class token's attention, followed back through every layer to the patches.

Much as in Chefer, Gur and Wolf (2021), attention counts by how far shifting it would move the answer; unweighted, it
is spread over the background. Only one vector travels back, so the product of all the layers' matrices is never formed.
"""

import torch


def follow_back(weights: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
    """Weights (groups, tokens) stay on the residual path, and also go where the heads looked."""
    if maps.grad is None:  # nothing reads this attention's output
        return weights
    shares, gradient = maps.detach().float(), maps.grad.float()
    influence = shares * (gradient - (shares * gradient).sum(-1, keepdim=True)).abs()
    return weights + (weights[:, None] @ influence.mean(1))[:, 0]
