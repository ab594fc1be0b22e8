"""`load_video_dataset`: any supported layout as `datasets` objects."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from datasets import ClassLabel, Dataset, List, Value, Video

from ..checkpoints.convert import could_be_hub_id
from ..files.file_names import local_path
from ..models.base.base_config import require_choice
from ..video.reader import named_source
from .classification_data import load_clips
from .detection_data import annotation_files, load_actions
from .hub_data import find_shards, load_saved_or_hub, load_shards, standardised
from .text_files import DataError, split_named
from .tracking_data import load_sequences, truth_files

CLASSIFICATION, TRACKING, DETECTION = "video-classification", "object-tracking", "temporal-action-detection"


def load_video_dataset(
    source: Any,
    *,
    task: str | None = None,
    videos: str | os.PathLike | None = None,
    fps: float | None = None,
    streaming: bool | None = None,
    validation_fraction: float = 0.15,
    seed: int = 0,
) -> Any:
    """A `DatasetDict`, or an `IterableDatasetDict` when streaming. Videos stay undecoded, so torchcodec is not needed.

    Args:
        source: a folder, an annotation file, shards, a Hub id or a `datasets` object.
        task: a pipeline task's name; by default it follows from the files. A table with start and end times is taken
            for detection, unless it is named `metadata`.
        videos: the folder of the videos or features, if it is not that of the annotation file.
        fps: the frame rate of videos that are folders of frames. It is needed where annotations give times.
        streaming: by default only shards are streamed.
        validation_fraction: the share of training videos that becomes a validation split where there is none.
    """
    require_choice("task", task, (None, CLASSIFICATION, TRACKING, DETECTION))
    splits = _load(source, task, None if videos is None else Path(videos), streaming)
    for name, split in splits.items():
        splits[name] = _with_frame_rate(split, fps)
    if "validation" not in splits and hasattr(splits.get("train"), "__len__") and validation_fraction > 0:
        splits.update(_with_validation(splits["train"], validation_fraction, seed))
    return splits


def load_split(source: Any, split: str | None = None, **options: Any) -> tuple[str, Any]:
    """The split to score, with its name: by default test, else validation, else all the data."""
    wanted = split and (split_named(split) or split)
    if wanted != "validation":
        options["validation_fraction"] = 0
    splits = load_video_dataset(source, **options)
    name = wanted or next((name for name in ("test", "validation") if name in splits), next(iter(splits)))
    if name not in splits:
        raise ValueError(f"{source} has no split {split!r}, only {', '.join(splits)}.")
    return name, splits[name]


def _load(source: Any, task: str | None, videos: Path | None, streaming: bool | None) -> Any:
    if not isinstance(source, str | os.PathLike):
        return standardised(source)
    path = Path(source).expanduser()
    if task in (None, CLASSIFICATION):
        if (path / "dataset_dict.json").exists() or (path / "state.json").exists():
            return load_saved_or_hub(str(path), streaming=False)
        if shards := find_shards(str(path)):
            return load_shards(shards, streaming is not False)
        if not path.parent.exists() and could_be_hub_id(source):
            return load_saved_or_hub(str(source), bool(streaming))
    if not path.exists():
        raise FileNotFoundError(f"The data {source} does not exist.")
    task = task or _task_of(path)
    if task == TRACKING:
        return load_sequences(path)
    return load_actions(path, videos) if task == DETECTION else load_clips(path, videos)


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


def _task_of(path: Path) -> str:
    if path.name.lower().startswith("groundtruth") or (path.is_dir() and any(truth_files(path))):
        return TRACKING
    return DETECTION if any(file.stem.lower() != "metadata" for file in annotation_files(path)) else CLASSIFICATION


def _with_validation(train: Any, fraction: float, seed: int) -> dict[str, Any]:
    """Stratified by label. Clips of one video stay together, and each label keeps a video for training."""
    if not fraction < 1:
        raise ValueError(f"validation_fraction must be below 1, got {fraction}.")
    label_column = next((name for name in ("label", "labels") if name in train.column_names), None)
    labels = train[label_column][:] if label_column else [0] * len(train)
    shares_videos = "start_seconds" in train.column_names or "boxes" in train.column_names
    keys = [video["path"] for video in train["video"]] if shares_videos else [None] * len(train)
    rows_by_video = defaultdict(list)
    for index, key in enumerate(keys):
        rows_by_video[key or index].append(index)
    videos_by_label = defaultdict(list)
    for rows in rows_by_video.values():
        first = labels[rows[0]]
        videos_by_label[min(first, default=-1) if isinstance(first, list) else first].append(rows)

    random, is_held_out = np.random.default_rng(seed), np.zeros(len(train), dtype=bool)
    for groups in videos_by_label.values():
        for index in random.permutation(len(groups))[: min(max(round(fraction * len(groups)), 1), len(groups) - 1)]:
            is_held_out[groups[index]] = True
    if not is_held_out.any():
        return {}
    return {
        "train": train.select(np.flatnonzero(~is_held_out)),
        "validation": train.select(np.flatnonzero(is_held_out)),
    }


def label_column(dataset: Any) -> tuple[list[str] | None, bool]:
    """The data set's label names, where it knows them, and whether a row has a list of labels."""
    features = getattr(dataset, "features", None) or {}
    feature = features.get("label", features.get("labels"))
    inner = getattr(feature, "feature", feature)
    return inner.names if isinstance(inner, ClassLabel) else None, isinstance(feature, List)


def undecoded(dataset: Any) -> Any:
    """`datasets` would decode a `Video` column with torchcodec; our reader takes the file."""
    feature = (getattr(dataset, "features", None) or {}).get("video")
    return dataset.cast_column("video", Video(decode=False)) if getattr(feature, "decode", False) else dataset


def rows_of(dataset: Any) -> Iterator[Any]:
    """A PyTorch data set need not raise `IndexError` past its end, so plain iteration might never stop."""
    return iter(dataset) if hasattr(dataset, "__iter__") else (dataset[index] for index in range(len(dataset)))


def video_name(row: Any) -> str:
    video = row.get("video")
    name = row.get("name") or row.get("id") or (video.get("path") if isinstance(video, dict) else video)
    return named_source(name)[0] if isinstance(name, str | os.PathLike) else "<video in memory>"
