"""The bytes of an encoded video, wherever they come from, in a form that each decoder can open for itself."""

import io
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

import fsspec

from ..files.download import is_url
from ..files.file_names import readable_name
from ..files.local_copies import LocalCopy, downloaded
from .video_error import UnplayableError

# A file written within one tick of the file system's clock could change again and keep its times.
_CLOCK_TICK_NANOSECONDS = 20_000_000


class EncodedFile:
    """`version` is equal only for the same file with the same content; it is None where that cannot be told.

    Decoders get only files and buffers whose reading runs no Python code, because PyAV would swallow a Ctrl-C there.
    """

    def __init__(self, source: object) -> None:
        self._content = _content(source)
        self.version: object = None
        if not isinstance(self._content, bytes):
            status = self.path.stat()
            self._identity = _identity(status)
            age = time.time_ns() - max(status.st_ctime_ns, status.st_mtime_ns)
            if isinstance(self._content, LocalCopy) or abs(age) > _CLOCK_TICK_NANOSECONDS:
                self.version = self.path, self._identity, status.st_ctime_ns

    @property
    def path(self) -> Path:
        assert not isinstance(self._content, bytes)
        return self._content.path if isinstance(self._content, LocalCopy) else self._content

    def open(self) -> IO[bytes]:
        if isinstance(self._content, bytes):
            return io.BytesIO(self._content)
        file = self.path.open("rb")
        if _identity(os.fstat(file.fileno())) != self._identity:
            file.close()
            raise UnplayableError("the file changed while it was open")
        # FFmpeg takes a hint from the ending, but PyAV refuses a name that is not valid text.
        file.raw.name = readable_name(self.path.name)  # type: ignore[attr-defined]
        return file


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _content(source: object) -> bytes | Path | LocalCopy:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str) and is_url(source):
        return downloaded(source)
    if isinstance(source, str):  # a file on the Hub or in an archive
        with fsspec.open(source) as file:
            return _content(file)
    if isinstance(source, Path):
        if source.is_file():
            return source.absolute()
        with source.open("rb") as pipe:
            return _content(pipe)
    if isinstance(source, io.BytesIO):
        return source.getvalue()
    if isinstance(source, io.TextIOBase):
        raise UnplayableError('the file was opened as text; open it with mode "rb"')
    if not hasattr(source, "read"):
        raise UnplayableError("expected a path, a URL, bytes, a file object, an array or a list of pictures")
    if type(source) is io.BufferedReader:
        with suppress(OSError, TypeError, AttributeError):
            if Path(source.name).is_file() and os.path.samestat(Path(source.name).stat(), os.fstat(source.fileno())):
                return Path(source.name).absolute()
    if hasattr(source, "seekable") and source.seekable():
        source.seek(0)  # type: ignore[attr-defined]
    return LocalCopy(lambda copy: shutil.copyfileobj(source, copy))
