"""Labelled clips from what `datasets` loads: Hub data sets, saved data sets, and WebDataset or Parquet shards."""

import glob
import os
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from datasets import (
    ClassLabel,
    Dataset,
    DatasetDict,
    IterableDatasetDict,
    List,
    Value,
    Video,
    load_dataset,
    load_from_disk,
)

from ..checkpoints.labels import Labels
from ..models.base.feature_files import FEATURE_SUFFIXES
from ..video.video_collections import VIDEO_SUFFIXES, natural_key, videos_in
from .class_names import REGRESSION, are_targets, class_names
from .columns import table_columns, unit_seconds
from .data_source import DataSource, hub_id
from .numbers import parse_number
from .rows import Splits
from .tables import Line, Table
from .text_files import DataError, required_split, split_in_name, split_named

_BUILDERS = {".tar": "webdataset", ".parquet": "parquet"}
_OUR_NAMES = {"start": "start_seconds", "end": "end_seconds"}
_ROWS_SEEN = 20


def find_shards(source: str) -> list[Path]:
    """For a shard, a folder of shards (or of split folders of them), or a pattern."""
    folder = Path(source) if Path(source).is_dir() else None
    patterns = [f"{glob.escape(source)}/*", f"{glob.escape(source)}/*/*"] if folder else [glob.escape(source), source]
    paths = {Path(name) for pattern in patterns for name in glob.glob(pattern)}  # noqa: PTH207
    shards = sorted(path for path in paths if path.suffix in _BUILDERS)
    # An archive beside the videos themselves is a backup, or what they were unpacked from.
    return [] if shards and folder and any(videos_in(folder, {*VIDEO_SUFFIXES, *FEATURE_SUFFIXES})) else shards


def is_datasets_folder(path: Path) -> bool:
    """Or a shard."""
    return _is_saved(path) or bool(find_shards(str(path)))


def _is_saved(path: Path) -> bool:
    return (path / "dataset_dict.json").exists() or (path / "state.json").exists()


def from_datasets(source: DataSource) -> Splits | Dataset | None:
    """What the `datasets` library reads, or None for other data."""
    if not isinstance(source.data, str | os.PathLike):
        return source.data
    path = Path(source.data).expanduser()
    if _is_saved(path):
        return load_from_disk(str(path))
    if shards := find_shards(str(path)):
        return _load_shards(shards, source.streaming is not False)
    return load_dataset(source.data, streaming=bool(source.streaming)) if hub_id(source.data) else None


def _load_shards(shards: list[Path], streaming: bool) -> Splits:
    files = defaultdict(list)
    for path in shards:
        split = split_in_name(path.stem) or split_named(path.parent.name) or "train"
        files[split].append(glob.escape(str(path.absolute())))
    return load_dataset(_BUILDERS[shards[0].suffix], data_files=dict(files), streaming=streaming)


def standardised(
    tables: Splits | Dataset, columns: Mapping[str, str], labels: Labels | None, problem_type: str | None
) -> Splits:
    """With our columns, whatever they were called: an undecoded `video`, and a `label` of classes or amounts."""
    tables = tables if isinstance(tables, dict) else {"train": tables}
    splits = {split_named(name) or name: _with_our_columns(table, columns) for name, table in tables.items()}
    if len(splits) == 1 and "split" in (only := next(iter(splits.values()))).features:
        names = {required_split(row["split"], "The data set") for row in only.select_columns("split")}
        splits = {name: only.filter(partial(_is_in, name), input_columns="split") for name in sorted(names)}
    feature = next(iter(splits.values())).features["label"]
    if not isinstance(getattr(feature, "feature", feature), ClassLabel):
        splits = _with_typed_labels(splits, isinstance(feature, List), labels, problem_type)
    elif labels is not None or problem_type == REGRESSION:
        raise DataError("This data set names its own classes, so it takes neither --labels nor regression.")
    return (DatasetDict if all(hasattr(split, "__len__") for split in splits.values()) else IterableDatasetDict)(splits)


def _with_our_columns(split: Dataset, given: Mapping[str, str]) -> Dataset:
    features = split.features or split._resolve_features().features
    videos = [name for name, feature in features.items() if isinstance(feature, Video) or f".{name}" in VIDEO_SUFFIXES]
    for name in videos:
        split = split.cast_column(name, Video(decode=False))
    if isinstance(features.get("json"), dict):  # a WebDataset often keeps its annotations in a file beside the video
        flat = split.features.copy()
        flat.update({name: feature for name, feature in features["json"].items() if name not in flat})
        split = split.map(partial(_fields, list(flat.keys() - features.keys())), input_columns="json", features=flat)
    header = list(split.features or features)
    defaults = {"video": videos[0]} if videos else {}
    if "label" not in header and (files := [name for name in ("cls", "txt") if name in header]):
        defaults["label"] = files[0]
    plain = [name for name in header if isinstance((split.features or features)[name], Value) and name[:2] != "__"]
    sample: dict[str, list] = next(iter(split.select_columns(plain).iter(_ROWS_SEEN)), {}) if plain else {}
    rows = [dict(zip(sample, values, strict=True)) for values in zip(*sample.values(), strict=True)]
    lines = [Line("", ["" if row.get(name) is None else str(row[name])[:100] for name in header]) for row in rows]
    roles = table_columns(Table("the data set", header, lines), defaults | dict(given))
    names = {header[index]: _OUR_NAMES.get(role, role) for role, index in roles.items()}
    if "duration" in roles or any(unit_seconds(header[roles[role]]) != 1 for role in roles.keys() & _OUR_NAMES):
        raise DataError("A data set of `datasets` gives its times as a start and an end in seconds.")
    split = split.select_columns(list(names)).rename_columns({old: new for old, new in names.items() if old != new})
    return split.cast_column("video", Video(decode=False))


# A streamed data set keeps the functions that it maps, and spawned loader workers can be sent only top-level ones.
def _fields(names: list[str], record: dict) -> dict:
    return {name: record[name] for name in names}


def _is_in(split: str, name: str) -> bool:
    return split_named(name) == split


def _names_in(cell: object) -> list[str]:
    if cell is None:
        raise DataError("A row of the data set has no label.")
    return [str(name).strip() for name in (cell if isinstance(cell, list) else [cell])]


def _encoded(values: dict[str, float], cell: object) -> dict:
    numbers = [values[name] for name in _names_in(cell)]
    return {"label": numbers if isinstance(cell, list) else numbers[0]}


def _with_typed_labels(splits: dict, has_lists: bool, labels: Labels | None, problem_type: str | None) -> dict:
    written = [
        name for split in splits.values() for row in split.select_columns("label") for name in _names_in(row["label"])
    ]
    if are_targets(written, problem_type):
        if has_lists:
            raise DataError("A clip has one number to predict, but the labels of this data set are lists of numbers.")
        feature, values = Value("float64"), {text: parse_number(text, "A label") for text in set(written)}
    else:
        classes = class_names(written, labels)
        feature = ClassLabel(names=sorted(set(classes.values()), key=natural_key))
        values = {text: feature.str2int(name) for text, name in classes.items()}

    def relabelled(split: Dataset) -> Dataset:
        features = split.features.copy()
        features["label"] = List(feature) if has_lists else feature
        return split.map(partial(_encoded, values), input_columns="label", features=features)

    return {name: relabelled(split) for name, split in splits.items()}
