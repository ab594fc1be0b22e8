"""File names as users give them, and as tables can hold them."""

import os
from collections.abc import Hashable
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import url2pathname

from .download import is_url

_DATASET_SCHEMES = ("hf://", "zip://", "tar://")  # how `datasets` names a file on the Hub or in an archive


def local_path(source: str | os.PathLike) -> Path | None:
    """None for an address that is no file of this machine."""
    text = os.fspath(source)
    if is_url(text) or text.startswith(_DATASET_SCHEMES):
        return None
    if text.startswith("file:///"):
        quoted = urlsplit(text).path
        return Path(url2pathname(quoted) if os.name == "nt" else os.fsdecode(unquote_to_bytes(quoted)))
    return Path(os.path.expanduser(text))  # noqa: PTH111  # pathlib raises for a name such as ~clip.mp4


def storable_path(path: str | os.PathLike) -> str:
    """Arrow holds only valid text, so a name in another encoding is stored as a `file:` address."""
    text = os.fspath(path)
    return text if readable_name(text) == text else Path(text).absolute().as_uri()


def readable_name(name: str) -> str:
    """A name that is not UTF-8 is nearly always Latin-1."""
    return "".join(chr(ord(letter) - 0xDC00) if "\udc80" <= letter <= "\udcff" else letter for letter in name)


class DistinctNames:
    """Numbers a name that another video already has, as happens to URLs that differ only in their hidden query."""

    def __init__(self) -> None:
        self._holders: dict[str, dict[Hashable, int]] = {}

    def of(self, name: str, video: Hashable) -> str:
        holders = self._holders.setdefault(name, {})
        number = holders.setdefault(video, len(holders) + 1)
        return name if number == 1 else self.of(f"{name} ({number})", video)
