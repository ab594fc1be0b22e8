"""What the recipes of all tasks share."""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import torch
from transformers import TrainingArguments
from transformers.integrations import INTEGRATION_TO_CALLBACK, get_available_reporting_integrations

from ..models.base.base_config import Settings, refuse_idle, refuse_unknown, require_choice, require_like_defaults
from ..models.base.feeding import spare_cores


@dataclass(frozen=True)
class Recipe:
    """`TrainingArguments` fields, and a task's further settings. `docs/training.md` explains each."""

    arguments: Settings = field(default_factory=dict)
    decay_everything: bool = False
    momentum: float = 0.9
    nesterov: bool = False
    rate_drops: tuple[float, ...] = ()
    patience: int | None = None

    def __post_init__(self) -> None:
        require_like_defaults(self)

    def own_settings(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "arguments"}

    def updated(self, **settings: Any) -> Self:
        """With other recipe settings or `TrainingArguments` fields."""
        own = set(self.own_settings())
        refuse_unknown(settings, own | argument_names(), "training setting")
        require_like_defaults(TrainingArguments, settings)
        arguments = self.arguments | {name: value for name, value in settings.items() if name not in own}
        recipe = replace(self, arguments=arguments, **{name: settings[name] for name in own & settings.keys()})
        recipe.refuse_idle(settings)
        return recipe

    def refuse_idle(self, given: Settings) -> None:
        """For the given settings that this recipe's other settings leave without effect."""
        refuse_idle(given, ("label_names", "train_sampling_strategy"), "VideoTrainer, which draws its own samples")
        if "label_smoothing" not in self.own_settings():
            refuse_idle(given, ("label_smoothing_factor",), "this task")
        if self.arguments.get("optim") != "sgd":
            refuse_idle(given, ("momentum", "nesterov"), "an optimiser other than optim=sgd")
        if self.rate_drops:
            refuse_idle(given, ("lr_scheduler_type",), "a schedule with rate_drops")

    def rate_factor(self, roles: Iterable[str]) -> float:
        """The multiple of `learning_rate` for a parameter: the first `<role>_rate_factor` that is set."""
        factors = (getattr(self, f"{role}_rate_factor", None) for role in roles)
        return next((factor for factor in factors if factor is not None), 1.0)

    def stages(self, output_dir: Path) -> list[tuple[Self, Path]]:
        """The runs that make up the training, each with the folder of its checkpoints."""
        return [(self, output_dir)]

    def for_version_1(self) -> Self:
        """With the parameter groups that the optimiser of a version 1 checkpoint has."""
        return self

    def training_arguments(
        self, output_dir: str | os.PathLike, *, has_validation: bool = True, is_stream: bool = False
    ) -> TrainingArguments:
        """Each epoch is validated and saved, and the best one is kept. The loader suits the machine.

        A stream gets no workers unless they are asked for, because their number would change its order.
        """
        given = self.arguments
        by_steps = "steps" if given.keys() & {"save_steps", "eval_steps"} else "epoch"
        strategy = given.get("save_strategy", given.get("eval_strategy", by_steps))
        settings = {
            "save_strategy": given.get("save_strategy", by_steps if strategy == "no" else strategy),
            "eval_strategy": given.get("eval_strategy", strategy) if has_validation else "no",
            "save_total_limit": 2,
            "logging_strategy": "steps" if "logging_steps" in given else "epoch",
            "report_to": "none",
            "use_cpu": not torch.accelerator.is_available(),
            "remove_unused_columns": False,
        }
        settings |= _loader_arguments(given, is_stream)
        if interval := given.get("save_steps", given.get("eval_steps")):
            settings |= {"save_steps": interval, "eval_steps": interval}
        if settings["eval_strategy"] == settings["save_strategy"] != "no":
            settings |= {"load_best_model_at_end": True, "metric_for_best_model": "score"}
        given = given | ({} if has_validation else {"eval_on_start": False})
        _require_reporters(given.get("report_to"))
        return TrainingArguments(**settings | given | {"output_dir": str(output_dir)})


def _loader_arguments(given: Settings, is_stream: bool) -> Settings:
    has_accelerator = torch.accelerator.is_available() and not given.get("use_cpu")
    # Workers that are not forked would run the user's script again, and forking is safe only on Linux.
    is_forked = sys.platform == "linux"
    workers = given.get("dataloader_num_workers", spare_cores(has_accelerator) if is_forked and not is_stream else 0)
    return {
        "dataloader_num_workers": workers,
        "dataloader_multiprocessing_context": "fork" if workers and is_forked else None,
        "dataloader_persistent_workers": bool(workers) and not is_stream,
        "dataloader_pin_memory": has_accelerator,
        # Several processes could not agree on a smaller batch.
        "auto_find_batch_size": has_accelerator and os.environ.get("WORLD_SIZE", "1") == "1",
    }


def recipe_named[SomeRecipe: Recipe](recipes: Mapping[str, SomeRecipe], name: str) -> SomeRecipe:
    refuse_unknown([name], recipes, "recipe")
    return recipes[name]


def _require_reporters(report_to: str | list[str] | None) -> None:
    for name in [report_to] if isinstance(report_to, str) else report_to or ():
        require_choice("report_to", name, ("none", "all", *INTEGRATION_TO_CALLBACK))
        if name not in ("none", "all", *get_available_reporting_integrations()):
            raise ImportError(f"report_to={name} needs that library. Run: pip install {name}")


def argument_names() -> set[str]:
    return {setting.name for setting in fields(TrainingArguments) if setting.init} - {"output_dir"}


def run_arguments(epochs: int, rate: float, decay: float, batch: int, **others: object) -> Settings:
    """`batch` is reached on one device, by accumulating batches of at most 8."""
    return {
        "num_train_epochs": epochs,
        "learning_rate": rate,
        "weight_decay": decay,
        "per_device_train_batch_size": min(batch, 8),
        "gradient_accumulation_steps": max(batch // 8, 1),
        "lr_scheduler_type": "cosine",
        "max_grad_norm": 0.0,
    } | others
