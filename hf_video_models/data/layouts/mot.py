"""MOTChallenge's ground truth: `frame, id, x, y, w, h` and then a flag, a class and the visible share."""

import math
from collections import defaultdict
from pathlib import Path

from ..text_files import DataError, lines_of_numbers, read_text

# By object: its box in each frame in which it is visible, counted from 0.
Tracks = dict[str, dict[int, list[float]]]

_COLUMN_COUNTS = (6, 7, 9, 10)  # eight numbers are the corners of a rotated box


def is_mot(head: str) -> bool:
    """`head` is how a file begins."""
    _, values = next(lines_of_numbers(head), (0, None))
    return values is not None and len(values) in _COLUMN_COUNTS


def read_mot(path: Path) -> Tracks:
    tracks: Tracks = defaultdict(dict)
    for number, values in lines_of_numbers(read_text(path)):
        if values is None or len(values) < 6 or not all(map(math.isfinite, values)):
            raise DataError(f"{path}, line {number}: expected the numbers frame, id, x, y, w, h.")
        frame, object_id, *box = values[:6]
        if frame < 1 or object_id < 0 or not (frame.is_integer() and object_id.is_integer()):
            raise DataError(f"{path}, line {number}: in MOT's tracks, frames count from 1 and each object has an id.")
        is_ignored, is_hidden = values[6:7] == [0], len(values) == 9 and values[8] == 0
        if min(box[2:]) <= 0 or is_ignored or is_hidden:
            continue
        if tracks[f"{object_id:.0f}"].setdefault(int(frame) - 1, box) != box:
            raise DataError(f"{path}, line {number}: object {object_id:.0f} has two boxes in frame {frame:.0f}.")
    return tracks
