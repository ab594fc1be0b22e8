"""A classifier's training settings: a default that suits little data, and the papers' by name."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ..models.base.base_config import Settings, refuse_idle, require_choice
from .recipe import Recipe, run_arguments


@dataclass(frozen=True)
class ClassifierRecipe(Recipe):
    # The head learns at `learning_rate`, the other parts at these multiples of it.
    backbone_rate_factor: float = 0.1
    time_embedding_rate_factor: float | None = None
    embedding_rate_factor: float | None = None
    fusion_rate_factor: float | None = None
    bias_table_rate_factor: float | None = None
    # Config settings that a recipe replaces.
    drop_path_rate: float | None = None
    label_smoothing: str | float | None = None
    # What learns.
    time_asymmetry: float = 0.0
    reset_last_stage: bool = False
    solve_head: bool = False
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

    def __post_init__(self) -> None:
        if isinstance(self.class_weights, str):
            require_choice("class_weights", self.class_weights, ("balanced",))
        if isinstance(self.label_smoothing, str):
            require_choice("label_smoothing", self.label_smoothing, ("auto",))
        if self.freeze_backbone and self.lora_rank:
            raise ValueError("Choose freeze_backbone or lora_rank, not both.")
        if self.arguments.get("num_train_epochs") == 0 and not (self.solve_head or "max_steps" in self.arguments):
            raise ValueError("With no epochs and no solve_head, nothing would learn. Pass --epochs.")
        super().__post_init__()

    def refuse_idle(self, given: Settings) -> None:
        super().refuse_idle(given)
        if self.crop_area:
            refuse_idle(given, ("scale_range",), "a recipe with crop_area")
        if self.freeze_backbone:
            rates = [name for name in given if name.endswith("_rate_factor")]
            refuse_idle(
                [name for name, value in given.items() if value], ("mixup", "cutmix", *rates), "a frozen backbone"
            )
        elif not self.solve_head:
            refuse_idle(given, ("cached_clips",), "training without freeze_backbone or solve_head")
        if self.arguments.get("num_train_epochs") == 0 and "max_steps" not in self.arguments:
            steps = ("learning_rate", "per_device_train_batch_size", "weight_decay")
            refuse_idle(given, steps, "a head that is solved in one go, unless --epochs follow")

    def for_version_1(self) -> Self:
        return replace(self, time_embedding_rate_factor=None)


def _video_swin(
    rate: float, decay: float, drop_path_rate: float, batch: int = 512, epochs: int = 30
) -> ClassifierRecipe:
    arguments = run_arguments(epochs, rate, decay, batch, warmup_steps=2.5 / epochs)
    return ClassifierRecipe(arguments, drop_path_rate=drop_path_rate, crop_area=(0.08, 1.0), mirror=0.5)


def _mtv(epochs: int, rate: float, batch: int, **settings: Any) -> ClassifierRecipe:
    arguments = run_arguments(epochs, rate, 0.0, batch, optim="sgd", warmup_steps=2.5 / epochs, max_grad_norm=1.0)
    colour: Settings = {} if "rand_augment" in settings else {"colour_jitter": 0.8, "greyscale": 0.1}
    shared: Settings = {
        "backbone_rate_factor": 1.0,
        "drop_path_rate": 0.1,
        "scale_range": (1.03, 1.52),
        "mirror": 0.5,
    }
    return ClassifierRecipe(arguments, **shared | colour | settings)


# A model made from an image model gives the same answer for a clip played backwards. So Video Swin's weights start
# lopsided, and TimeSformer's time embeddings learn fast. Those start at zero: any others spoil the image features.
_FEW_CLIPS = ClassifierRecipe(
    run_arguments(8, 1e-3, 0.02, 4, warmup_steps=0.1, max_grad_norm=1.0),
    time_embedding_rate_factor=30.0,
    time_asymmetry=1.0,
    reset_last_stage=True,
    label_smoothing="auto",
)
_ONLY_THE_HEAD = ClassifierRecipe(
    run_arguments(0, 1e-3, 0.0, 8, eval_on_start=True), freeze_backbone=True, solve_head=True, cached_clips=1
)
# A random head's gradients would spoil strong features, so the head is solved before they learn.
_GENTLE = ClassifierRecipe(
    run_arguments(4, 2e-4, 0.02, 8, warmup_steps=0.1, max_grad_norm=1.0),
    backbone_rate_factor=0.05,
    time_embedding_rate_factor=1.0,
    fusion_rate_factor=1.0,
    solve_head=True,
    cached_clips=1,
)
_ONLY_MOTION = ClassifierRecipe(
    run_arguments(6, 1e-3, 0.02, 4, warmup_steps=0.1, max_grad_norm=1.0),
    bias_table_rate_factor=100.0,
    embedding_rate_factor=3.0,
)
_TIMESFORMER = ClassifierRecipe(
    run_arguments(15, 0.005, 1e-4, 64, optim="sgd"),
    backbone_rate_factor=1.0,
    decay_everything=True,
    nesterov=True,
    rate_drops=(11 / 15, 14 / 15),
    drop_path_rate=0.1,
    scale_range=(256 / 224, 320 / 224),
    mirror=0.5,
)
_SWIN_SSV2 = _video_swin(3e-4, 0.05, 0.4, epochs=60)

CLASSIFIER_RECIPES = {
    "default": _FEW_CLIPS,
    "head": _ONLY_THE_HEAD,
    "gentle": _GENTLE,
    "motion": _ONLY_MOTION,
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
}
