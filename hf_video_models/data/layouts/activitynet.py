"""ActivityNet-style JSON, in the forms of TadTR, ActionFormer and OpenTAD."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...video.video_collections import visible_entries
from ..annotations import Annotation, Layout, ReadOptions, VideoFacts
from ..numbers import parse_seconds
from ..tables import AnnotationFile
from ..text_files import DataError, parse_json, read_text, required_split, split_in_name


def _recognises(file: AnnotationFile, options: ReadOptions) -> bool:
    return isinstance(file.json, dict) and "database" in _lowered(file.json, str(file.path))


def _lowered(record: object, location: str) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise DataError(f"{location} should be a JSON object, not {str(record)[:40]!r}.")
    return {key.strip().lower(): value for key, value in record.items()}


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    database = _lowered(file.json, str(file.path))["database"]
    if not isinstance(database, dict):
        raise DataError(f'The "database" of {file.path} should be a JSON object, with an entry for each video.')
    feature_rates = _tadtr_feature_rates(file.path)
    for name, content in database.items():
        location = f"{file.path}, video {name}"
        record = _lowered(content, location)
        split = required_split(record["subset"], location) if record.get("subset") else split_in_name(file.path.stem)
        annotations = record.get("annotations", [] if split == "test" else None)
        if not isinstance(annotations, list):
            raise DataError(f'{location} has no "annotations" list. Write [] for a video without actions.')
        video, facts = options.finder.find(name), _facts(record, feature_rates.get(name), location)
        for annotation in (_lowered(item, f"An annotation of {location}") for item in annotations):
            segment, label = annotation.get("segment"), annotation.get("label", annotation.get("label_id"))
            if not isinstance(segment, list) or len(segment) != 2 or label in (None, ""):
                raise DataError(f'{location}: each annotation needs a "label" and a "segment" [start, end].')
            start, end = (parse_seconds(time, location) for time in segment)
            yield Annotation(location, name, video, [str(label).strip()], start, end, split, facts=facts)
        if not annotations:
            yield Annotation(location, name, video, None, split=split, facts=facts)


def _facts(record: dict[str, Any], feature_rate: float | None, location: str) -> VideoFacts:
    duration, fps, frames = (
        parse_seconds(record[key], f"{location}, {key}") if record.get(key) else None
        for key in ("duration", "fps", "frame")
    )
    return VideoFacts(
        duration, fps or (frames / duration if frames and duration else None), feature_rate and 1 / feature_rate
    )


def _tadtr_feature_rates(annotations: Path) -> dict[str, float]:
    """TadTR keeps each video's `feature_fps` in a second file."""
    for path in visible_entries(annotations.parent):
        if (
            path.suffix.lower() == ".json"
            and "info" in path.stem.lower()
            and '"feature_fps"' in (text := read_text(path))
        ):
            return {
                name: parse_seconds(_lowered(facts, f"{path}, {name}").get("feature_fps"), f"{path}, {name}")
                for name, facts in parse_json(text, path).items()
            }
    return {}


LAYOUT = Layout(_recognises, _read, lambda file, options: True)
