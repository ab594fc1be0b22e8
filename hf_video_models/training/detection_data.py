"""Timed actions from ActivityNet-style JSON or a spreadsheet, with their videos or features."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value, Video

from ..files.file_names import storable_path
from ..files.messages import logger
from ..models.base.feature_files import FEATURE_SUFFIXES, is_features
from ..pipelines.video_collections import VIDEO_SUFFIXES, natural_key, visible_entries
from .classification_data import TABLE_SUFFIXES, row_split
from .text_files import (
    DataError,
    parse_json,
    parse_seconds,
    read_table,
    read_text,
    simplified,
    split_named,
    unified_spellings,
)
from .video_paths import VideoFinder

_REQUIRED = ("video", "start", "end", "label")
_REPEAT_SECONDS = 1e-3
_VIDEOS_NAMED = 20

Action = tuple[float, float, str]


@dataclass
class Annotated:
    name: str
    split: str
    actions: list[Action] = field(default_factory=list)
    facts: dict[str, float | None] = field(default_factory=dict)


class SegmentFaults:
    """Segments that were dropped or cut, counted by video."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))

    def cleaned(self, video: str, actions: list[Any], duration: float | None) -> list[Any]:
        kept: list[Any] = []
        latest: dict[Any, tuple[float, float]] = {}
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


def annotation_files(source: Path) -> list[Path]:
    """A file, or those at the top of a folder, that hold timed actions."""

    def holds_actions(path: Path) -> bool:
        if path.suffix.lower() == ".json":
            return path == source or '"database"' in read_text(path).lower()
        return path.suffix.lower() in TABLE_SUFFIXES and read_table(path, _REQUIRED) is not None

    return [
        path
        for path in ([source] if source.is_file() else visible_entries(source))
        if path.is_file() and holds_actions(path)
    ]


def load_actions(source: Path, videos: Path | None) -> DatasetDict:
    """Columns: `id`, `video` or `features`, `segments` in seconds, `labels`, `duration`, `fps`, `step_seconds`."""
    files = annotation_files(source)
    if not files:
        raise DataError(
            f"Found no annotations in {source}: ActivityNet-style JSON, or a table with video, start, end and label."
        )
    if len({split_named(path.stem) for path in files}) < len(files):
        raise DataError(f"Both {files[0]} and {files[1].name} could be the annotations. Give one of them as the data.")
    finder = VideoFinder(videos or files[0].parent, VIDEO_SUFFIXES | {*FEATURE_SUFFIXES, ""})
    entries: dict[tuple[str, str], Annotated] = {}
    for path in files:
        for entry in _from_json(path) if path.suffix.lower() == ".json" else _from_table(path):
            # Two spellings of one file's name are one video.
            first = entries.setdefault((entry.split, finder.find(entry.name) or str(finder.root / entry.name)), entry)
            first.actions += entry.actions if first is not entry else []
    if not entries:
        raise DataError(f"{files[0]} lists no video.")

    spelling = unified_spellings(label for entry in entries.values() for *_, label in entry.actions)
    label = ClassLabel(names=sorted(set(spelling.values()), key=natural_key))
    column = "features" if any(is_features(path) for _, path in entries) else "video"
    faults, splits = SegmentFaults(), defaultdict(list)
    for (split, path_name), entry in entries.items():
        named = [(start, end, spelling[name]) for start, end, name in entry.actions]
        actions = faults.cleaned(entry.name, named, entry.facts.get("duration"))
        row = {"id": entry.name, column: storable_path(path_name), "segments": [action[:2] for action in actions]}
        row["labels"] = [label.str2int(action[2]) for action in actions]
        splits[split].append(row | {name: entry.facts.get(name) for name in ("duration", "fps", "step_seconds")})
    faults.report()
    number = Value("float64")
    features = {"id": Value("string"), column: Video(decode=False) if column == "video" else Value("string")}
    features |= {
        "segments": List(List(number)),
        "labels": List(label),
        "duration": number,
        "fps": number,
        "step_seconds": number,
    }
    return DatasetDict(
        {name: Dataset.from_list(rows, Features(features)) for name, rows in _with_a_train_split(splits).items()}
    )


def _with_a_train_split(splits: dict[str, Any]) -> dict[str, Any]:
    """THUMOS14 trains on what it calls validation, and TadTR and ActionFormer keep that name."""
    if splits.keys() == {"validation", "test"}:
        return {"train": splits["validation"], "test": splits["test"]}
    return splits


def _from_table(path: Path) -> Iterator[Annotated]:
    """A row with only a video says that it has no actions."""
    for row in read_table(path, _REQUIRED) or []:
        start, end, label = row.seconds("start"), row.seconds("end"), str("" if row["label"] is None else row["label"])
        entry = Annotated(str(row["video"] or ""), row_split(row, split_named(path.stem) or "train"))
        if start is not None and end is not None and label and entry.name:
            entry.actions = [] if simplified(label) == "ambiguous" else [(start, end, label)]
        elif start is not None or end is not None or label or not entry.name:
            raise DataError(f"{row.place} needs a video, a start, an end and a label.")
        yield entry


def _lowered(record: Any, place: str) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise DataError(f"{place} should be a JSON object, not {str(record)[:40]!r}.")
    return {key.strip().lower(): value for key, value in record.items()}


def _from_json(path: Path) -> Iterator[Annotated]:
    database = _lowered(parse_json(read_text(path), path), str(path)).get("database")
    if not isinstance(database, dict):
        raise DataError(f'{path} has no "database" object, as ActivityNet-style annotations do.')
    feature_rates = _tadtr_feature_rates(path)
    for name, content in database.items():
        place = f"{path}, video {name}"
        record = _lowered(content, place)
        subset = str(record.get("subset") or split_named(path.stem) or "train")
        if (split := split_named(subset)) is None:
            raise DataError(f"{place}: the subset {subset!r} is not training, validation or test.")
        entry = Annotated(name, split)
        annotations = record.get("annotations", [] if entry.split == "test" else None)
        if not isinstance(annotations, list):
            raise DataError(f'{place} has no "annotations" list. Write [] for a video without actions.')
        for annotation in (_lowered(item, f"An annotation of {place}") for item in annotations):
            segment, label = annotation.get("segment"), annotation.get("label", annotation.get("label_id"))
            if not isinstance(segment, list) or len(segment) != 2 or label in (None, ""):
                raise DataError(f'{place}: each annotation needs a "label" and a "segment" [start, end].')
            if simplified(label) != "ambiguous":
                entry.actions.append(
                    (parse_seconds(segment[0], place), parse_seconds(segment[1], place), str(label).strip())
                )
        duration, fps, frames = (
            parse_seconds(record[key], f"{place}, {key}") if record.get(key) else None
            for key in ("duration", "fps", "frame")
        )
        rate = feature_rates.get(name)
        entry.facts = {
            "duration": duration,
            "fps": fps or (frames / duration if frames and duration else None),
            "step_seconds": rate and 1 / rate,
        }
        yield entry


def _tadtr_feature_rates(annotations: Path) -> dict[str, float]:
    """TadTR keeps each video's `feature_fps` in a second file."""
    for path in visible_entries(annotations.parent):
        if (
            path.suffix.lower() == ".json"
            and "info" in path.stem.lower()
            and '"feature_fps"' in (text := read_text(path))
        ):
            videos = parse_json(text, path)
            return {
                name: parse_seconds(_lowered(facts, f"{path}, {name}").get("feature_fps"), f"{path}, {name}")
                for name, facts in videos.items()
            }
    return {}
