"""Temporary files for content that comes from a URL or a stream, since decoding has to seek."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from .download import download

_BYTES_KEPT = 2 << 30
_kept: ContextVar[dict[str, LocalCopy] | None] = ContextVar("kept_downloads", default=None)


class LocalCopy:
    """The file at `path` lasts as long as this object."""

    def __init__(self, fill: Callable[[IO[bytes]], None]) -> None:
        handle, name = tempfile.mkstemp(prefix="hf-video-")
        self.path = Path(name)
        remove = weakref.finalize(self, _remove, self.path, os.getpid())
        try:
            with open(handle, "wb") as file:  # noqa: PTH123
                fill(file)
                self.size = file.tell()
        except BaseException:
            remove()
            raise


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker must leave its parent's file alone
        with suppress(OSError):
            path.unlink()


def downloaded(url: str) -> LocalCopy:
    kept = _kept.get()
    copy = (kept or {}).pop(url, None) or LocalCopy(lambda file: download(url, file))
    if kept is not None:
        kept[url] = copy
        for oldest in list(kept)[:-1]:
            if sum(one.size for one in list(kept.values())) <= _BYTES_KEPT:
                break
            kept.pop(oldest, None)
    return copy


@contextmanager
def reusing_downloads() -> Iterator[None]:
    """Within one job, the latest downloads are kept, so that many rows of one URL fetch it once."""
    outer = _kept.get()
    _kept.set({} if outer is None else outer)
    try:
        yield
    finally:
        _kept.set(outer)
