"""Making a validation split. A video's side follows from its content, and from the videos that it belongs with."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from datasets import Dataset, Value

from ..files.fingerprints import DIGITS, fingerprint
from ..files.messages import logger
from ..models.base.training_record import TrainingRecord
from .groups import linked
from .row_work import for_each_row
from .rows import label_column, row_classes, row_fingerprint, row_groups, rows_of
from .scenes import LIKENESSES, scene_numbers, thumbnails
from .time_splits import split_in_time

VALIDATION_FRACTION = 0.15

_ANY_LABEL = -1  # stands for every row, so that the cap on a label's share also holds for all of them


@dataclass(frozen=True)
class _Item:
    video: str
    groups: list[tuple[str, str]]
    classes: list[int]


def with_validation(
    dataset: Dataset, fraction: float, seed: int = 0, trained_on: TrainingRecord | None = None
) -> dict[str, Dataset]:
    """The `train` split and, if the data allows one, `validation`, which has no video that a model was `trained_on`."""
    if not 0 <= fraction < 1:
        raise ValueError(f"validation_fraction must be at least 0 and below 1, got {fraction}.")
    if not fraction or not len(dataset):
        return {"train": dataset}
    items = for_each_row(
        lambda row: _Item(row_fingerprint(row), row_groups(row), row_classes(row)),
        dataset,
        "Fingerprints",
    )
    names, has_lists = label_column(dataset)
    chooser = _Chooser(items, fraction, seed, trained_on or TrainingRecord(), bool(names) and not has_lists)
    keys: list[list[Hashable]] = [[item.video, *item.groups] for item in items]
    is_held_out = chooser.held_out(linked(keys))
    if not is_held_out.any():
        return _in_time(dataset, items, fraction)

    videos = {item.video: number for number, item in enumerate(items)}
    pictures = for_each_row(thumbnails, dataset.select(list(videos.values())), "Scenes")
    kinds = linked([[frozenset(own)] if (own := items[number].classes) else [] for number in videos.values()])
    for likeness in LIKENESSES:
        scenes = dict(zip(videos, scene_numbers(torch.stack(pictures), torch.tensor(kinds), likeness), strict=True))
        by_scene = chooser.held_out(linked([[*own, scenes[item.video]] for own, item in zip(keys, items, strict=True)]))
        if chooser.is_about_as_useful(by_scene, is_held_out):
            is_held_out = by_scene
            break
    else:
        logger.warning("Most videos show the same scene, so the validation score holds only for that scene.")
    return {
        "train": dataset.select(np.flatnonzero(~is_held_out)),
        "validation": dataset.select(np.flatnonzero(is_held_out)),
    }


@dataclass
class _Chooser:
    items: list[_Item]
    fraction: float
    seed: int
    trained_on: TrainingRecord
    is_single_label: bool

    def held_out(self, groups: np.ndarray) -> np.ndarray:
        """The groups whose draw is below the fraction, up to twice that share, as long as each label keeps most.

        A label that this leaves without a validation video gets its group with the lowest draw.
        """
        members = defaultdict(list)
        for group, item in zip(groups.tolist(), self.items, strict=True):
            members[group].append(item)
        unseen = [group for group, own in members.items() if not any(item.video in self.trained_on for item in own)]
        draws = {group: self._draw(members[group]) for group in unseen}
        totals, taken, chosen = self._counts(self.items), Counter[int](), []
        for group in sorted(draws, key=draws.__getitem__):
            counts = self._counts(members[group])
            is_needed = not taken or (self.is_single_label and any(not taken[label] for label in counts))
            fits = all(taken[label] + counts[label] <= (1 + self.fraction) / 2 * totals[label] for label in counts)
            has_room = taken[_ANY_LABEL] + counts[_ANY_LABEL] <= 2 * self.fraction * len(self.items)
            if fits and (is_needed or (has_room and draws[group] < self.fraction)):
                taken += counts
                chosen.append(group)
        return np.isin(groups, chosen)

    def _draw(self, members: list[_Item]) -> float:
        """From a group's name where it has one, so that it stays as the group grows."""
        named = [name for item in members for _, name in item.groups]
        return int(fingerprint(self.seed, min(named or [item.video for item in members])), 16) / 16**DIGITS

    @staticmethod
    def _counts(items: Iterable[_Item]) -> Counter[int]:
        return Counter(label for item in items for label in (_ANY_LABEL, *item.classes))

    def is_about_as_useful(self, is_held_out: np.ndarray, other: np.ndarray) -> bool:
        own, others = (self._counts(self.items[row] for row in np.flatnonzero(side)) for side in (is_held_out, other))
        has_most_labels = not self.is_single_label or len(own) - 1 > (len(others) - 1) / 2
        return has_most_labels and own[_ANY_LABEL] >= min(others[_ANY_LABEL], self.fraction * len(self.items)) / 3


def _in_time(dataset: Dataset, items: Sequence[_Item], fraction: float) -> dict[str, Dataset]:
    if not {"boxes", "segments", "start_seconds"} & set(dataset.column_names):
        return {"train": dataset}
    by_video = defaultdict(list)
    for item, row in zip(items, rows_of(dataset), strict=True):
        by_video[item.video].append(row)
    parts = [split_in_time(rows, fraction) for rows in by_video.values()]
    sides = {name: [row for part in parts for row in part[side]] for side, name in enumerate(("train", "validation"))}
    if not sides["validation"]:
        return {"train": dataset}
    features = dataset.features.copy()
    if "segments" in features:
        features.update(start_seconds=Value("float64"), end_seconds=Value("float64"))
    return {
        name: Dataset.from_dict({column: [row.get(column) for row in rows] for column in features}, features)
        for name, rows in sides.items()
    }
