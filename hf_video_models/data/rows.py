"""What a data set's rows say, whatever kind of data set holds them."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import torch
from datasets import ClassLabel, Dataset, DatasetDict, IterableDataset, IterableDatasetDict, List, Video

from ..files.file_names import DistinctNames
from ..files.fingerprints import bytes_fingerprint
from ..models.base.feature_files import as_features, source_video
from ..models.base.results import Row
from ..models.base.training_record import Span
from ..video.reader import named_source
from ..video.video_fingerprint import video_fingerprint

type VideoDataset = Dataset | IterableDataset | torch.utils.data.Dataset | Sequence[Mapping[str, object]]
type Splits = DatasetDict | IterableDatasetDict

GROUP_COLUMNS = ("group", "name_group")


def label_column(dataset: VideoDataset) -> tuple[list[str] | None, bool]:
    """The data set's label names, where it knows them, and whether a row has a list of labels."""
    feature = _label_feature(dataset)
    inner = getattr(feature, "feature", feature)
    return inner.names if isinstance(inner, ClassLabel) else None, isinstance(feature, List)


def has_targets(dataset: VideoDataset) -> bool:
    """Whether each row's label is an amount to predict."""
    feature = _label_feature(dataset)
    return not isinstance(feature, List) and getattr(feature, "dtype", "").startswith("float")


def _label_feature(dataset: VideoDataset) -> object:
    features = getattr(dataset, "features", None) or {}
    return features.get("label", features.get("labels"))


def size_of(dataset: VideoDataset) -> int | None:
    """None for a stream."""
    return len(dataset) if isinstance(dataset, Sized) else None


def label_of(row: Row) -> Any:
    return row.get("label", row.get("labels"))


def labels_in(dataset: VideoDataset) -> list:
    """Each row's label, without reading its video where that can be helped."""
    column = next((name for name in ("label", "labels") if name in (getattr(dataset, "features", None) or ())), None)
    return list(
        map(
            label_of,
            dataset.select_columns(column) if column and hasattr(dataset, "select_columns") else rows_of(dataset),
        )
    )


def undecoded(dataset: VideoDataset) -> VideoDataset:
    """`datasets` would decode a `Video` column with torchcodec; our reader takes the file."""
    if isinstance(dataset, Dataset | IterableDataset) and getattr(
        (dataset.features or {}).get("video"), "decode", False
    ):
        return dataset.cast_column("video", Video(decode=False))
    return dataset


def rows_of(dataset: VideoDataset) -> Iterator[Row]:
    """A PyTorch data set need not raise `IndexError` past its end, so plain iteration might never stop."""
    dataset = undecoded(dataset)
    return iter(dataset) if hasattr(dataset, "__iter__") else (dataset[index] for index in range(size_of(dataset) or 0))


def source_of(row: Row) -> Any:
    """The row's video or, without one, its features."""
    return row["features"] if row.get("video") is None else row["video"]


def address_of(row: Row) -> str | None:
    source = source_of(row)
    address = source.get("path") if isinstance(source, Mapping) else source
    return os.fspath(address) if isinstance(address, str | os.PathLike) else None


def video_name(row: Row) -> str:
    name = row.get("name") or row.get("id") or address_of(row)
    return "<video in memory>" if name is None else named_source(str(name))[0]


def with_distinct_names(rows: Iterable[Row]) -> Iterator[Row]:
    """Each row gets a `name` that no other video has, and no other target of a tracker."""
    names = DistinctNames()
    for number, row in enumerate(rows):
        video = number if "boxes" in row else address_of(row) or row_fingerprint(row)
        yield {**row, "name": names.of(video_name(row), video)}


def row_fingerprint(row: Row) -> str:
    """Of the row's video, also where the row has the features that we made of it."""
    source = source_of(row)
    if row.get("video") is not None:
        return video_fingerprint(source)
    if isinstance(source, str | os.PathLike):
        return source_video(source) or video_fingerprint(source)
    return bytes_fingerprint(as_features(source).values.float().numpy().tobytes())


def row_span(row: Row) -> Span:
    """The part of its video that a row is about: seconds or, for a tracker, frames."""
    if "boxes" in row:
        first = row.get("first_frame") or 0
        return first, first + len(row["boxes"])
    return float(row.get("start_seconds") or 0), float(row.get("end_seconds") or math.inf)


def row_groups(row: Row) -> list[tuple[str, str]]:
    return [(column, str(row[column])) for column in GROUP_COLUMNS if row.get(column) is not None]


def row_classes(row: Row) -> list[int]:
    """With repeats, for a detector's row. Amounts to predict and a tracker's rows have none."""
    labels = np.atleast_1d([] if label_of(row) is None else label_of(row))
    return labels.tolist() if labels.dtype.kind in "iu" else []
