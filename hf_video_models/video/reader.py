"""One reader for every kind of video."""

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import IO, Any, Self

import fsspec
import numpy as np
import torch

from .container_frames import ContainerFrames
from .download import download, is_url, without_secrets
from .frame_source import FrameSource, Indices
from .picture_frames import PictureFrames, numbered_pictures
from .video_error import VideoError

Video = str | os.PathLike | bytes | IO[bytes] | np.ndarray | torch.Tensor | Sequence[Any] | Mapping[str, Any]
FrameNumbers = Sequence[int] | np.ndarray | torch.Tensor

_CLOCK_SLACK_SECONDS = 1e-6
_DATASET_SCHEMES = ("hf://", "zip://", "tar://")  # how `datasets` names a file on the Hub or in an archive


class VideoReader:
    """Random access to the frames of a video, as a player would show them.

    `source` is a path, an http(s) URL, bytes, a file object, a folder of numbered frames, an array, a tensor,
    a list of pictures, or an item of a `datasets` `Video` column. `fps` is the rate of those that state none.
    """

    def __init__(self, source: Video, *, fps: float = 30.0) -> None:
        if not fps > 0:
            raise ValueError(f"fps must be positive, got {fps}.")
        with ExitStack() as resources:
            self._source = _open(source, fps, resources)
            self._release = weakref.finalize(self, resources.pop_all().close)
        self.name = self._source.name
        self.width = self._source.width
        self.height = self._source.height
        self.fps = self._source.fps
        self.duration_seconds = self._source.duration_seconds

    def __len__(self) -> int:
        return len(self._source.timestamps)

    def __iter__(self) -> Iterator[torch.Tensor]:
        yield from self._read(np.arange(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._release()

    def frames_at(
        self, indices: FrameNumbers, transform: Callable[[torch.Tensor], torch.Tensor] | None = None
    ) -> torch.Tensor:
        """uint8 RGB (frames, 3, height, width), in the order asked, repeats kept.

        `transform` is applied to each frame as it is decoded, so that large frames never pile up.
        """
        asked = self._checked(indices)
        distinct = np.unique(asked)
        frames = torch.empty(0, 3, self.height, self.width, dtype=torch.uint8)
        for index, frame in zip(distinct, self._read(distinct), strict=True):
            frame = frame if transform is None else transform(frame)
            if index == distinct[0]:
                frames = frame.new_empty(len(asked), *frame.shape)
            for position in np.flatnonzero(asked == index):
                frames[position] = frame
        return frames

    def stream(self, indices: FrameNumbers) -> Iterator[torch.Tensor]:
        """One frame at a time, for strictly increasing indices."""
        asked = self._checked(indices)
        if (np.diff(asked) <= 0).any():
            raise ValueError("stream needs strictly increasing indices; frames_at takes any order.")
        return self._read(asked)

    def timestamps_at(self, indices: FrameNumbers) -> torch.Tensor:
        """Seconds from the first frame, as float64."""
        return torch.from_numpy(self._source.timestamps[self._checked(indices)])

    def frames_between(
        self, start_seconds: float | None = None, end_seconds: float | None = None, start_frame: int | None = None
    ) -> range:
        """The indices of the frames that are on screen at some time from the start up to the end."""
        if start_frame is not None:
            if start_seconds is not None or not 0 <= start_frame < len(self):
                raise ValueError(
                    f"Give either a start time or a start frame from 0 to {len(self) - 1}, got {start_frame}."
                )
            start_seconds = float(self._source.timestamps[start_frame])
        start = start_seconds or 0.0
        end = float("inf") if end_seconds is None else end_seconds
        if not 0 <= start < end:
            raise ValueError(f"Expected 0 <= start < end, got start {start:g} s and end {end:g} s.")
        if start >= self.duration_seconds:
            raise VideoError.of(self.name, f"it lasts {self.duration_seconds:g} s, but the start is {start:g} s")
        first, stop = np.searchsorted(
            self._source.timestamps, [start + _CLOCK_SLACK_SECONDS, end - _CLOCK_SLACK_SECONDS]
        )
        return range(first - 1, max(stop, first))

    def _read(self, indices: Indices) -> Iterator[torch.Tensor]:
        frames = self._source.read(indices)
        for _ in indices:
            if not self._release.alive:
                raise VideoError.of(self.name, "its reader is closed")
            yield next(frames)

    def _checked(self, indices: FrameNumbers) -> Indices:
        numbers = np.asarray(indices.cpu() if isinstance(indices, torch.Tensor) else indices)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            raise TypeError(f"Frame indices must be a flat list of integers, got {numbers.dtype} {numbers.shape}.")
        outside = numbers[(numbers < 0) | (numbers >= len(self))]
        if outside.size:
            raise IndexError(f"Video {self.name} has frames 0 to {len(self) - 1}, not {outside[0]}.")
        return numbers.astype(np.int64)


def opened(video: Video | VideoReader) -> AbstractContextManager[VideoReader]:
    """A reader for a `with` block. One that the caller opened stays open."""
    return nullcontext(video) if isinstance(video, VideoReader) else VideoReader(video)


def _open(source: Any, fps: float, resources: ExitStack) -> FrameSource:
    source = getattr(source, "_hf_encoded", source)  # a decoder made by `datasets` remembers its file
    name = None
    if isinstance(source, Mapping) and source.keys() & {"path", "bytes"}:
        name = source.get("path")
        source = name if source.get("bytes") is None else source["bytes"]
    if isinstance(source, np.ndarray | torch.Tensor):
        name = f"<array of shape {tuple(source.shape)}>"
        if source.ndim != 4:
            raise VideoError.of(name, "expected (frames, height, width, 3) or (frames, 3, height, width)")
        return PictureFrames(source, name, fps)
    if isinstance(source, list | tuple):
        return PictureFrames(source, "<list of pictures>", fps)

    name = _name_of(source) if name is None or is_url(source) else name
    try:
        if isinstance(source, str) and source.startswith(_DATASET_SCHEMES):
            source = resources.enter_context(fsspec.open(source))
        elif isinstance(source, str | os.PathLike) and not is_url(source):
            source = Path(source).expanduser()
            if source.is_dir():
                return PictureFrames(numbered_pictures(source), name, fps)
        file = _seekable_file(source, name, resources)
    except OSError as error:
        raise VideoError.of(name, error.strerror or error) from error
    frames = ContainerFrames(file, name, fps)
    resources.callback(frames.close)
    return frames


def _name_of(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return without_secrets(str(source)) if is_url(source) else str(source)
    return str(getattr(source, "name", f"<{type(source).__name__}>"))


def _seekable_file(source: Any, name: str, resources: ExitStack) -> IO[bytes]:
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if isinstance(source, Path):
        source = resources.enter_context(source.open("rb"))
    if isinstance(source, io.TextIOBase):
        raise VideoError.of(name, 'the file was opened as text; open it with mode "rb"')
    if not is_url(source) and not hasattr(source, "read"):
        raise VideoError.of(name, "expected a path, a URL, bytes, a file object, an array or a list of pictures")
    if hasattr(source, "seekable") and source.seekable():
        return source
    copy = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    if is_url(source):
        download(source, copy)
    else:
        shutil.copyfileobj(source, copy)
    return copy
