"""Annotations as a detector's data set."""

from collections import defaultdict
from dataclasses import asdict

from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value, Video

from ..checkpoints.labels import Labels
from ..files.file_names import storable_path
from ..files.messages import logger
from ..models.base.feature_files import is_features
from ..video.video_collections import natural_key
from .annotations import Annotation
from .class_names import class_names, is_ambiguous
from .sources import Annotations
from .text_files import DataError

_REPEAT_SECONDS = 1e-3
_VIDEOS_NAMED = 20


class SegmentFaults:
    """Segments that were dropped or cut, counted by video."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))

    def cleaned[Label: (str, int)](
        self, video: str, actions: list[tuple[float, float, Label]], duration: float | None
    ) -> list[tuple[float, float, Label]]:
        kept: list[tuple[float, float, Label]] = []
        latest: dict[Label, tuple[float, float]] = {}
        limit = duration or float("inf")
        for start, end, label in sorted(actions):
            before = latest.get(label)
            if end <= start:
                self._counts["are empty and were dropped"][video] += 1
            elif start >= limit or end <= 0:
                self._counts["lie outside their video and were dropped"][video] += 1
            elif before and max(abs(start - before[0]), abs(end - before[1])) <= _REPEAT_SECONDS:
                self._counts["are repeats and were dropped"][video] += 1
            else:
                if start < 0 or end > limit + _REPEAT_SECONDS:
                    self._counts["reach outside their video and were cut"][video] += 1
                kept.append((max(start, 0.0), min(end, limit), label))
                latest[label] = start, end
        return kept

    def report(self) -> None:
        for fault, counts in self._counts.items():
            named = ", ".join(f"{video} ({count})" for video, count in list(counts.items())[:_VIDEOS_NAMED])
            more = f" and {len(counts) - _VIDEOS_NAMED} more videos" if len(counts) > _VIDEOS_NAMED else ""
            logger.warning(f"{sum(counts.values())} segments {fault}: {named}{more}.")


def action_datasets(found: Annotations, labels: Labels | None) -> DatasetDict:
    """Columns: `id`, `video` or `features`, `segments` in seconds, `labels`, `duration`, `fps`, `step_seconds`
    and, where there are any, the `ambiguous` spans."""
    videos: dict[tuple[str, str], list[Annotation]] = defaultdict(list)
    for row in found.rows:
        videos[str(row.split), str(row.video)].append(row)
    actions = {key: [action for row in rows for action in _actions(row)] for key, rows in videos.items()}
    ambiguous = {key: [action[:2] for action in own if is_ambiguous(action[2])] for key, own in actions.items()}
    actions = {key: [action for action in own if not is_ambiguous(action[2])] for key, own in actions.items()}
    classes = class_names((name for own in actions.values() for *_, name in own), labels, found.names_files)
    label = ClassLabel(names=sorted(set(classes.values()), key=natural_key))

    column = "features" if any(is_features(path) for _, path in videos) else "video"
    number = Value("float64")
    features = {"id": Value("string"), column: Video(decode=False) if column == "video" else Value("string")}
    features |= {"segments": List(List(number)), "labels": List(label)}
    features |= dict.fromkeys(("duration", "fps", "step_seconds"), number)
    if any(ambiguous.values()):
        features["ambiguous"] = List(List(number))
    if any(row.group for row in found.rows):
        features["group"] = Value("string")

    faults, splits = SegmentFaults(), defaultdict(list)
    for (split, path), (first, *rest) in videos.items():
        if other := next((row for row in rest if row.group and first.group and row.group != first.group), None):
            raise DataError(f"{other.location}: {first.name} is in the groups {first.group!r} and {other.group!r}.")
        named = [(start, end, classes[name]) for start, end, name in actions[split, path]]
        kept = faults.cleaned(first.name, named, first.facts.duration)
        record = {"id": first.name, column: storable_path(path), "group": first.group} | asdict(first.facts)
        record["ambiguous"] = ambiguous[split, path]
        record |= {"segments": [action[:2] for action in kept], "labels": [label.str2int(name) for *_, name in kept]}
        splits[split].append({name: record[name] for name in features})
    faults.report()
    if splits.keys() == {"validation", "test"} and not found.is_published:
        splits["train"] = splits.pop("validation")  # as THUMOS14 does, whose names TadTR and ActionFormer keep
    return DatasetDict({name: Dataset.from_list(rows, Features(features)) for name, rows in splits.items()})


def _actions(row: Annotation) -> list[tuple[float, float, str]]:
    """A row with only a video says that it has no actions."""
    if row.start is not None and row.end is not None and row.labels:
        return [(row.start, row.end, name) for name in row.labels]
    if row.start is not None or row.end is not None or row.labels:
        raise DataError(f"{row.location} needs a video, a start, an end and a label.")
    return []
