"""The random crop of training."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torchvision.transforms.v2 import functional as transforms

from .conventions import Convention
from .resizing import Size


def random_region(size: Size, crop: Size, margin: float, random: np.random.Generator) -> list[int]:
    """Top, left, height and width of a crop from a picture that is resized to `margin` times what the crop needs."""
    zoom = np.divide(crop, size).max() * max(margin, 1)
    extent = np.rint(np.divide(crop, zoom)).astype(int).clip(1, size)
    return [*random.integers(size - extent + 1).tolist(), *extent.tolist()]


def region_resizer(region: Sequence[int], crop: Size, rules: Convention) -> Callable[[torch.Tensor], torch.Tensor]:
    """Cutting comes first, so that only the pixels that are kept get resized."""
    top, left, height, width = region
    if rules.antialiases:
        return lambda frame: rules.resize(transforms.crop(frame, top, left, height, width), crop)
    return lambda frame: transforms.resized_crop(frame, top, left, height, width, list(crop), antialias=False)
