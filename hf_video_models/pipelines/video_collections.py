"""Finding the videos among files and folders, and sharing work on them among processes."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from torch import distributed

from ..files.download import is_url
from ..video.picture_frames import is_picture

Item = TypeVar("Item")
Result = TypeVar("Result")

VIDEO_SUFFIXES = frozenset(
    [
        ".264",
        ".3g2",
        ".3gp",
        ".asf",
        ".avi",
        ".divx",
        ".dv",
        ".f4v",
        ".flv",
        ".gif",
        ".h264",
        ".h265",
        ".hevc",
        ".m2ts",
        ".m2v",
        ".m4v",
        ".mjpeg",
        ".mkv",
        ".mov",
        ".mp4",
        ".mpeg",
        ".mpg",
        ".mts",
        ".mxf",
        ".ogv",
        ".qt",
        ".ts",
        ".vob",
        ".webm",
        ".wmv",
        ".y4m",
    ]
)
_RESULTS_PER_EXCHANGE = 8


def visible_entries(folder: Path) -> list[Path]:
    """In natural order, without what operating systems and archivers leave behind."""
    entries = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "@eaDir")))
    return sorted(entries, key=lambda path: natural_key(path.name))


def natural_key(text: str) -> list[Any]:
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


def find_videos(sources: Iterable[str], suffixes: Collection[str] = VIDEO_SUFFIXES) -> Iterator[str]:
    """Folders are searched. Anything else is passed on, so that a missing file gets an error of its own."""
    for source in sources:
        found = () if is_url(source) or not os.path.isdir(source) else map(str, videos_in(Path(source), suffixes))  # noqa: PTH112
        is_empty = True
        for video in found:
            is_empty = False
            yield video
        if is_empty:
            yield source


def process_place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def across_processes(items: Iterable[Item], work: Callable[[Iterable[Item]], Iterator[Result]]) -> Iterator[Result]:
    """Each process works on every n-th item, once. All of them get all results, in order, as they come."""
    rank, count = process_place()
    results = work(islice(items, rank, None, count))
    if count == 1:
        yield from results
        return
    while True:
        shares: list[Any] = [None] * count
        distributed.all_gather_object(shares, list(islice(results, _RESULTS_PER_EXCHANGE)))
        if not any(shares):
            return
        yield from (share[turn] for turn in range(_RESULTS_PER_EXCHANGE) for share in shares if turn < len(share))


def wait_for_all() -> None:
    if process_place()[1] > 1:
        distributed.barrier()
