"""Annotations as a classifier's data set."""

from collections import defaultdict
from typing import NamedTuple

from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value, Video

from ..checkpoints.labels import Labels
from ..files.file_names import storable_path
from ..video.video_collections import natural_key
from .annotations import Annotation
from .class_names import MULTI_LABEL, are_targets, class_names
from .numbers import parse_number
from .sources import Annotations
from .text_files import DataError


class _Clip(NamedTuple):
    video: str
    start_seconds: float | None
    end_seconds: float | None
    group: str | None


def clip_datasets(found: Annotations, labels: Labels | None, problem_type: str | None) -> DatasetDict:
    """Columns: `video`, `label`, and where given `start_seconds`, `end_seconds` and `group`.

    Rows that give one clip several labels are joined.
    """
    splits: dict[str, dict[_Clip, list[Annotation]]] = defaultdict(lambda: defaultdict(list))
    for row in found.rows:
        if row.labels is None:
            raise DataError(f"{row.location} has no label.")
        if (row.start or 0) < 0 or (row.end is not None and row.end <= (row.start or 0)):
            raise DataError(f"{row.location}: a clip from {row.start or 0} to {row.end} seconds is empty.")
        splits[str(row.split)][_Clip(storable_path(str(row.video)), row.start, row.end, row.group)].append(row)

    written = [name for row in found.rows for name in row.labels or ()]
    values: dict[str, list]
    if are_targets(written, problem_type):
        feature = Value("float64")
        values = {split: list(map(_target, clips.values())) for split, clips in splits.items()}
    else:
        classes = class_names(written, labels, found.names_files)
        feature = ClassLabel(names=sorted(set(classes.values()), key=natural_key))
        indices = {name: feature.str2int(own) for name, own in classes.items()}
        values = {
            split: [sorted({indices[name] for row in rows for name in row.labels or ()}) for rows in clips.values()]
            for split, clips in splits.items()
        }
        if problem_type == MULTI_LABEL or any(len(one) != 1 for own in values.values() for one in own):
            feature = List(feature)
        else:
            values = {split: [only for (only,) in own] for split, own in values.items()}

    features = {"video": Video(decode=False)}
    if any(row.start is not None or row.end is not None for row in found.rows):
        features |= {"start_seconds": Value("float64"), "end_seconds": Value("float64")}
    if any(row.group for row in found.rows):
        features["group"] = Value("string")

    def dataset(split: str) -> Dataset:
        columns = {name: [getattr(clip, name) for clip in splits[split]] for name in features}
        return Dataset.from_dict(columns | {"label": values[split]}, Features(features | {"label": feature}))

    return DatasetDict({split: dataset(split) for split in splits})


def _target(rows: list[Annotation]) -> float:
    numbers = {parse_number(text, row.location) for row in rows for text in row.labels or ()}
    if len(numbers) != 1:
        raise DataError(f"{rows[-1].location}: a clip has one number to predict, but this one has {len(numbers)}.")
    return numbers.pop()
