"""How to train: the papers' settings by name, and a default for each task that suits little data."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
from transformers import TrainingArguments

from ..data.annotations import CLASSIFICATION, DETECTION, TRACKING
from ..models.base.base_config import refuse_idle, refuse_unknown, require_choice, require_like_defaults


@dataclass(frozen=True)
class Recipe:
    """Everything beyond `TrainingArguments`. `docs/training.md` explains each setting."""

    arguments: dict[str, Any] = field(default_factory=dict)
    # Optimiser. The head learns at `learning_rate`, the other parts at these multiples of it.
    backbone_rate_factor: float = 0.1
    embedding_rate_factor: float | None = None
    bias_table_rate_factor: float | None = None
    decay_everything: bool = False
    momentum: float = 0.9
    nesterov: bool = False
    rate_drops: tuple[float, ...] = ()
    # Config settings that a recipe replaces.
    drop_path_rate: float | None = None
    label_smoothing: float | None = None
    # What learns.
    freeze_backbone: bool = False
    cached_clips: int = 4
    lora_rank: int = 0
    class_weights: str | tuple[float, ...] | None = None
    # Augmentation of clips.
    scale_range: tuple[float, float] = (1.0, 1.3)
    crop_area: tuple[float, float] | None = None
    mirror: float = 0.0
    colour_jitter: float = 0.0
    greyscale: float = 0.0
    rand_augment: tuple[int, int] | None = None
    erasing: float = 0.0
    mixup: float = 0.0
    cutmix: float = 0.0
    # Tracking.
    stage: str = "both"
    samples_per_epoch: int = 2000
    crop_mirror: float = 0.125
    centre_jitter: float = 4.5
    scale_jitter: float = 0.5
    frozen_backbone_stages: int = 1
    # Detection.
    training_overlap: float = 0.75
    least_visible_share: float = 0.0

    def __post_init__(self) -> None:
        require_choice("stage", self.stage, ("both", "boxes", "confidence"))
        if isinstance(self.class_weights, str):
            require_choice("class_weights", self.class_weights, ("balanced",))
        if self.freeze_backbone and self.lora_rank:
            raise ValueError("Choose freeze_backbone or lora_rank, not both.")
        require_like_defaults(self)

    def own_settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "arguments"}

    def updated(self, **settings: Any) -> "Recipe":
        """With other recipe settings or `TrainingArguments` fields."""
        own = set(self.own_settings())
        refuse_unknown(settings, own | _argument_names(), "training setting")
        require_like_defaults(TrainingArguments, settings)
        arguments = self.arguments | {name: value for name, value in settings.items() if name not in own}
        return replace(self, arguments=arguments, **{name: settings[name] for name in own & settings.keys()})

    def training_arguments(self, output_dir: Any, *, has_validation: bool = True) -> TrainingArguments:
        """Each epoch is validated and saved, and the best one is kept."""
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
        if interval := given.get("save_steps", given.get("eval_steps")):
            settings |= {"save_steps": interval, "eval_steps": interval}
        if settings["eval_strategy"] == settings["save_strategy"] != "no":
            settings |= {"load_best_model_at_end": True, "metric_for_best_model": "score"}
        # transformers renamed this switch.
        switch = (
            "activation_checkpointing" if "activation_checkpointing" in _field_names() else "gradient_checkpointing"
        )
        given = {switch if name in _CHECKPOINTING else name: value for name, value in given.items()}
        return TrainingArguments(**settings | given | {"output_dir": str(output_dir)})


# The settings that not every task uses.
_TASK_SETTINGS = {
    CLASSIFICATION: (
        *("backbone_rate_factor", "embedding_rate_factor", "bias_table_rate_factor", "drop_path_rate"),
        *("label_smoothing", "label_smoothing_factor", "freeze_backbone", "cached_clips", "lora_rank", "class_weights"),
        *(
            "scale_range",
            "crop_area",
            "mirror",
            "colour_jitter",
            "greyscale",
            "rand_augment",
            "erasing",
            "mixup",
            "cutmix",
        ),
    ),
    TRACKING: (
        *("backbone_rate_factor", "freeze_backbone", "mirror", "greyscale", "stage", "samples_per_epoch"),
        *("crop_mirror", "centre_jitter", "scale_jitter", "frozen_backbone_stages"),
    ),
    DETECTION: ("training_overlap", "least_visible_share"),
}
_CHECKPOINTING = {"activation_checkpointing", "gradient_checkpointing"}


def _field_names() -> set[str]:
    return {setting.name for setting in fields(TrainingArguments) if setting.init}


def _argument_names() -> set[str]:
    return _field_names() - {"output_dir"} | _CHECKPOINTING


def _arguments(epochs: int, rate: float, decay: float, batch: int, **others: Any) -> dict[str, Any]:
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


def _video_swin(rate: float, decay: float, drop_path_rate: float, batch: int = 512, epochs: int = 30) -> Recipe:
    arguments = _arguments(epochs, rate, decay, batch, warmup_steps=2.5 / epochs)
    return Recipe(arguments, drop_path_rate=drop_path_rate, crop_area=(0.08, 1.0), mirror=0.5)


def _mtv(epochs: int, rate: float, batch: int, **settings: Any) -> Recipe:
    arguments = _arguments(epochs, rate, 0.0, batch, optim="sgd", warmup_steps=2.5 / epochs, max_grad_norm=1.0)
    colour: dict[str, Any] = {} if "rand_augment" in settings else {"colour_jitter": 0.8, "greyscale": 0.1}
    shared: dict[str, Any] = {
        "backbone_rate_factor": 1.0,
        "drop_path_rate": 0.1,
        "scale_range": (1.03, 1.52),
        "mirror": 0.5,
    }
    return Recipe(arguments, **shared | colour | settings)


_FEW_CLIPS = Recipe(_arguments(6, 1e-3, 0.02, 4, warmup_steps=0.1, max_grad_norm=1.0))
_TIMESFORMER = Recipe(
    _arguments(15, 0.005, 1e-4, 64, optim="sgd"),
    backbone_rate_factor=1.0,
    decay_everything=True,
    nesterov=True,
    rate_drops=(11 / 15, 14 / 15),
    drop_path_rate=0.1,
    scale_range=(256 / 224, 320 / 224),
    mirror=0.5,
)
_SWIN_SSV2 = _video_swin(3e-4, 0.05, 0.4, epochs=60)

RECIPES: dict[str, dict[str, Recipe]] = {
    CLASSIFICATION: {
        "default": _FEW_CLIPS,
        # An image start is the same forwards and backwards in time. Only these weights can break that symmetry.
        "motion": replace(_FEW_CLIPS, bias_table_rate_factor=100.0, embedding_rate_factor=3.0),
        "timesformer": _TIMESFORMER,
        "timesformer-ssv2": replace(_TIMESFORMER, mirror=0.0),
        "video-swin-tiny": _video_swin(1e-3, 0.02, 0.1, batch=256),
        "video-swin-small": _video_swin(1e-3, 0.02, 0.1),
        "video-swin-base": _video_swin(1e-3, 0.05, 0.3),
        "video-swin-base-22k": _video_swin(3e-4, 0.05, 0.2),
        "video-swin-large": _video_swin(1e-3, 0.05, 0.4, batch=64),
        "video-swin-ssv2": replace(_SWIN_SSV2, mirror=0.0, rand_augment=(4, 7), erasing=0.25, label_smoothing=0.1),
        "mtv": _mtv(30, 0.1, 64),
        "mtv-moments": _mtv(20, 0.2, 256, mixup=0.2),
        "mtv-epic-kitchens": _mtv(80, 0.2, 128, label_smoothing=0.2, rand_augment=(3, 10)),
        "mtv-ssv2": _mtv(60, 0.2, 256, label_smoothing=0.2, mixup=0.3, rand_augment=(1, 15), mirror=0.0),
    },
    TRACKING: {
        "default": Recipe(
            _arguments(10, 1e-4, 1e-5, 8, warmup_steps=0.05, max_grad_norm=0.1), mirror=0.5, greyscale=0.05
        ),
        "cswintt": Recipe(
            _arguments(600, 1e-4, 1e-5, 32, max_grad_norm=0.1),
            decay_everything=True,
            rate_drops=(5 / 6,),
            samples_per_epoch=50_000,
            crop_mirror=0.5,
            mirror=0.5,
            greyscale=0.05,
        ),
    },
    DETECTION: {
        "default": Recipe(_arguments(60, 2e-4, 1e-4, 8, warmup_steps=0.05, max_grad_norm=0.1)),
        "self-detr": Recipe(
            _arguments(
                120, 2e-4, 1e-4, 16, max_grad_norm=0.1, per_device_train_batch_size=16, gradient_accumulation_steps=1
            ),
            decay_everything=True,
            rate_drops=(80 / 120, 100 / 120),
            least_visible_share=0.75,
        ),
    },
}


def recipe_for(task: str, recipe: "str | Recipe" = "default", **settings: Any) -> Recipe:
    """A named recipe of a task, with any settings changed."""
    if isinstance(recipe, str):
        refuse_unknown([recipe], RECIPES[task], "recipe")
        recipe = RECIPES[task][recipe]
    updated = recipe.updated(**settings)
    _refuse_idle_settings(task, updated, settings)
    return updated


def _refuse_idle_settings(task: str, recipe: Recipe, given: dict[str, Any]) -> None:
    others = {name for names in _TASK_SETTINGS.values() for name in names} - set(_TASK_SETTINGS[task])
    refuse_idle(given, sorted(others), f"training for {task.replace('-', ' ')}")
    refuse_idle(given, ("label_names", "train_sampling_strategy"), "VideoTrainer, which draws its own samples")
    if recipe.arguments.get("optim") != "sgd":
        refuse_idle(given, ("momentum", "nesterov"), "an optimiser other than optim=sgd")
    if recipe.rate_drops:
        refuse_idle(given, ("lr_scheduler_type",), "a schedule with rate_drops")
    if recipe.crop_area:
        refuse_idle(given, ("scale_range",), "a recipe with crop_area")
    if task == CLASSIFICATION and recipe.freeze_backbone:
        frozen = ("mixup", "cutmix", "backbone_rate_factor", "embedding_rate_factor", "bias_table_rate_factor")
        refuse_idle([name for name, value in given.items() if value], frozen, "a frozen backbone")
    elif task == CLASSIFICATION:
        refuse_idle(given, ("cached_clips",), "training without freeze_backbone")
