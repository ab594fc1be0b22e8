"""Finding the file that an annotation names."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..files.download import is_url
from ..pipelines.video_collections import VIDEO_SUFFIXES, videos_in
from .text_files import DataError


class VideoFinder:
    """By its path from the root or, failing that, by its name anywhere below, with or without its ending."""

    def __init__(self, root: Path, suffixes: Collection[str] = VIDEO_SUFFIXES) -> None:
        self.root = root.absolute()
        self._suffixes = suffixes

    def find(self, name: str) -> str | None:
        if is_url(name):
            return name
        path = self.root / name.replace("\\", "/")
        try:
            if name and path.exists():
                return str(path)
        except OSError:  # such as a name too long to be one
            return None
        wanted = PurePosixPath(_folded(name.replace("\\", "/")))
        # ActivityNet's files have a prefix that its annotations leave out.
        candidates = self._by_name.get(wanted.name) or self._by_name.get(f"v_{wanted.name}", [])
        if len(wanted.parts) > 1:
            candidates = [
                path
                for path in candidates
                if _folded(path.parent.name) == wanted.parent.name or path.parent == self.root
            ]
        if len(candidates) > 1:
            raise DataError(f"{name!r} could be {candidates[0]} or {candidates[1]}. Give its path from {self.root}.")
        return str(candidates[0]) if candidates else None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        for path in videos_in(self.root, self._suffixes):
            for name in {path.name, path.stem}:
                paths[_folded(name)].append(path)
        return paths


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
