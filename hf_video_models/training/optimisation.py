"""At what rate and with what decay each parameter learns."""

import re
from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import nn

from ..models.layers.layers import LearnedEmbedding
from ..recipes.recipe import Recipe


def parameter_groups(
    model: nn.Module, roles: Mapping[str, str], recipe: Recipe, rate: float, decay: float
) -> list[dict[str, object]]:
    """`roles` are a model's `parameter_roles`. The head's group comes first, so that its rate is the one logged."""
    groups = defaultdict(list)
    for module_name, module in model.named_modules():
        for name, parameter in module.named_parameters(module_name, recurse=False):
            if parameter.requires_grad:
                decays = recipe.decay_everything or (parameter.ndim > 1 and not isinstance(module, LearnedEmbedding))
                own = [] if "lora_" in name else [role for role, pattern in roles.items() if re.search(pattern, name)]
                groups[recipe.rate_factor(own), decays].append(parameter)
    ordered = sorted(groups, key=lambda key: (key[0] != 1, key))
    return [
        {"params": groups[factor, decays], "lr": rate * factor, "weight_decay": decay if decays else 0.0}
        for factor, decays in ordered
    ]


def stepped_schedule(
    optimizer: torch.optim.Optimizer, drops: list[int], warmup_steps: int
) -> torch.optim.lr_scheduler.LambdaLR:
    """The rate is divided by 10 at each of the steps in `drops`."""

    def factor(step: int) -> float:
        return min(1, (step + 1) / (warmup_steps + 1)) * 0.1 ** len([drop for drop in drops if step >= drop])

    return torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
