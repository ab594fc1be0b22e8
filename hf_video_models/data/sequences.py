"""Tracking sequences from OTB, LaSOT, GOT-10k and MOT folders, or a video beside its boxes or its CVAT export."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import Dataset, DatasetDict, Video

from ..files.file_names import readable_name, storable_path
from ..video.picture_frames import numbered_pictures
from ..video.video_collections import VIDEO_SUFFIXES, visible_entries
from .object_tracks import track_format, track_rows
from .rows import Row
from .text_files import DataError, lines_of_numbers, read_text, split_named

_TRUTH_FILE = re.compile(r"groundtruth(?:_rect)?(\.\d+)?\.txt", re.IGNORECASE)
_TRACKS_FILE = re.compile(r"(.*[\W_])?gt\.(txt|csv)|.*\.xml", re.IGNORECASE)
_DEEPEST_SEQUENCE = 4
# OTB sequences with more pictures than boxes: the picture that the first box belongs to.
_OTB_FIRST_FRAMES = {"david": 299, "diving": 0, "football1": 0, "freeman3": 0, "freeman4": 0}
_OTB_SKIPPED_ROWS = {"tiger1": 5}
# Files with one value for each frame, and the value that means absent.
_ABSENCE_FILES = {"full_occlusion.txt": 1, "out_of_view.txt": 1, "absence.label": 1, "cover.label": 0}


def truth_files(folder: Path, depth: int = _DEEPEST_SEQUENCE) -> Iterator[Path]:
    entries = visible_entries(folder)
    found = [path for path in entries if _TRUTH_FILE.fullmatch(path.name) or _has_tracks(path)]
    yield from found
    for path in entries if depth and not found else ():
        if path.is_dir():
            yield from truth_files(path, depth - 1)


def _has_tracks(path: Path) -> bool:
    """MOT's folders also hold detections and results in the same format, which are no truth."""
    return bool(_TRACKS_FILE.fullmatch(path.name) and path.is_file() and track_format(path))


def load_sequences(source: Path) -> DatasetDict:
    """Columns: `name`, `video`, `first_frame`, and `boxes` (x, y, w, h) from there on, NaN if absent."""
    root = source if source.is_dir() else source.parent
    files = [source] if source.is_file() and source.suffix.lower() not in VIDEO_SUFFIXES else list(truth_files(root))
    lasot_tests = set(read_text(root / "testing_set.txt").split()) if (root / "testing_set.txt").is_file() else set()
    splits = defaultdict(list)
    for path in files:
        if track_format(path):
            rows = list(track_rows(path.absolute()))
        else:  # OTB's Human4 has an empty file
            rows = [_sequence(path.absolute(), boxes)] if len(boxes := read_boxes(path)) else []
        for row in rows:
            named = next(filter(None, map(split_named, path.relative_to(root).parts[:-2])), "train")
            splits["test" if path.parent.name in lasot_tests else named].append(row)
    if not splits:
        raise DataError(f"Found no boxes, as in a groundtruth.txt, MOT's gt.txt or CVAT's XML, in {source}.")
    counts = Counter(row["name"] for rows in splits.values() for row in rows)
    for row in (row for rows in splits.values() for row in rows):
        folder = row.pop("folder")
        if counts[row["name"]] > 1:
            row["name"] = readable_name((folder.relative_to(root.absolute()).parent / row["name"]).as_posix())
    return DatasetDict(
        {name: Dataset.from_list(rows).cast_column("video", Video(decode=False)) for name, rows in splits.items()}
    )


def read_boxes(path: Path) -> np.ndarray:
    boxes: list[list[float]] = []
    for number, found in lines_of_numbers(read_text(path)):
        values = found or []
        if len(values) == 8:  # the corners of a rotated box
            xs, ys = values[0::2], values[1::2]
            values = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
        if len(values) != 4:
            raise DataError(f"{path}, line {number}: expected the four numbers x, y, w, h.")
        boxes.append(values if np.isfinite(values).all() and min(values[2:]) > 0 else [np.nan] * 4)
    return np.array(boxes).reshape(-1, 4)


def _sequence(truth: Path, boxes: np.ndarray) -> dict:
    folder = truth.parent
    for name, absent in _ABSENCE_FILES.items():
        if (folder / name).is_file() and len(boxes) > 1:
            flags = re.findall(r"[0-9]", read_text(folder / name))
            if len(flags) != len(boxes):
                raise DataError(f"{folder / name} has {len(flags)} values, but {truth.name} has {len(boxes)} boxes.")
            boxes[np.array(flags) == str(absent)] = np.nan

    videos = [path for path in visible_entries(folder) if path.suffix.lower() in VIDEO_SUFFIXES]
    plain = [path for path in videos if path.stem.lower() in ("video", folder.name.lower())]
    if len(plain or videos) > 1:
        raise DataError(
            f"{folder} holds several videos. Keep one there, or name the right one video{videos[0].suffix}."
        )
    video = next(iter(plain or videos), None) or next(
        (folder / name for name in ("img", "color") if (folder / name).is_dir()), folder
    )
    first_frame, is_part, key = 0, False, folder.name.lower()
    if video.name == "img" and "rect" in truth.name:
        is_part = key in _OTB_FIRST_FRAMES and len(numbered_pictures(video)) > len(boxes)
        skipped = _OTB_SKIPPED_ROWS.get(key, 0)
        first_frame, boxes = _OTB_FIRST_FRAMES[key] if is_part else skipped, boxes[skipped:]
    match = _TRUTH_FILE.fullmatch(truth.name)
    name = folder.name + ((match and match[1]) or "")
    return {
        "name": readable_name(name),
        "folder": folder,
        "video": storable_path(video),
        "first_frame": first_frame,
        "is_part": is_part,
        "boxes": boxes.tolist(),
    }


def checked_boxes(row: Row, num_frames: int) -> np.ndarray:
    """The row's boxes, once they are known to fit its video."""
    boxes, available = np.array(row["boxes"], dtype=float).reshape(-1, 4), num_frames - row.get("first_frame", 0)
    name = row.get("name", "A sequence")
    if len(boxes) > available or (len(boxes) < available and not row.get("is_part")):
        raise DataError(
            f"{name} has {available} frames but {len(boxes)} boxes. Write 0,0,0,0 for a frame without the target."
        )
    if not (boxes[:, 2:] > 0).all(axis=1).any():
        raise DataError(f"{name} has no frame in which the target is visible.")
    return boxes
