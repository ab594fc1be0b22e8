"""From data set rows to a model's batch."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import default_collate

from ..data.annotations import CLASSIFICATION, DETECTION, TRACKING
from ..data.rows import address_of, video_name
from ..models.base.view_batches import stack_views
from ..models.cswintt.video_processing_cswintt import CSWinTTVideoProcessor
from ..models.self_detr.video_processing_self_detr import SelfDetrVideoProcessor
from ..pipelines.video_classification import clip_part
from ..video.reader import opened
from .augmentation import augmented_clip, mixed_batch
from .detection_windows import draw_window
from .recipes import Recipe, recipe_for
from .triplets import draw_triplet

Rows = list[dict[str, Any]]


class VideoCollator:
    """Makes batches for any of our models. A plain `Trainer` needs `remove_unused_columns=False`.

    Rows are those of `load_video_dataset`. A row with a `seed` is drawn and augmented with it.

    Args:
        training: whether rows without a seed get a random one. By default a classifier's clips are the processor's
            plain ones, and a tracker's or detector's samples are random.
        num_labels: needed for lists of labels, and for mixup and cutmix.
        label_indices: for each of the data's labels, the model's index.
    """

    def __init__(
        self,
        processor: Any,
        *,
        training: bool | None = None,
        recipe: Recipe | str = "default",
        num_labels: int | None = None,
        label_indices: Sequence[int] | None = None,
    ) -> None:
        self.processor = processor
        self.task = {CSWinTTVideoProcessor: TRACKING, SelfDetrVideoProcessor: DETECTION}.get(
            processor.library_class(), CLASSIFICATION
        )
        self.training = self.task != CLASSIFICATION if training is None else training
        self.recipe = recipe_for(self.task, recipe)
        self.num_labels = num_labels
        self.label_indices = label_indices

    def __call__(self, rows: Rows) -> dict[str, Any]:
        needed = {CLASSIFICATION: {"video", "features"}, TRACKING: {"boxes"}, DETECTION: {"segments"}}[self.task]
        if not needed & rows[0].keys():
            raise ValueError(
                f"The rows have {sorted(rows[0])}, but no {' or '.join(sorted(needed, reverse=True))}. "
                "With a plain Trainer, pass TrainingArguments(remove_unused_columns=False)."
            )
        seeds = [self._seed(row) for row in rows]
        # torchvision draws from torch's generator, which dropout must find as it left it.
        with torch.random.fork_rng(devices=[]):
            return {CLASSIFICATION: self._clips, TRACKING: self._triplets, DETECTION: self._windows}[self.task](
                rows, seeds
            )

    def _seed(self, row: dict[str, Any]) -> int | None:
        if "seed" in row:
            return int(row["seed"])
        if self.training:
            return int(torch.randint(2**62, ()))
        return None if self.task == CLASSIFICATION else zlib.crc32(video_name(row).encode())

    def _clips(self, rows: Rows, seeds: list[int | None]) -> dict[str, Any]:
        name = "features" if "features" in rows[0] else "pixel_values"
        batch = stack_views([self._views(row, seed) for row, seed in zip(rows, seeds, strict=True)], name)
        if name == "pixel_values":
            batch[name] = batch[name].squeeze(1)
        key = next((key for key in ("label", "labels") if key in rows[0]), None)
        if key is None:
            return batch
        labels = torch.stack([self._label(row[key]) for row in rows])
        if labels.ndim == 1 and labels.is_floating_point():  # amounts to predict, which mix as flags do
            labels = labels[:, None]
        if name == "pixel_values" and seeds[0] is not None and (self.recipe.mixup or self.recipe.cutmix):
            rows_of_flags = (
                labels if labels.ndim == 2 else torch.stack([self._flags([label]) for label in labels.tolist()])
            )
            batch[name], labels = mixed_batch(batch[name], rows_of_flags, self.recipe)
        return batch | {"labels": labels}

    def _views(self, row: dict[str, Any], seed: int | None) -> torch.Tensor:
        """With a seed, one random clip. Without, the processor's views."""
        if "features" in row:  # of a frozen backbone
            cached = torch.as_tensor(row["features"])
            return cached if seed is None else cached[None, seed % len(cached)]
        if seed is None:
            pixel_values = self.processor([row["video"]], **clip_part(row))["pixel_values"]
            return pixel_values.reshape(-1, *pixel_values.shape[-4:])
        torch.default_generator.manual_seed(seed)
        settings = self.processor.settings(**clip_part(row))
        with opened(row["video"], settings.source_fps) as reader:
            return augmented_clip(reader, settings, self.recipe, np.random.default_rng(seed))[None]

    def _index(self, label: Any) -> int:
        if isinstance(label, str) or label < 0:
            raise ValueError(f"A label is a class index, got {label!r}. load_video_dataset numbers named labels.")
        return int(label) if self.label_indices is None else self.label_indices[int(label)]

    def _label(self, label: Any) -> torch.Tensor:
        """A class index, a list of class indices, or floats that the model takes as they are."""
        if np.size(label) and np.asarray(label).dtype.kind == "f":
            return torch.as_tensor(label, dtype=torch.float32)
        return (
            self._flags([self._index(item) for item in label]) if np.ndim(label) else torch.tensor(self._index(label))
        )

    def _flags(self, indices: list[int]) -> torch.Tensor:
        if self.num_labels is None:
            raise ValueError("Lists of labels, mixup and cutmix need VideoCollator(processor, num_labels=...).")
        return torch.zeros(self.num_labels).index_fill_(0, torch.tensor(indices, dtype=torch.long), 1)

    def _triplets(self, rows: Rows, seeds: list[int | None]) -> dict[str, Any]:
        samples = []
        for row, seed in zip(rows, seeds, strict=True):
            others = [
                other for other in rows if (video_name(other), address_of(other)) != (video_name(row), address_of(row))
            ]
            samples.append(draw_triplet(row, others, self.processor, self.recipe, np.random.default_rng(seed)))
        return default_collate(samples)

    def _windows(self, rows: Rows, seeds: list[int | None]) -> dict[str, Any]:
        settings, windows, labels = self.processor.settings(), [], []
        for row, seed in zip(rows, seeds, strict=True):
            window, segments, kept = draw_window(row, settings, self.recipe, np.random.default_rng(seed))
            classes = [self._index(row["labels"][index]) for index in kept]
            windows.append(window)
            labels.append(torch.tensor(np.column_stack([classes, segments]), dtype=torch.float32))
        # One tensor, because DataParallel would cut each window's own tensors apart.
        return {"features": torch.stack(windows), "labels": pad_sequence(labels, batch_first=True, padding_value=-100)}
