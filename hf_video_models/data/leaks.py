"""Keeping what a model learns from apart from what it is scored on."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache

from datasets import Dataset, DatasetDict

from ..files.file_names import local_path
from ..files.messages import logger
from ..models.base.training_record import Span, TrainingRecord
from ..video.picture_frames import numbered_pictures
from .readable import problem_of
from .rows import (
    GROUP_COLUMNS,
    Row,
    VideoDataset,
    address_of,
    row_fingerprint,
    row_groups,
    row_span,
    rows_of,
    source_of,
    video_name,
)
from .text_files import DataError
from .time_splits import row_part

_ORDER = ("train", "validation", "test")


def separated(splits: DatasetDict, is_published: bool) -> DatasetDict:
    """Refuses a video or a group that is in two splits. A published data set's copies leave its training split."""
    names = [name for name, split in splits.items() if isinstance(split, Dataset)]
    if len(names) < 2:
        return splits
    names.sort(key=lambda name: _ORDER.index(name) if name in _ORDER else len(_ORDER), reverse=True)
    # Copies have the same size, so few files have to be read.
    size_at = cache(_size_at)
    sizes = {name: [_size_of(row, size_at) for row in rows_of(splits[name])] for name in names}
    shared = {size for size, count in Counter(size for own in sizes.values() for size in set(own)).items() if count > 1}
    holders: dict[Hashable, tuple[str, str]] = {}
    for name in names:
        kept = []
        for number, (row, size) in enumerate(zip(rows_of(splits[name]), sizes[name], strict=True)):
            for column, group in row_groups(row):
                split, other = holders.setdefault((column, group), (name, video_name(row)))
                if split != name:
                    raise DataError(
                        f"The group {group!r} is in both {name} ({video_name(row)}) and {split} ({other}). Put it on "
                        f"one side, or {'pass --columns group=' if column == 'group' else 'leave out --group-by'}."
                    )
            split, other = (
                holders.setdefault(row_fingerprint(row), (name, video_name(row))) if size in shared else (name, "")
            )
            if split == name or problem_of(row)[0]:  # broken downloads are often the same few bytes
                kept.append(number)
            elif not is_published:
                raise in_both(video_name(row), name, other, split)
        if copies := len(splits[name]) - len(kept):
            logger.warning(f"{copies} videos are left out of the {name} split, because another has them too.")
            splits[name] = splits[name].select(kept)
    return splits


def _size_of(row: Row, size_at: Callable[[str], Hashable]) -> Hashable:
    source = source_of(row)
    return (
        len(source["bytes"]) if isinstance(source, Mapping) and source.get("bytes") else size_at(address_of(row) or "")
    )


def _size_at(address: str) -> Hashable:
    """A URL stands for its own size. A copy behind another one is found when the videos are read."""
    with suppress(OSError, ValueError):
        if (path := local_path(address)) is not None:
            pictures = numbered_pictures(path) if path.is_dir() else None
            return path.stat().st_size if pictures is None else (len(pictures), pictures[0].stat().st_size)
    return address


def in_both(name: str, split: str, other_name: str, other_split: str) -> DataError:
    copy = "" if name == other_name else f", as {other_name}"
    return DataError(
        f"{name} is in the {split} split and also in {other_split}{copy}, so a score would count what the model has "
        "seen. Keep each video on one side. Without given splits, one recording is split in time."
    )


def training_record(trained: Iterable[tuple[str, Span]], scored: Iterable[str]) -> TrainingRecord:
    """A video counts whole, unless it is the only one or other parts of it are `scored`."""
    spans = defaultdict(set)
    for video, span in trained:
        spans[video].add(span)
    split = spans.keys() if len(spans) == 1 else spans.keys() & set(scored)
    parts = {video: spans[video] for video in split if (0, math.inf) not in spans[video]}
    return TrainingRecord(set(spans.keys() - parts.keys()), parts)


class UnseenRows:
    """A data set's rows without those that a model was trained on, or that share a group with one."""

    def __init__(self, dataset: VideoDataset, trained_on: TrainingRecord) -> None:
        self._dataset, self._trained_on = dataset, trained_on
        self.left_out = 0

    def __iter__(self) -> Iterator[Row]:
        self.left_out, record, groups = 0, self._trained_on, set()
        if record and isinstance(self._dataset, Dataset) and set(GROUP_COLUMNS) & set(self._dataset.column_names):
            seen = (row for row in rows_of(self._dataset) if row_fingerprint(row) in record.videos)
            groups = {group for row in seen for group in row_groups(row)}
        for row in rows_of(self._dataset):
            video = row_fingerprint(row) if record else ""
            if groups.isdisjoint(row_groups(row)) and not record.covers(video, row_span(row)):
                yield row
                continue
            self.left_out += 1
            if video in record.parts and (rest := row_part(row, max(end for _, end in record.parts[video]), math.inf)):
                yield rest
