"""A tracker's training settings: a default that suits little data, and the paper's."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..models.base.base_config import require_choice
from .recipe import Recipe, run_arguments

_CONFIDENCE_SHARE = 0.1


@dataclass(frozen=True)
class TrackerRecipe(Recipe):
    backbone_rate_factor: float = 0.1
    freeze_backbone: bool = False
    mirror: float = 0.0
    greyscale: float = 0.0
    stage: str = "both"
    samples_per_epoch: int = 2000
    crop_mirror: float = 0.125
    centre_jitter: float = 4.5
    scale_jitter: float = 0.5
    online_jitter: float = 0.0
    frozen_backbone_stages: int = 1

    def __post_init__(self) -> None:
        require_choice("stage", self.stage, ("both", "boxes", "confidence", "joint"))
        super().__post_init__()

    def stages(self, output_dir: Path) -> list[tuple[Self, Path]]:
        """It learns boxes, and then for a tenth as long its confidence."""
        if self.stage != "both":
            return [(self, output_dir)]
        lengths = {
            name: math.ceil(self.arguments[name] * _CONFIDENCE_SHARE)
            for name in ("num_train_epochs", "max_steps")
            if name in self.arguments
        }
        return [
            (replace(self, stage="boxes"), output_dir),
            (self.updated(stage="confidence", **lengths), output_dir / "_confidence-stage"),
        ]


TRACKER_RECIPES = {
    "default": TrackerRecipe(
        run_arguments(10, 1e-4, 1e-5, 8, warmup_steps=0.05, max_grad_norm=0.1), mirror=0.5, greyscale=0.05
    ),
    "cswintt": TrackerRecipe(
        run_arguments(600, 1e-4, 1e-5, 32, max_grad_norm=0.1),
        decay_everything=True,
        rate_drops=(5 / 6,),
        samples_per_epoch=50_000,
        crop_mirror=0.5,
        mirror=0.5,
        greyscale=0.05,
    ),
}
