"""`load_video_dataset`: any supported layout as `datasets` objects."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict, Value

from ..checkpoints.convert import could_be_hub_id
from ..checkpoints.labels import Labels
from ..files.file_names import local_path
from ..files.jobs import one_job
from ..models.base.base_config import refuse_idle, require_choice
from ..models.base.feature_files import FEATURE_SUFFIXES
from ..models.base.training_record import TrainingRecord
from ..video.video_collections import VIDEO_SUFFIXES
from .action_rows import action_datasets
from .annotations import CLASSIFICATION, DETECTION, TRACKING, ReadOptions
from .class_names import REGRESSION
from .clip_rows import clip_datasets
from .columns import parse_columns
from .groups import with_name_groups
from .hub_data import find_shards, load_saved_or_hub, load_shards, standardised
from .leaks import separated
from .rows import row_fingerprint, rows_of
from .sequences import load_sequences, truth_files
from .sources import read_annotations
from .splits import VALIDATION_FRACTION, with_validation
from .text_files import DataError, split_named
from .video_paths import VideoFinder

# What `train_model` and the commands pass on.
DATA_OPTIONS = ("videos", "fps", "streaming", "columns", "labels", "group_by", "fold")

_PROBLEM_TYPES = (None, "single_label_classification", "multi_label_classification", REGRESSION)


@one_job()
def load_video_dataset(
    source: Any,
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
) -> Any:
    """A `DatasetDict`, or an `IterableDatasetDict` when streaming. Videos stay undecoded, so torchcodec is not needed.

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
    """
    require_choice("task", task, (None, CLASSIFICATION, TRACKING, DETECTION))
    require_choice("problem_type", problem_type, _PROBLEM_TYPES)
    roles, root, is_published = parse_columns(columns), None, False
    options = {"videos": videos, "fold": fold, "columns": columns, "labels": labels, "problem_type": problem_type}
    given = [name for name, value in options.items() if value is not None]
    if (tables := _from_datasets(source, task, streaming)) is not None:
        refuse_idle(given, ("videos", "fold"), "data that holds its own videos")
        splits = standardised(tables, roles, labels, problem_type)
    elif not (path := Path(source).expanduser()).exists():
        raise FileNotFoundError(f"The data {source} does not exist.")
    else:
        root = (Path(videos).expanduser() if videos else path if path.is_dir() else path.parent).absolute()
        if task == TRACKING or (task is None and _holds_sequences(path)):
            refuse_idle(given, options, "a tracker's data")
            splits = load_sequences(path)
        else:
            suffixes = VIDEO_SUFFIXES if task == CLASSIFICATION else VIDEO_SUFFIXES | {*FEATURE_SUFFIXES, ""}
            reading = ReadOptions(VideoFinder(root, suffixes), task, roles, fps, fold, has_given_root=bool(videos))
            splits, is_published = _from_annotations(path, reading, labels, problem_type)
    for name, split in splits.items():
        splits[name] = _with_frame_rate(split, fps)
    if group_by is not None:
        splits = with_name_groups(splits, group_by, root)
    splits = separated(splits, is_published)
    if "validation" not in splits and isinstance(splits.get("train"), Dataset):
        splits.update(with_validation(splits["train"], validation_fraction, seed))
    return splits


def load_split(source: Any, split: str | None, trained_on: TrainingRecord | None, **options: Any) -> tuple[str, Any]:
    """The split to score, with its name: by default test, else validation, else all the data.

    Where the data has no validation split, a model that was trained on it has one: the videos that it has not seen.
    `trained_on` is None for a model that was fine-tuned and does not know on what.
    """
    splits = load_video_dataset(source, validation_fraction=0, **options)
    wanted = split and (split_named(split) or split)
    if wanted == "validation" and wanted not in splits and isinstance(train := splits.get("train"), Dataset):
        if trained_on is None:
            raise DataError(
                "This model was trained before model folders recorded their videos, so its validation videos are not "
                "known. Its card has their scores. Score it on new videos, or train it again."
            )
        if trained_on and any(row_fingerprint(row) in trained_on for row in rows_of(train)):
            return wanted, train
        splits.update(with_validation(train, VALIDATION_FRACTION))
    name = wanted or next((name for name in ("test", "validation") if name in splits), next(iter(splits)))
    if name not in splits:
        raise ValueError(f"{source} has no split {split!r}, only {', '.join(splits)}.")
    return name, splits[name]


def hub_id(source: object) -> str | None:
    is_id = isinstance(source, str) and could_be_hub_id(source) and not Path(source).parent.exists()
    return str(source) if is_id else None


def _from_datasets(source: Any, task: str | None, streaming: bool | None) -> Any:
    """What the `datasets` library reads, or None."""
    if not isinstance(source, str | os.PathLike):
        return source
    path = Path(source).expanduser()
    if task not in (None, CLASSIFICATION):
        return None
    if (path / "dataset_dict.json").exists() or (path / "state.json").exists():
        return load_saved_or_hub(str(path), streaming=False)
    if shards := find_shards(str(path)):
        return load_shards(shards, streaming is not False)
    return load_saved_or_hub(str(source), bool(streaming)) if hub_id(source) else None


def _holds_sequences(path: Path) -> bool:
    return path.name.lower().startswith("groundtruth") or (path.is_dir() and any(truth_files(path)))


def _from_annotations(
    path: Path, options: ReadOptions, labels: Labels | None, problem_type: str | None
) -> tuple[DatasetDict, bool]:
    found = read_annotations(path, options)
    if options.task == DETECTION and not found.rows:
        raise DataError(
            f"Found no annotations in {path}: ActivityNet-style JSON, or a table with video, start, end and label."
        )
    if not found.rows:
        raise DataError(
            f"Found no labelled videos in {path}. Expected <label>/<video>, <split>/<label>/<video>, a metadata.csv "
            "with file_name and label, or train.txt with a path and a label on each line."
        )
    if found.has_actions or options.task == DETECTION:
        return action_datasets(found, labels), found.is_published
    return clip_datasets(found, labels, problem_type), found.is_published


def _with_frame_rate(split: Any, fps: float | None) -> Any:
    """A folder of frames has no clock of its own, so times in it mean nothing without a rate."""
    columns = split.column_names or []
    has_times = bool({"start_seconds", "end_seconds", "segments"} & set(columns))
    if not isinstance(split, Dataset) or "video" not in columns or not (fps or has_times):
        return split
    paths = [video["path"] and local_path(video["path"]) for video in split["video"][:]]
    folders = {path for path in set(paths) if path and path.is_dir()}
    stated = split["fps"][:] if "fps" in columns else [None] * len(split)
    rates = [fps or rate if path in folders else rate for path, rate in zip(paths, stated, strict=True)]
    if lacking := [path for path, rate in zip(paths, rates, strict=True) if path in folders and not rate]:
        raise DataError(
            f"The annotations give times, but {lacking[0]} is a folder of frames, which states no frame rate. "
            "Give it with --fps (fps= in Python)."
        )
    if not folders:
        return split
    return (split.remove_columns("fps") if "fps" in columns else split).add_column(
        "fps", rates, feature=Value("float64")
    )
