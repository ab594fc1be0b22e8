"""Labelled clips from what `datasets` loads: Hub data sets, saved data sets, and WebDataset or Parquet shards."""

import glob
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from datasets import ClassLabel, DatasetDict, IterableDatasetDict, List, Video, load_dataset, load_from_disk

from ..pipelines.video_collections import VIDEO_SUFFIXES, natural_key
from .text_files import COLUMNS, DataError, simplified, split_named

_BUILDERS = {".tar": "webdataset", ".parquet": "parquet"}
_LABEL_COLUMNS = (*COLUMNS["label"], "cls", "txt")


def find_shards(source: str) -> list[Path]:
    """For a shard, a folder of shards (or of split folders of them), or a pattern."""
    patterns = (
        [f"{glob.escape(source)}/*", f"{glob.escape(source)}/*/*"]
        if Path(source).is_dir()
        else [glob.escape(source), source]
    )
    paths = {Path(name) for pattern in patterns for name in glob.glob(pattern)}  # noqa: PTH207
    return sorted(path for path in paths if path.suffix in _BUILDERS)


def load_shards(shards: list[Path], streaming: bool) -> Any:
    files = defaultdict(list)
    for path in shards:
        words = [*re.split(r"[^a-z]+", path.stem.lower()), path.parent.name]
        files[next(filter(None, map(split_named, words)), "train")].append(glob.escape(str(path.absolute())))
    return standardised(load_dataset(_BUILDERS[shards[0].suffix], data_files=dict(files), streaming=streaming))


def load_saved_or_hub(source: str, streaming: bool) -> Any:
    return standardised(load_from_disk(source) if Path(source).is_dir() else load_dataset(source, streaming=streaming))


def standardised(splits: Any) -> Any:
    """With an undecoded `video` column and a `label` column of `ClassLabel`, whatever they were called."""
    splits = splits if isinstance(splits, dict) else {"train": splits}
    splits = {split_named(name) or name: _with_our_columns(split) for name, split in splits.items()}
    feature = next(iter(splits.values())).features["label"]
    if not isinstance(getattr(feature, "feature", feature), ClassLabel):
        splits = _with_class_labels(splits, isinstance(feature, List))
    return (DatasetDict if all(hasattr(split, "__len__") for split in splits.values()) else IterableDatasetDict)(splits)


def _with_our_columns(split: Any) -> Any:
    features = split.features or split._resolve_features().features
    videos = [name for name, feature in features.items() if isinstance(feature, Video)]
    videos = videos or [
        name for name in features if simplified(name) in COLUMNS["video"] or f".{name}" in VIDEO_SUFFIXES
    ]
    labels = [name for word in _LABEL_COLUMNS for name in features if simplified(name) == word]
    if not videos or not (labels or "label" in _json_fields(features)):
        raise DataError(f"Expected a column of videos and one of labels, but the data set has {', '.join(features)}.")
    split = split.cast_column(videos[0], Video(decode=False))
    if not labels:
        with_label = split.features.copy()
        with_label["label"], labels = _json_fields(features)["label"], ["label"]
        split = split.map(_label_of, input_columns="json", features=with_label)
    names = {videos[0]: "video", labels[0]: "label"}
    names |= {
        name: f"{ours}_seconds" for ours in ("start", "end") for name in features if simplified(name) in COLUMNS[ours]
    }
    return split.select_columns(list(names)).rename_columns({old: new for old, new in names.items() if old != new})


def _json_fields(features: Any) -> dict[str, Any]:
    """A WebDataset often keeps its label in a JSON file beside the video."""
    return features["json"] if isinstance(features.get("json"), dict) else {}


# A streamed data set keeps the functions that it maps, and spawned loader workers can be sent only top-level ones.
def _label_of(record: dict[str, Any]) -> dict[str, Any]:
    return {"label": record["label"]}


def _names_in(cell: Any) -> list[str]:
    return [str(name).strip() for name in (cell if isinstance(cell, list) else [cell])]


def _encoded(label: ClassLabel, cell: Any) -> dict[str, Any]:
    numbers = [label.str2int(name) for name in _names_in(cell)]
    return {"label": numbers if isinstance(cell, list) else numbers[0]}


def _with_class_labels(splits: dict[str, Any], is_multi_label: bool) -> dict[str, Any]:
    seen = {
        name for split in splits.values() for row in split.select_columns("label") for name in _names_in(row["label"])
    }
    label = ClassLabel(names=sorted(seen, key=natural_key))

    def relabelled(split: Any) -> Any:
        features = split.features.copy()
        features["label"] = List(label) if is_multi_label else label
        return split.map(partial(_encoded, label), input_columns="label", features=features)

    return {name: relabelled(split) for name, split in splits.items()}
