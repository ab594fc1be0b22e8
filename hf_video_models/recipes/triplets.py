"""A tracker's training samples: two templates and a jittered search crop."""

import math

import numpy as np
import torch
from torchvision.transforms.v2 import functional as transforms

from ..data.sequences import checked_boxes
from ..models.base.clip_processor import normalise
from ..models.base.results import Row
from ..models.cswintt.target_crops import Crop
from ..models.cswintt.video_processing_cswintt import CSWinTTVideoProcessor
from ..video.reader import VideoReader, opened
from .tracker_recipes import TrackerRecipe

ROLES = ("template", "online_template", "search")

_TEMPLATE_GAP = 100
_ONLINE_REACH = 200
_BRIGHTNESS = (0.8, 1.2)
_REDRAWS = 20
# In the stages that learn confidence: how many search crops lack the target.
_ABSENT_SHARES = {"confidence": 0.5, "joint": 0.25}


def triplet_frames(visible: np.ndarray, random: np.random.Generator) -> tuple[int, int, int]:
    """The first template lies well away from the search frame, and the online one between them, as in tracking."""
    search = int(random.choice(visible))
    distances = np.abs(visible - search)
    template = int(random.choice(visible[distances >= min(_TEMPLATE_GAP, distances.max() / 2)]))
    is_between = (np.sign(visible - search) == np.sign(template - search)) & (
        distances <= min(_ONLINE_REACH, abs(template - search))
    )
    return template, int(random.choice(visible[is_between])) if is_between.any() else template, search


def draw_triplet(
    row: Row, others: list[Row], processor: CSWinTTVideoProcessor, recipe: TrackerRecipe, random: np.random.Generator
) -> dict[str, torch.Tensor]:
    """One sample of the model's inputs. A row may name its three frames as `triplet`."""
    is_negative = recipe.stage in _ABSENT_SHARES and random.random() < _ABSENT_SHARES[recipe.stage]
    with opened(row["video"]) as reader:
        boxes, first = checked_boxes(row, len(reader)), row.get("first_frame", 0)
        is_visible = (boxes[:, 2:] > 0).all(axis=1)
        indices = row.get("triplet") or triplet_frames(np.flatnonzero(is_visible), random)
        frames = list(reader.frames_at(np.add(indices, first)))
        templates = boxes[indices[0]], _drifted(boxes[indices[1]], recipe.online_jitter, random)
        crops = [Crop.around(box.tolist(), processor.template_factor) for box in templates]
        target = boxes[indices[2]]
        crops.append(_search_crop(target, frames[2], processor.search_factor, recipe, random))
        labels = list(crops[2].to_fractions(target))
        if is_negative:
            frames[2], crops[2] = _without_target(
                reader, np.flatnonzero(~is_visible) + first, others, frames[2], crops[2], random
            )

    is_grey, is_mirrored = random.random(2) < (recipe.greyscale, recipe.mirror)
    sample: dict[str, torch.Tensor] = {}
    for role, frame, crop in zip(ROLES, frames, crops, strict=True):
        pixels, mask = crop.cut(frame, processor.search_size if role == "search" else processor.template_size)
        if is_grey:
            pixels = transforms.rgb_to_grayscale(pixels, 3)
        pixels = (pixels * random.uniform(*_BRIGHTNESS)).clamp_(max=255)
        if is_mirrored != (random.random() < recipe.crop_mirror):
            pixels, mask = pixels.flip(-1), mask.flip(-1)
            labels[0] = 1 - labels[0] if role == "search" else labels[0]
        sample |= {role: normalise(pixels, processor), f"{role}_mask": mask}
    if recipe.stage in _ABSENT_SHARES:
        labels.append(0.0 if is_negative else 1.0)
    return sample | {"labels": torch.tensor(labels, dtype=torch.float32)}


def _drifted(box: np.ndarray, jitter: float, random: np.random.Generator) -> np.ndarray:
    """In tracking, the online template is cut around the tracker's own box, which is a little off."""
    if not jitter:
        return box
    size = box[2:] * np.exp(random.normal(0, jitter, 2))
    return np.concatenate([box[:2] + (box[2:] - size) / 2 + size * random.normal(0, jitter, 2), size])


def _search_crop(
    box: np.ndarray, frame: torch.Tensor, factor: float, recipe: TrackerRecipe, random: np.random.Generator
) -> Crop:
    """A crop that is nothing but padding is drawn again."""
    for _ in range(_REDRAWS):
        size = box[2:] * np.exp(recipe.scale_jitter * random.standard_normal(2))
        centre = box[:2] + box[2:] / 2 + recipe.centre_jitter * math.sqrt(size.prod()) * (random.random(2) - 0.5)
        crop = Crop.around([*(centre - size / 2), *size], factor)
        left, top = crop.corner
        if -crop.side < left < frame.shape[2] - 1 and -crop.side < top < frame.shape[1] - 1:
            return crop
    return Crop.around(box.tolist(), factor)


def _without_target(
    reader: VideoReader,
    absent: np.ndarray,
    others: list[Row],
    frame: torch.Tensor,
    crop: Crop,
    random: np.random.Generator,
) -> tuple[torch.Tensor, Crop]:
    """A frame in which the target is absent, else one of another video, else a place well beside the target."""
    if len(absent):
        frame = reader.frames_at([random.choice(absent)])[0]
    elif others:
        with opened(others[random.integers(len(others))]["video"]) as other:
            frame = other.frames_at([int(random.integers(len(other)))])[0]
    else:
        return frame, Crop(
            crop.centre_x + math.copysign(crop.side, frame.shape[2] / 2 - crop.centre_x), crop.centre_y, crop.side
        )
    height, width = frame.shape[1:]
    return frame, Crop(width / 2, height / 2, crop.side)
