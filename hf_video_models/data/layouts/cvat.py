"""The box tracks of an export in the format "CVAT for video"."""

import math
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ...files.limits import MAX_TRACKED_FRAMES, require_within
from ..text_files import DataError, read_text
from .mot import Tracks


def is_cvat(head: str) -> bool:
    """`head` is how a file begins."""
    return "<annotations>" in head and "<track " in head


def read_cvat(path: Path) -> tuple[Tracks, str | None]:
    """With the name of the video, if the file has it."""
    try:
        root = ElementTree.fromstring(read_text(path).strip())
        if len(root.findall("meta/project/tasks/task")) > 1:
            raise DataError(f"{path} holds the tracks of several videos. Export each task by itself.")
        tracks = {track.attrib["id"]: _boxes(track) for track in root.iter("track")}
    except DataError:
        raise
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise DataError(f"{path} is not a whole export of CVAT for video: {error}.") from error
    return tracks, root.findtext("meta//source")


def _boxes(track: ElementTree.Element) -> dict[int, list[float]]:
    """Between two listed frames, the box moves steadily, as CVAT shows it."""
    listed = sorted((int(box.attrib["frame"]), box.get("outside") == "1", _upright(box)) for box in track.iter("box"))
    require_within("A track's last frame", listed[-1][0] if listed else 0, MAX_TRACKED_FRAMES)
    boxes = {frame: box for frame, is_outside, box in listed if not is_outside}
    for (first, is_outside, box), (stop, _, following) in pairwise(listed):
        if not is_outside:
            between = np.linspace(box, following, stop - first, endpoint=False).tolist()
            boxes |= zip(range(first, stop), between, strict=True)
    return boxes


def _upright(box: ElementTree.Element) -> list[float]:
    """(x, y, w, h) around a box that may be rotated about its centre."""
    left, top, right, bottom = (float(box.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
    angle, width, height = math.radians(float(box.get("rotation", 0))), right - left, bottom - top
    cosine, sine = abs(math.cos(angle)), abs(math.sin(angle))
    w, h = width * cosine + height * sine, width * sine + height * cosine
    return [left + (width - w) / 2, top + (height - h) / 2, w, h]
