"""Random training clips. torchvision draws each transform once for a clip, so all its frames get the same."""

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from ..models.base.clip_processor import clip_indices, normalise
from ..models.base.clip_settings import ClipSettings
from ..video.random_crops import random_region, region_resizer
from ..video.reader import VideoReader
from ..video.resizing import Size
from .classifier_recipes import ClassifierRecipe


def augmented_clip(
    reader: VideoReader,
    settings: ClipSettings,
    recipe: ClassifierRecipe,
    random: np.random.Generator,
    normalised: bool = True,
) -> torch.Tensor:
    """(frames, 3, height, width). torchvision draws from torch's own generator."""
    size = reader.height, reader.width
    region = _random_region(size, settings.crop if settings.keep_aspect else size, recipe, random)
    frames = reader.frames_at(
        clip_indices(reader, settings, random)[0], region_resizer(region, settings.crop, settings.rules)
    )

    steps = [v2.RandomHorizontalFlip(recipe.mirror)]
    if recipe.rand_augment:
        steps.append(v2.RandAugment(*recipe.rand_augment, interpolation=v2.InterpolationMode.BILINEAR))
    steps += [
        v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], recipe.colour_jitter),
        v2.RandomGrayscale(recipe.greyscale),
    ]
    pixels = v2.Compose(steps)(tv_tensors.Video(frames)).as_subclass(torch.Tensor)
    if not normalised and pixels.dtype == torch.uint8:
        return pixels
    return v2.RandomErasing(recipe.erasing, value="random")(normalise(pixels, settings))


def _random_region(size: Size, crop: Size, recipe: ClassifierRecipe, random: np.random.Generator) -> list[int]:
    if recipe.crop_area:
        return list(v2.RandomResizedCrop.get_params(torch.empty(0, *size), recipe.crop_area, (3 / 4, 4 / 3)))
    return random_region(size, crop, random.uniform(*recipe.scale_range), random)


def mixed_batch(
    clips: torch.Tensor, labels: torch.Tensor, recipe: ClassifierRecipe, seed: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Mixup or cutmix. Labels are rows of probabilities or flags."""
    mixers = [
        mixer(alpha=float(alpha)) for mixer, alpha in ((v2.MixUp, recipe.mixup), (v2.CutMix, recipe.cutmix)) if alpha
    ]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed + 1)  # the clip itself was drawn with the seed
        clips, labels = v2.RandomChoice(mixers)(tv_tensors.Video(clips), labels)
    return clips.as_subclass(torch.Tensor), labels
