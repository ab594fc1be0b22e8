"""Labelled clips from label folders, metadata tables and `path label` lists."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets import ClassLabel, Dataset, DatasetDict, List, Video

from ..files.file_names import readable_name, storable_path
from ..pipelines.video_collections import VIDEO_SUFFIXES, natural_key, videos_in, visible_entries
from .text_files import DataError, Row, parse_json, read_table, read_text, simplified, split_named, unified_spellings
from .video_paths import VideoFinder

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".list", ".jsonl", ".ndjson")

_SEPARATORS = " \t,;|"
_FILE_LINE = re.compile(
    rf"[\"']?(.*(?:{'|'.join(map(re.escape, VIDEO_SUFFIXES))}))[\"']?(?:[{_SEPARATORS}]+(.*))?", re.IGNORECASE
)


@dataclass(slots=True)
class Clip:
    split: str
    video: str
    labels: list[str]
    start_seconds: float | None = None
    end_seconds: float | None = None


def load_clips(source: Path, videos: Path | None) -> DatasetDict:
    clips = list(_from_file(source, videos, "train") if source.is_file() else _from_folder(source, videos))
    if not clips:
        raise DataError(
            f"Found no labelled videos in {source}. Expected <label>/<video>, <split>/<label>/<video>, a metadata.csv "
            "with file_name and label, or train.txt with a path and a label on each line."
        )
    return _as_datasets(clips)


def _from_folder(folder: Path, videos: Path | None, split: str | None = None) -> Iterator[Clip]:
    entries = visible_entries(folder)
    tables = [path for path in entries if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES]
    by_split = [path for path in tables if _split_in_name(path)]
    general = [
        path
        for path in tables
        if simplified(path.stem) in ("metadata", "labels", "annotations") and read_table(path, ["video"])
    ]
    if by_split or general:
        _refuse_rivals(general or by_split)
        for path in general or by_split:
            yield from _from_file(path, videos, split or _split_in_name(path) or "train")
        return
    folders = [path for path in entries if path.is_dir()]
    if split is None and any(split_named(path.name) for path in folders):
        if others := [path.name for path in folders if not split_named(path.name) and any(videos_in(path))]:
            raise DataError(f"{folder} mixes split folders with other folders of videos ({', '.join(others[:5])}).")
        for path in folders:
            yield from _from_folder(path, videos, split_named(path.name)) if split_named(path.name) else ()
        return
    clips = [
        Clip(split or "train", str(video.absolute()), [readable_name(path.name)])
        for path in folders
        for video in videos_in(path)
        if video != path
    ]
    loose = [path.name for path in entries if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]
    if loose and clips:
        raise DataError(f"{folder / loose[0]} is in no label's folder. Move it into one, or out of the data.")
    yield from clips


def _split_in_name(path: Path) -> str | None:
    """As in train.csv, kinetics400_val_list_videos.txt and trainlist01.txt."""
    return next(filter(None, map(split_named, re.split(r"[^a-z]+|list", path.stem.lower()))), None)


def _refuse_rivals(tables: list[Path]) -> None:
    seen: dict[str | None, Path] = {}
    for path in tables:
        if (rival := seen.setdefault(_split_in_name(path), path)) != path:
            raise DataError(f"Both {rival} and {path.name} could be the list to use. Give one of them as the data.")


def _from_file(path: Path, videos: Path | None, split: str) -> Iterator[Clip]:
    finder = VideoFinder(videos or path.parent)
    split = _split_in_name(path) or split
    rows = read_table(path, ["video", "label"])
    if rows is None and "json" in path.suffix.lower():
        raise DataError(f'Each line of {path} should be a JSON object with "file_name" and "label".')
    for row in _list_rows(path, finder) if rows is None else rows:
        name = str(row["video"] or "")
        if not name:
            raise DataError(f"{row.place} names no video.")
        video = finder.find(name)
        if video is None and Path(name).suffix.lower() not in VIDEO_SUFFIXES:
            raise DataError(f"{row.place}: found no video {name!r} in {finder.root}.")
        start, end = row.seconds("start"), row.seconds("end")
        if (start or 0) < 0 or (end is not None and end <= (start or 0)):
            raise DataError(f"{row.place}: a clip from {start or 0} to {end} seconds is empty.")
        # A missing file stays in the data, and is listed with the other unreadable ones.
        yield Clip(row_split(row, split), video or str(finder.root / name), _labels(row), start, end)


def row_split(row: Row, default: str) -> str:
    if "split" not in row:
        return default
    if (split := split_named(row["split"])) is None:
        raise DataError(f"{row.place}: the split {row['split']!r} is not train, validation or test.")
    return split


def _labels(row: Row) -> list[str]:
    cell = row["label"]
    is_plural = simplified(row.header["label"]) in ("labels", "classes", "actions")
    if isinstance(cell, str) and re.fullmatch(r"\[\s*(\".*\"|[\d\s,]*)\s*\]", cell):
        cell = parse_json(cell, row.place)
    elif isinstance(cell, str) and re.fullmatch(r"\['.*'\]", cell):  # a list, as pandas writes it
        cell = re.split(r"',?\s+'", cell[2:-2])
    elif isinstance(cell, str) and is_plural:
        cell = re.split(r"[;|]" if re.search(r"[;|]", cell) else ",", cell)
    names = [str(item).strip() for item in (cell if isinstance(cell, list) else [cell]) if item is not None]
    names = [re.sub(r"^0*([0-9]+)(?:\.0+)?$", r"\1", name) for name in names if name]
    if not names and not isinstance(cell, list):
        raise DataError(f"{row.place} has no label.")
    return names


def _list_rows(path: Path, finder: VideoFinder) -> Iterator[Row]:
    """`path label...`, or `folder frame_count label...`. Paths and label names may hold spaces."""
    has_begun = False
    for number, text in enumerate(read_text(path).split("\n"), 1):
        line = text.strip().strip(_SEPARATORS).strip()
        if not line or line.startswith("#"):
            continue
        if match := _FILE_LINE.fullmatch(line):
            rest = (match[2] or "").strip().strip("\"'")
            labels: Any = re.findall(r"[0-9]+", rest) if re.fullmatch(rf"[0-9\"{_SEPARATORS}]+", rest) else rest
        elif match := _folder_line(line, finder):
            numbers = re.findall(r"[0-9]+", match[2])
            labels = numbers[1:] if len(numbers) > 1 and Path(finder.find(match[1]) or "").is_dir() else numbers
        elif has_begun or re.search(r"[/\\]\S.*\s[0-9]+$", line):
            raise DataError(
                f"{path}, line {number}: expected the path of a video that exists and its label, got {line[:80]!r}."
            )
        else:
            continue  # a title or a header
        has_begun = True
        row = Row(video=match[1].strip(), label=labels)
        row.place, row.header = f"{path}, line {number}", {"label": "label"}
        yield row


def _folder_line(line: str, finder: VideoFinder) -> re.Match[str] | None:
    """A name may itself end in numbers, so the shortest one that exists is taken."""
    start = 1
    while match := re.fullmatch(rf"[\"']?(.{{{start},}}?)[\"']?((?:[{_SEPARATORS}]+[0-9]+)+)", line):
        if finder.find(match[1].strip()):
            return match
        start = len(match[1].rstrip(_SEPARATORS)) + 2
    return None


def _as_datasets(clips: list[Clip]) -> DatasetDict:
    """Rows that give one clip several labels are joined."""
    spelling = unified_spellings(name for clip in clips for name in clip.labels)
    names = sorted(set(spelling.values()), key=natural_key)
    numbers = {name: index for index, name in enumerate(names)}
    splits: dict[str, dict[tuple[Any, ...], set[int]]] = defaultdict(lambda: defaultdict(set))
    for clip in clips:
        splits[clip.split][clip.video, clip.start_seconds, clip.end_seconds].update(
            numbers[spelling[name]] for name in clip.labels
        )
    is_multi_label = any(len(labels) != 1 for split in splits.values() for labels in split.values())
    has_times = any(clip.start_seconds is not None or clip.end_seconds is not None for clip in clips)

    def dataset(split: dict[tuple[Any, ...], set[int]]) -> Dataset:
        paths, starts, ends = map(list, zip(*split, strict=True))
        columns = {
            "video": list(map(storable_path, paths)),
            "label": [sorted(labels) if is_multi_label else min(labels) for labels in split.values()],
        }
        table = Dataset.from_dict(columns | ({"start_seconds": starts, "end_seconds": ends} if has_times else {}))
        label = ClassLabel(names=names)
        return table.cast_column("video", Video(decode=False)).cast_column(
            "label", List(label) if is_multi_label else label
        )

    return DatasetDict({name: dataset(split) for name, split in splits.items()})
