"""Changing a built classifier as a recipe asks: its regularisation, and LoRA."""

import torch
from torch import nn

from ..data.class_names import SINGLE_LABEL
from ..extras import require_extra
from ..models.auto import TASK_MODELS
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.layers.linear import Linear
from .classifier_recipes import ClassifierRecipe

_USUAL_SMOOTHING = 0.1


def apply_regularisation(model: VideoPreTrainedModel, recipe: ClassifierRecipe) -> None:
    """Give a built classifier the recipe's label smoothing and stochastic depth."""
    if recipe.label_smoothing == "auto":
        if model.config.problem_type == SINGLE_LABEL:
            model.config.label_smoothing = model.config.label_smoothing or _USUAL_SMOOTHING
    elif recipe.label_smoothing is not None:
        model.config.label_smoothing = recipe.label_smoothing
    if recipe.drop_path_rate is not None and recipe.drop_path_rate != model.config.drop_path_rate:
        model.config.drop_path_rate = recipe.drop_path_rate
        with torch.device("meta"):
            rebuilt = TASK_MODELS[model.config.model_type](model.config)
        for name, module in rebuilt.named_modules():
            vars(model.get_submodule(name)).update(
                {key: value for key, value in vars(module).items() if key.startswith("drop_rate")}
            )


def _is_adaptable(module: nn.Module) -> bool:
    return isinstance(module, Linear) and module.weight.requires_grad


def with_lora(model: VideoPreTrainedModel, rank: int) -> nn.Module:
    """A peft model around the given one."""
    require_extra("lora", "peft")
    from peft import LoraConfig, get_peft_model

    targets = [name for name, module in model.named_modules() if _is_adaptable(module) and name != "classifier"]
    if not targets:
        raise ValueError(f"LoRA adapts linear layers, and this {model.architecture_name} model has none.")
    inputs = [layer for layer in model.input_layers() if isinstance(layer, nn.Conv3d)]
    patches = [name for name, module in model.named_modules() if module in inputs]
    return get_peft_model(
        model, LoraConfig(r=rank, lora_alpha=rank, target_modules=targets, modules_to_save=["classifier", *patches])
    )
