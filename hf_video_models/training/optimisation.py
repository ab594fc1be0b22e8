"""Which parameters learn, at what rate and with what decay."""

import re
from collections import defaultdict
from typing import Any

import torch
from torch import nn

from ..data.annotations import CLASSIFICATION, TRACKING
from ..extras import require_extra
from ..models.layers.layers import Table
from ..models.layers.linear import Linear
from .recipes import Recipe

_EMBEDDINGS = re.compile(r"\.(patches|times|class_tokens)\.")


def parameter_groups(model: Any, task: str, recipe: Recipe, rate: float, decay: float) -> list[dict[str, Any]]:
    """The head's group comes first, so that its rate is the one that is logged."""
    groups = defaultdict(list)
    for module_name, module in model.named_modules():
        for name, parameter in module.named_parameters(module_name, recurse=False):
            if parameter.requires_grad:
                decays = recipe.decay_everything or (parameter.ndim > 1 and not isinstance(module, Table))
                groups[_rate_factor(name, task, recipe), decays].append(parameter)
    ordered = sorted(groups, key=lambda key: (key[0] != 1, key))
    return [
        {"params": groups[factor, decays], "lr": rate * factor, "weight_decay": decay * decays}
        for factor, decays in ordered
    ]


def _rate_factor(name: str, task: str, recipe: Recipe) -> float:
    if task != CLASSIFICATION:
        return recipe.backbone_rate_factor if ".backbone." in name else 1.0
    if "classifier." in name or "lora_" in name:
        return 1.0
    if ".position_bias." in name and recipe.bias_table_rate_factor is not None:
        return recipe.bias_table_rate_factor
    if _EMBEDDINGS.search(name) and recipe.embedding_rate_factor is not None:
        return recipe.embedding_rate_factor
    return recipe.backbone_rate_factor


def stepped_schedule(optimizer: Any, drops: list[int], warmup_steps: int) -> Any:
    """The rate is divided by 10 at each of the steps in `drops`."""

    def factor(step: int) -> float:
        return min(1, (step + 1) / (warmup_steps + 1)) * 0.1 ** sum(step >= drop for drop in drops)

    return torch.optim.lr_scheduler.LambdaLR(optimizer, factor)


def apply_regularisation(model: Any, recipe: Recipe) -> None:
    """Give a built classifier the recipe's label smoothing and stochastic depth."""
    if recipe.label_smoothing is not None:
        model.config.label_smoothing = recipe.label_smoothing
    if recipe.drop_path_rate is not None and recipe.drop_path_rate != model.config.drop_path_rate:
        model.config.drop_path_rate = recipe.drop_path_rate
        with torch.device("meta"):
            rebuilt = model.library_class()(model.config)
        for name, module in rebuilt.named_modules():
            vars(model.get_submodule(name)).update(
                {key: value for key, value in vars(module).items() if key.startswith("drop_rate")}
            )


def choose_what_learns(model: Any, recipe: Recipe) -> Any:
    """Freezes in place. With LoRA, the result is a peft model around the given one."""
    if model.task == TRACKING:
        backbone = model.base_model.backbone
        model.requires_grad_(recipe.stage != "confidence")
        model.confidence_head.requires_grad_(recipe.stage == "confidence")
        stages = backbone.encoder.stages
        for part in (
            backbone.embedder,
            *(stages if recipe.freeze_backbone else stages[: recipe.frozen_backbone_stages]),
        ):
            part.requires_grad_(False)
    elif model.task == CLASSIFICATION and recipe.freeze_backbone:
        model.base_model.requires_grad_(False)
    return _with_lora(model, recipe.lora_rank) if recipe.lora_rank else model


def _with_lora(model: Any, rank: int) -> Any:
    if model.task != CLASSIFICATION:
        raise ValueError("lora_rank is for classifiers. Trackers and detectors are small enough to train whole.")
    require_extra("lora", "peft")
    from peft import LoraConfig, get_peft_model

    targets = [name for name, module in model.named_modules() if isinstance(module, Linear) and name != "classifier"]
    patches = ["patches"] if any(isinstance(layer, nn.Conv3d) for layer in model.input_layers()) else []
    return get_peft_model(
        model, LoraConfig(r=rank, lora_alpha=rank, target_modules=targets, modules_to_save=["classifier", *patches])
    )
