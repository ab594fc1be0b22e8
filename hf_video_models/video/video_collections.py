"""Finding the videos among files and folders."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ..files.download import is_url
from .picture_frames import is_picture

# Files, URLs, or folders to search.
Collected = str | os.PathLike | Iterable[str | os.PathLike]

VIDEO_SUFFIXES = frozenset({
    ".264", ".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".h264", ".h265",
    ".hevc", ".m2ts", ".m2v", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".ogv", ".qt", ".ts", ".vob", ".webm", ".wmv", ".y4m",
})  # fmt: skip


def visible_entries(folder: Path) -> list[Path]:
    """In natural order, without what operating systems and archivers leave behind."""
    entries = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(entries, key=lambda path: natural_key(path.name))


def natural_key(text: str) -> list[int | str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", text))]


def videos_in(
    folder: Path, suffixes: Collection[str] = VIDEO_SUFFIXES, _above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """All videos below a folder. One that holds numbered pictures, and no video, is itself a video."""
    if folder.resolve() in _above:  # a link back up
        return
    entries, is_empty = visible_entries(folder), True
    for path in entries:
        if path.is_dir():
            found: Iterable[Path] = videos_in(path, suffixes, (*_above, folder.resolve()))
        else:
            found = [path] if path.suffix.lower() in suffixes else []
        for video in found:
            is_empty = False
            yield video
    if is_empty and sum(is_picture(path) and any(map(str.isdigit, path.stem)) for path in entries) > 1:
        yield folder


def listed_sources(videos: Collected) -> list[str]:
    sources = [videos] if isinstance(videos, str | os.PathLike) else videos
    return [os.path.expanduser(source) for source in sources]  # noqa: PTH111  # a Path would spoil a URL


def find_videos(sources: Collected, suffixes: Collection[str] = VIDEO_SUFFIXES) -> Iterator[str]:
    """Folders are searched. Anything else is passed on, so that a missing file gets an error of its own."""
    for source in listed_sources(sources):
        found = () if is_url(source) or not os.path.isdir(source) else map(str, videos_in(Path(source), suffixes))  # noqa: PTH112
        is_empty = True
        for video in found:
            is_empty = False
            yield video
        if is_empty:
            yield source
