"""A detector's training settings: a default, and the paper's."""

from dataclasses import dataclass

from .recipe import Recipe, run_arguments


@dataclass(frozen=True)
class DetectorRecipe(Recipe):
    training_overlap: float = 0.75
    least_visible_share: float = 0.0


DETECTOR_RECIPES = {
    "default": DetectorRecipe(run_arguments(60, 2e-4, 1e-4, 8, warmup_steps=0.05, max_grad_norm=0.1)),
    "self-detr": DetectorRecipe(
        run_arguments(
            120, 2e-4, 1e-4, 16, max_grad_norm=0.1, per_device_train_batch_size=16, gradient_accumulation_steps=1
        ),
        decay_everything=True,
        rate_drops=(80 / 120, 100 / 120),
        least_visible_share=0.75,
    ),
}
