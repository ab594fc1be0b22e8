"""Finding the file that an annotation names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ..files.download import is_url
from ..models.base.feature_files import FEATURE_SUFFIXES
from ..video.video_collections import VIDEO_SUFFIXES, videos_in
from .text_files import DataError

# Label Studio names a file by where it serves it, and puts eight digits before the name of an upload.
_SERVED_FILE = re.compile(r"/data/(?:upload/(?:\d+/)?(?:[0-9a-f]{8}-)?|local-files/?\?d=)(.+)")


def has_video_suffix(name: str) -> bool:
    return "." + name.rpartition(".")[2].strip("\"',;|").lower() in VIDEO_SUFFIXES and "." in name


class VideoFinder:
    """By its path from the root or, failing that, by its name anywhere below, with or without its ending."""

    def __init__(self, root: Path, suffixes: Collection[str] = VIDEO_SUFFIXES) -> None:
        self.root = root.absolute()
        self._suffixes = suffixes

    def below(self, folder: Path) -> VideoFinder:
        return VideoFinder(folder, self._suffixes)

    def find(self, name: str) -> str | None:
        candidates = self.candidates(name)
        if len(candidates) > 1:
            raise DataError(f"{name!r} could be {candidates[0]} or {candidates[1]}. Give its path from {self.root}.")
        return candidates[0] if candidates else None

    def candidates(self, name: str) -> list[str]:
        if is_url(name):
            return [name]
        name = name.replace("\\", "/")
        if name and os.path.exists(self.root / name):  # noqa: PTH110  # pathlib raises for a name that is too long
            return [str(self.root / name)]
        if served := _SERVED_FILE.fullmatch(name):
            original = unquote(served[1])
            stored = self._by_name.get(_folded(PurePosixPath(unquote(name)).name), [])
            return list(map(str, stored)) or self.candidates(original) or self._as_uploaded(original)
        wanted = PurePosixPath(_folded(name))
        # ActivityNet's files have a prefix that its annotations leave out.
        paths = self._by_name.get(wanted.name) or self._by_name.get(f"v_{wanted.name}", [])
        if not paths and has_video_suffix(name):  # its features may stand in for a video
            paths = [path for path in self._by_name.get(wanted.stem, []) if path.suffix in FEATURE_SUFFIXES]
        if len(wanted.parts) > 1:
            in_its_folder = [path for path in paths if _folded(path.parent.name) == wanted.parent.name]
            is_from_elsewhere = bool(re.match(r"([a-z]\w*:)?/", str(wanted)))  # another machine's path, or a bucket
            paths = in_its_folder or [path for path in paths if is_from_elsewhere or path.parent == self.root]
        return list(map(str, paths))

    def _as_uploaded(self, name: str) -> list[str]:
        """An upload's name has lost its spaces and brackets."""
        return list(map(str, self._by_upload_name.get(_folded(name), [])))

    @cached_property
    def _by_upload_name(self) -> dict[str, list[Path]]:
        paths: dict[str, list[Path]] = defaultdict(list)
        for name, found in self._by_name.items():
            paths[re.sub(r"[^-\w.]", "", name.replace(" ", "_"))] += found
        return paths

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        for path in videos_in(self.root, self._suffixes):
            for name in {path.name, path.stem}:
                paths[_folded(name)].append(path)
        return paths


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
