"""Random training clips. torchvision draws each transform once for a clip, so all its frames get the same."""

from dataclasses import replace

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from ..models.common.clip_processor import clip_indices, frame_resizer, normalise
from ..models.common.clip_settings import ClipSettings
from ..video.conventions import CROP_MARGIN
from ..video.reader import VideoReader
from .recipes import Recipe


def augmented_clip(
    reader: VideoReader, settings: ClipSettings, recipe: Recipe, random: np.random.Generator
) -> torch.Tensor:
    """Normalised (frames, 3, height, width). torchvision draws from torch's own generator."""
    scale = CROP_MARGIN if recipe.crop_area else random.uniform(*recipe.scale_range)
    sized = replace(settings, shortest_edge=round(min(settings.crop) * max(scale, 1)))
    resize = frame_resizer((reader.height, reader.width), sized)
    frames = reader.frames_at(clip_indices(reader, settings, random)[0], resize)

    crop = (
        v2.RandomResizedCrop(settings.crop, recipe.crop_area, antialias=False)
        if recipe.crop_area
        else v2.RandomCrop(settings.crop)
    )
    steps = [crop, v2.RandomHorizontalFlip(recipe.mirror)]
    if frames.is_floating_point() and (recipe.rand_augment or recipe.colour_jitter):
        frames = frames.round().to(torch.uint8)  # these take floats to lie between 0 and 1
    if recipe.rand_augment:
        steps.append(v2.RandAugment(*recipe.rand_augment, interpolation=v2.InterpolationMode.BILINEAR))
    steps += [
        v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], recipe.colour_jitter),
        v2.RandomGrayscale(recipe.greyscale),
    ]
    levels = v2.Compose(steps)(tv_tensors.Video(frames)).as_subclass(torch.Tensor)
    return v2.RandomErasing(recipe.erasing, value="random")(normalise(levels, settings))


def mixed_batch(clips: torch.Tensor, labels: torch.Tensor, recipe: Recipe) -> tuple[torch.Tensor, torch.Tensor]:
    """Mixup or cutmix. Labels are rows of probabilities or flags."""
    mixers = [
        mixer(alpha=float(alpha)) for mixer, alpha in ((v2.MixUp, recipe.mixup), (v2.CutMix, recipe.cutmix)) if alpha
    ]
    clips, labels = v2.RandomChoice(mixers)(tv_tensors.Video(clips), labels)
    return clips.as_subclass(torch.Tensor), labels
