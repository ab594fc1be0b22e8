"""A classifier's batches, and the features that a frozen backbone makes of its clips."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ..data.row_work import shared_among_processes
from ..data.rows import VideoDataset, row_fingerprint
from ..encoders.feature_store import cache_file
from ..files.outputs import staged_file
from ..jobs.video_scores import clip_part
from ..models.base.base_processor import VideoProcessor
from ..models.base.clip_encoder import ClipEncoder
from ..models.base.results import Row
from ..video.reader import opened
from .augmentation import augmented_clip
from .classifier_recipes import ClassifierRecipe


def row_views(
    row: Row, seed: int | None, processor: VideoProcessor, recipe: ClassifierRecipe, normalised: bool = True
) -> torch.Tensor:
    """With a seed, one random clip. Without, the processor's views. A row that has features gives those instead."""
    if "features" in row:
        cached = torch.as_tensor(row["features"])
        return cached if seed is None else cached[None, seed % len(cached)]
    if seed is None:
        pixel_values = processor([row["video"]], **clip_part(row))["pixel_values"]
        return pixel_values.reshape(-1, *pixel_values.shape[-4:])
    settings = processor.settings(**clip_part(row))
    # torchvision draws from torch's generator, which dropout must find as it left it.
    with torch.random.fork_rng(devices=[]), opened(row["video"], settings.source_fps) as reader:
        torch.default_generator.manual_seed(seed)
        return augmented_clip(reader, settings, recipe, np.random.default_rng(seed), normalised)[None]


def label_tensor(label: object, index_of: Callable[[int], int], num_labels: int | None) -> torch.Tensor:
    """From a class index, a list of class indices, or floats that the model takes as they are."""
    values = np.asarray(label)
    if values.size and values.dtype.kind == "f":
        return torch.tensor(values, dtype=torch.float32).reshape(-1)
    return (
        flags(list(map(index_of, values.tolist())), num_labels)
        if values.ndim
        else torch.tensor(index_of(values.item()))
    )


def flags(indices: Sequence[int], num_labels: int | None) -> torch.Tensor:
    if num_labels is None:
        raise ValueError("Lists of labels, mixup and cutmix need VideoCollator(processor, num_labels=...).")
    return torch.zeros(num_labels).index_fill_(0, torch.tensor(indices, dtype=torch.long), 1)


class CachedClips(torch.utils.data.Dataset):
    """A data set whose rows also hold `features`: of the processor's views or, to train on, of several clips.

    Those are the plain clips that cover the video, and augmented ones.
    """

    def __init__(
        self,
        dataset: VideoDataset,
        encoder: ClipEncoder,
        processor: VideoProcessor,
        recipe: ClassifierRecipe,
        cache_dir: Path,
        *,
        training: bool,
    ) -> None:
        self._dataset, self.features = dataset, getattr(dataset, "features", None)
        if training:
            processor = processor.replace(protocol="spread", num_clips=None, num_crops=None)
        identity = encoder.fingerprint, recipe.own_settings() if training else None

        def cache(row: Row) -> Path:
            path = cache_file(cache_dir, identity, row_fingerprint(row), clip_part(row))
            if not path.exists():
                seeds = [
                    int(path.stem[:12], 16) + number for number in range(1, recipe.cached_clips if training else 1)
                ]
                clips = torch.cat([row_views(row, seed, processor, recipe) for seed in (None, *seeds)])
                with staged_file(path) as staged:
                    save_file({"features": encoder(clips).float().cpu()}, staged)
            return path

        self._paths = shared_among_processes(cache, dataset, "Features")

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> Row:
        return {**self._dataset[index], **load_file(self._paths[index])}
