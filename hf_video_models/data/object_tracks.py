"""Files that hold the tracks of several objects, as one sequence for each object."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..files.file_names import readable_name, storable_path
from ..files.limits import MAX_TRACKED_FRAMES, require_within
from ..video.video_collections import VIDEO_SUFFIXES, visible_entries
from .layouts.cvat import is_cvat, read_cvat
from .layouts.mot import is_mot, read_mot
from .text_files import DataError

_HEAD_CHARACTERS = 1 << 17
_FRAME_FOLDERS = ("img1", "images", "img")


def track_format(path: Path) -> str | None:
    if path.suffix.lower() not in (".txt", ".csv", ".xml"):
        return None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(_HEAD_CHARACTERS)
    return "cvat" if is_cvat(head) else "mot" if is_mot(head) else None


def track_rows(path: Path) -> Iterator[dict]:
    """An object's row runs from the first frame in which it is visible to the last."""
    tracks, video_name = read_cvat(path) if track_format(path) == "cvat" else (read_mot(path), None)
    folder = path.parent.parent if path.parent.name.lower() == "gt" else path.parent
    video = _video_of(path, folder, video_name)
    name = folder.name if video.is_dir() or video.stem.lower() == "video" else video.stem
    for object_id, visible in tracks.items():
        if len(visible) > 1:
            first, last = min(visible), max(visible)
            require_within(f"The last frame in {path}", last, MAX_TRACKED_FRAMES)
            yield {
                "name": readable_name(f"{name}.{object_id}"),
                "folder": folder,
                "video": storable_path(video),
                "first_frame": first,
                "is_part": True,
                "boxes": [visible.get(frame, [np.nan] * 4) for frame in range(first, last + 1)],
            }


def _video_of(path: Path, folder: Path, stated: str | None) -> Path:
    videos = [entry for entry in visible_entries(folder) if entry.suffix.lower() in VIDEO_SUFFIXES]
    named = [video for video in videos if video.name == stated or path.stem in (video.stem, f"{video.stem}_gt")]
    found = named or [folder / name for name in _FRAME_FOLDERS if (folder / name).is_dir()][:1] or videos
    if len(found) != 1:
        raise DataError(
            f"{folder} holds {'several videos' if found else 'no video'} for {path.name}. Put its video there as "
            f"{path.stem}.mp4, or its frames in img1/."
        )
    return found[0]
