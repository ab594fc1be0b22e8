"""The record that says all that differs between tasks. Training, evaluation, export and the app only ask it."""

import os
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import nn

from ..data.data_source import DataSource
from ..data.rows import Splits, VideoDataset, size_of, video_name
from ..jobs.journal import Work
from ..metrics.task_scores import Evaluation, Units
from ..models.base.base_config import Settings
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Record, Row, Scores
from ..recipes.recipe import Recipe, recipe_named

Batch = dict[str, torch.Tensor]
# From a model's logits and a batch's labels.
Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

TASKS: dict[str, Task] = {}


@dataclass(frozen=True)
class Batching[TaskRecipe: Recipe]:
    """What turns rows into a batch. `label_indices` has, for each of the data's labels, the model's index."""

    processor: VideoProcessor
    recipe: TaskRecipe
    num_labels: int | None = None
    label_indices: Sequence[int] | None = None
    # Whether pixels may stay uint8 until `Task.on_device`.
    sends_grey_levels: bool = False

    def index(self, label: int) -> int:
        if isinstance(label, str) or label < 0:
            raise ValueError(f"A label is a class index, got {label!r}. load_video_dataset numbers named labels.")
        return int(label) if self.label_indices is None else self.label_indices[int(label)]


class Fitted(NamedTuple):
    """What is trained: the model or an adapter around it, and the processor and the recipe as they suit the data."""

    learner: nn.Module
    processor: VideoProcessor
    recipe: Recipe


class Task[TaskRecipe: Recipe]:
    """Defining a subclass adds the task. Methods that raise `NotImplementedError` are required."""

    # A model's and a processor's `task` name it.
    name: ClassVar[str]
    # What `--task` takes beside the name.
    short_name: ClassVar[str | None] = None
    recipes: Mapping[str, TaskRecipe]
    # A row has at least one of these.
    columns: ClassVar[tuple[str, ...]] = ("video",)
    # The score that `merit` takes, unless it is overridden.
    main_score: ClassVar[str]
    score_options: ClassVar[tuple[str, ...]] = ()
    exported_outputs: ClassVar[tuple[str, ...]] = ("logits",)
    app_tabs: ClassVar[tuple[str, ...]] = ()
    # Whether a plain `Trainer` gets random samples even if it does not ask for them.
    always_draws: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        TASKS[cls.name] = cls()

    # Data

    def recognises(self, source: DataSource) -> bool:
        """Whether local files are this task's, where the caller names no task."""
        return False

    def read(self, source: DataSource) -> Splits:
        raise NotImplementedError

    def read_for(self, model: VideoPreTrainedModel, source: DataSource, *, to_train: bool) -> Splits:
        """Like `read`, where the model can settle what the files leave open."""
        return self.read(source)

    # Training

    def initial_model(self, name: str | os.PathLike, settings: Settings) -> tuple[VideoPreTrainedModel, VideoProcessor]:
        """A new model for this task, around a model of another one."""
        raise ValueError(f"{name} is not a model for {self.name.replace('-', ' ')}, and cannot be made one.")

    def choose_recipe(
        self, model: VideoPreTrainedModel, dataset: VideoDataset | None, name: str, given: Settings
    ) -> tuple[TaskRecipe, str]:
        """The named recipe or, for `"default"`, the one that suits these, and a sentence on any choice that was made.

        The user's `given` settings are applied to it afterwards.
        """
        return recipe_named(self.recipes, name), ""

    def is_quick(self, model: VideoPreTrainedModel, recipe: TaskRecipe) -> bool:
        """Whether a second run costs little, because the first one leaves its features in the cache."""
        return False

    def fit(
        self,
        model: VideoPreTrainedModel,
        processor: VideoProcessor,
        dataset: VideoDataset | None,
        recipe: TaskRecipe,
        cache_dir: Path,
    ) -> Fitted:
        """Suit the model to the training data, if there is any, and freeze what should not learn."""
        return Fitted(model, processor, recipe)

    def prepare(
        self,
        model: VideoPreTrainedModel,
        dataset: VideoDataset,
        batching: Batching[TaskRecipe],
        cache_dir: Path,
        *,
        training: bool,
    ) -> VideoDataset:
        """The data set with whatever can be computed once, before training."""
        return dataset

    def warm_start(
        self, model: VideoPreTrainedModel, dataset: VideoDataset, batching: Batching[TaskRecipe], cache_dir: Path
    ) -> list[float]:
        """Fit what needs no steps, before the first one. Returns the losses on the way there."""
        return []

    def epoch(self, dataset: VideoDataset, batching: Batching[TaskRecipe]) -> tuple[np.ndarray, int]:
        """The row numbers to draw from, which may repeat, and how many draws make an epoch."""
        count = size_of(dataset) or 0
        return np.arange(count), count

    def collate(self, rows: Sequence[Row], seeds: Sequence[int | None], batching: Batching[TaskRecipe]) -> Batch:
        """The model's inputs and `labels`. A row with a seed is drawn and augmented with it."""
        raise NotImplementedError

    def loss(self, model: VideoPreTrainedModel, dataset: VideoDataset, batching: Batching[TaskRecipe]) -> Loss | None:
        """In place of the model's own."""
        return None

    def on_device(self, batch: Batch, batching: Batching[TaskRecipe]) -> Batch:
        """Finishes a batch once it has reached the device."""
        return batch

    def conclude(
        self, evaluate: Callable[[], Evaluation], batching: Batching[TaskRecipe], is_held_out: bool
    ) -> Settings:
        """After the last step: settings for the processor, chosen on the validation data or else the training data."""
        return {}

    # Evaluation

    def for_evaluation(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, given: Collection[str]
    ) -> VideoProcessor:
        """The processor that `hf-video evaluate` uses. `given` names the settings that the user chose."""
        return processor

    def predict(self, model: VideoPreTrainedModel, batching: Batching[TaskRecipe]) -> Work:
        """What makes a record, with the row's name as its `video`, of each row."""
        raise NotImplementedError

    def score(self, model: VideoPreTrainedModel, records: list[Record], units: Units, **settings: Any) -> Scores:
        raise NotImplementedError

    def headline(self, scores: Scores) -> str:
        """The name of the score that the progress line and the curves show."""
        return getattr(self, "main_score", None) or next(iter(scores))

    def merit(self, scores: Scores) -> float:
        """What picks the best epoch. Higher is better."""
        return scores[self.main_score]

    # Export

    def example_inputs(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, batch: int, random: torch.Generator
    ) -> Batch:
        """Random inputs of the exported shapes."""
        settings = processor.settings()
        return {"pixel_values": torch.randn(batch, settings.num_frames, 3, *settings.crop, generator=random)}


def generator_for(row: Row, seed: int | None) -> np.random.Generator:
    """For a task whose samples are always drawn. Without a seed, a row gives the same sample each time."""
    return np.random.default_rng(zlib.crc32(video_name(row).encode()) if seed is None else seed)
