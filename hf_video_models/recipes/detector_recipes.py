"""A detector's training settings: one for dense proposals, one for the transformer, and the paper's."""

from dataclasses import dataclass

from .recipe import Recipe, run_arguments


@dataclass(frozen=True)
class DetectorRecipe(Recipe):
    training_overlap: float = 0.75
    least_visible_share: float = 0.0
    # Dense proposals: how much faster or slower a window may play, and the chance that it is joined from pieces.
    time_stretch: float = 1.4
    splicing: float = 0.5
    # The largest share of another moment's features that is blended into a window's.
    blending: float = 0.5
    # By default this follows the data.
    steps_per_epoch: int | None = None
    # The settings of the processor that the user chose, which the data then does not decide.
    fixed_settings: tuple[str, ...] = ()
    # Whether a run fails if it ends no better than chance. Otherwise it warns.
    must_learn: bool = False


DETECTOR_RECIPES = {
    "default": DetectorRecipe(run_arguments(60, 2e-4, 1e-4, 8, warmup_steps=0.05, max_grad_norm=0.1)),
    "dense": DetectorRecipe(run_arguments(10, 2e-3, 0.05, 4, warmup_steps=0.1, max_grad_norm=1.0), patience=3),
    "self-detr": DetectorRecipe(
        run_arguments(
            120, 2e-4, 1e-4, 16, max_grad_norm=0.1, per_device_train_batch_size=16, gradient_accumulation_steps=1
        ),
        decay_everything=True,
        rate_drops=(80 / 120, 100 / 120),
        least_visible_share=0.75,
    ),
}
