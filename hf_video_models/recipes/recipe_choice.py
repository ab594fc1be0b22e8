"""Choosing a classifier's recipe from the model, the amount of data and the device."""

from dataclasses import replace

import torch

from ..models.base.base_config import Settings
from ..models.base.classification import VideoClassifier
from .classifier_recipes import CLASSIFIER_RECIPES, ClassifierRecipe

# Below this, fine-tuning a whole encoder gains little over a head, on any device.
_VIDEOS_WORTH_FINE_TUNING = 1000
# A small data set gets augmented clips, up to about this many clips in all.
_CLIPS_TO_CACHE = 200
_MOST_CLIPS_PER_VIDEO = 4
_EPOCHS_IN_STEPS = 10


def suited_recipe(model: VideoClassifier, num_videos: int | None, given: Settings) -> tuple[ClassifierRecipe, str]:
    """`num_videos` is None for a stream. The reason is a sentence for the user."""
    if not model.has_strong_features:
        return CLASSIFIER_RECIPES["default"], ""
    has_accelerator = torch.accelerator.is_available() and not given.get("use_cpu")
    is_worth_it = has_accelerator and (num_videos is None or num_videos >= _VIDEOS_WORTH_FINE_TUNING)
    # Our own architectures are started from an image model in order to learn their attention over time.
    suits_a_head = model.base_model.has_stock_weights and not is_worth_it and not _asks_for_fine_tuning(given)
    if not given.get("freeze_backbone", suits_a_head):
        return CLASSIFIER_RECIPES[
            "gentle"
        ], "Recipe gentle: a head is fitted first, and then the encoder learns slowly."
    recipe = CLASSIFIER_RECIPES["head"]
    if num_videos is None:
        return recipe.updated(num_train_epochs=_EPOCHS_IN_STEPS), "Recipe head: the encoder stays frozen."
    clips = min(max(_CLIPS_TO_CACHE // max(num_videos, 1), 1), _MOST_CLIPS_PER_VIDEO)
    if given.keys() & {"learning_rate", "per_device_train_batch_size"}:  # which only steps can use
        recipe = recipe.updated(num_train_epochs=_EPOCHS_IN_STEPS)
    return replace(recipe, cached_clips=clips), (
        f"Recipe head, for {num_videos} videos on {'an accelerator' if has_accelerator else 'a CPU'}: the encoder "
        "stays frozen, and a head is fitted to its cached features. --recipe gentle fine-tunes the encoder too."
    )


def _asks_for_fine_tuning(given: Settings) -> bool:
    return any(
        value for name, value in given.items() if name in ("lora_rank", "mixup", "cutmix") or "rate_factor" in name
    )
