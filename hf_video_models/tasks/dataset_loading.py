"""`load_video_dataset`: any supported layout as `datasets` objects."""

import os
from collections.abc import Mapping
from dataclasses import replace

from datasets import Dataset

from ..checkpoints.labels import Labels
from ..data.class_names import PROBLEM_TYPES
from ..data.columns import parse_columns
from ..data.data_source import Data, DataSource, with_frame_rate
from ..data.groups import with_name_groups
from ..data.leaks import separated
from ..data.rows import Splits
from ..data.splits import VALIDATION_FRACTION, with_validation
from ..files.jobs import one_job
from ..models.base.base_config import Settings, require_choice
from ..models.base.pretrained import VideoPreTrainedModel
from .known_tasks import DEFAULT_TASK, task_named, tasks_to_ask

DATA_OPTIONS = ("videos", "fps", "columns", "labels", "problem_type", "fold", "streaming", "group_by")


@one_job()
def load_video_dataset(
    source: Data,
    *,
    task: str | None = None,
    videos: str | os.PathLike | None = None,
    fps: float | None = None,
    columns: str | Mapping[str, str] | None = None,
    labels: Labels | None = None,
    problem_type: str | None = None,
    fold: int | None = None,
    group_by: str | None = None,
    streaming: bool | None = None,
    validation_fraction: float = VALIDATION_FRACTION,
    seed: int = 0,
) -> Splits:
    """Read labelled videos, in any layout that `hf-video train` takes, as a `DatasetDict` of splits.

    Videos stay undecoded, so torchcodec is not needed. Streamed data gives an `IterableDatasetDict`.

    Args:
        source: a folder, an annotation file, shards, a Hub id or a `datasets` object.
        task: a pipeline task's name; by default it follows from the files. A table with start and end times is taken
            for detection, unless it is named `metadata`.
        videos: the folder of the videos or features, if it is not that of the annotation file.
        fps: the frame rate of videos that are folders of frames, and of annotations that count frames.
        columns: the table's own names for roles, such as `"label=verb,start=t0"` or `{"label": "verb"}`.
        labels: the names of classes that the data gives as numbers: a file, a list, or one such as `"kinetics-400"`.
        problem_type: as in a transformers config. By default, labels with fractions are amounts to predict.
        fold: which of a published data set's numbered splits to take; by default the first.
        group_by: a regular expression. Videos in whose names it finds the same text stay on one side of a split.
        streaming: by default only shards are streamed.
        validation_fraction: about this share of the training videos becomes a validation split where there is none.
        seed: gives another validation split.

    Example:
        >>> data = load_video_dataset("my_videos")
        >>> list(data), data["train"].features["label"].names
        (['train', 'validation'], ['blue', 'red'])
    """
    options = {"videos": videos, "fps": fps, "columns": columns, "labels": labels, "problem_type": problem_type}
    data = _source(source, options | {"fold": fold, "streaming": streaming})
    recognised = (one for one in tasks_to_ask() if data.is_local and one.recognises(data))
    reader = next(recognised, DEFAULT_TASK) if task is None else task_named(task)
    splits = _checked(reader.read(data), data, group_by)
    if "validation" not in splits and isinstance(splits.get("train"), Dataset):
        splits.update(with_validation(splits["train"], validation_fraction, seed))
    return splits


def take_data_options(settings: Settings) -> Settings:
    """Those of `load_video_dataset`, taken out of a command's settings."""
    return {name: settings.pop(name) for name in DATA_OPTIONS if name in settings}


def given_splits(model: VideoPreTrainedModel, source: Data, options: Settings, *, to_train: bool) -> Splits:
    """The data's own splits, read for this model."""
    data = _source(source, {name: value for name, value in options.items() if name != "group_by"})
    return _checked(task_named(model.task).read_for(model, data, to_train=to_train), data, options.get("group_by"))


def _source(source: Data, options: Settings) -> DataSource:
    require_choice("problem_type", options.get("problem_type"), (None, *PROBLEM_TYPES))
    return replace(DataSource(source, **options), columns=parse_columns(options.get("columns")) or None)


def _checked(splits: Splits, data: DataSource, group_by: str | None) -> Splits:
    for name, split in splits.items():
        splits[name] = with_frame_rate(split, data.fps)
    if group_by is not None:
        splits = with_name_groups(splits, group_by, data.root if data.is_local else None)
    return separated(splits, data.is_published)
