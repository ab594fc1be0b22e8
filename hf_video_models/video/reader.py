"""One reader for every kind of video."""

import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Self, Union

import numpy as np
import torch

from ..files.background import stop_if_abandoned
from ..files.download import is_url, without_secrets
from ..files.file_names import local_path
from ..files.messages import logger
from .container_frames import ContainerFrames
from .damage import Span, damage_message, joined_spans
from .encoded_file import EncodedFile
from .frame_source import FrameSource, Indices, Seconds
from .picture_frames import Picture, PictureFrames, numbered_pictures
from .video_error import UnplayableError, VideoError

# A mapping is an item of a `datasets` `Video` column.
Video = Union[
    str, os.PathLike, bytes, IO[bytes], np.ndarray, torch.Tensor, Sequence[Picture], Mapping[str, object], "VideoReader"
]
FrameNumbers = Sequence[int] | np.ndarray | torch.Tensor

DEFAULT_FPS = 30.0
CLOCK_SLACK_SECONDS = 1e-6


class VideoReader:
    """Random access to the frames of a video, as a player would show them. Threads and forks may share a reader.

    Args:
        source: a path, an http(s) URL, bytes, a file object, a folder of numbered frames, an array, a tensor,
            a list of pictures, or an item of a `datasets` `Video` column.
        fps: the frame rate of a source that states none.
        allow_damage: read a damaged or truncated video as a player would, and list the times in `damage`.
            By default damage raises `VideoError`.
        threaded: decode on all cores. One thread does less work in all, which suits several readers side by side.

    Example:
        >>> with VideoReader("clip.mp4") as reader:
        ...     reader.frames_at([10, 0]).shape, reader.duration_seconds
        (torch.Size([2, 3, 48, 64]), 2.0)
    """

    def __init__(
        self, source: Video, *, fps: float = DEFAULT_FPS, allow_damage: bool = False, threaded: bool = True
    ) -> None:
        if not 0 < fps < float("inf"):
            raise ValueError(f"fps must be positive, got {fps}.")
        self._reopen = partial(VideoReader, source, fps=fps, allow_damage=allow_damage, threaded=threaded)
        self._source = _open(source, fps, allow_damage, threaded)
        self._release = weakref.finalize(self, self._source.close)
        self.name = self._source.name
        self.is_given_frames = isinstance(source, np.ndarray | torch.Tensor | list | tuple)
        self.width = self._source.width
        self.height = self._source.height
        self.fps = self._source.fps
        self.duration_seconds = self._source.duration_seconds

    def __reduce__(self) -> tuple[Callable[[], VideoReader], tuple[()]]:
        return self._reopen, ()

    @property
    def damage(self) -> list[Span]:
        """The (start, end) seconds found damaged so far. Some damage shows only in the frames that are read."""
        return joined_spans(self._source.damage.copy())

    @property
    def encoded_file(self) -> EncodedFile | None:
        """None for pictures, and once it is closed."""
        return self._source.file if isinstance(self._source, ContainerFrames) else None

    def report_damage(self) -> None:
        """Name the damaged times, if there are any, on standard error."""
        if self.damage:
            logger.warning(damage_message(self.name, self.damage))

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
        """Seconds on a player's clock, as float64. The first frame is after 0 if the sound starts before it."""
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
        start, end = checked_span(start_seconds, end_seconds)
        if start >= self.duration_seconds:
            raise VideoError.of(self.name, f"it lasts {self.duration_seconds:g} s, but the start is {start:g} s")
        first, last = self.frames_on_screen(np.array([start, end - 2 * CLOCK_SLACK_SECONDS])).tolist()
        return range(first, max(last, first) + 1)

    def frames_on_screen(self, seconds: Seconds) -> Indices:
        """The index of the frame that is shown at each time. The first frame also stands for the time before it."""
        return (np.searchsorted(self._source.timestamps, seconds + CLOCK_SLACK_SECONDS) - 1).clip(0)

    def _read(self, indices: Indices) -> Iterator[torch.Tensor]:
        with closing(self._source.read(indices)) as frames:
            for _ in indices:
                stop_if_abandoned()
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


def checked_span(start_seconds: float | None, end_seconds: float | None) -> Span:
    start, end = start_seconds or 0.0, float("inf") if end_seconds is None else end_seconds
    if not 0 <= start < end:
        raise ValueError(f"Expected 0 <= start < end, got start {start:g} s and end {end:g} s.")
    return start, end


@contextmanager
def opened(video: Video, fps: float | None = None, *, threaded: bool = True) -> Iterator[VideoReader]:
    """A reader that allows damage, and reports it at the end of the block. The caller's own reader stays as it is."""
    if isinstance(video, VideoReader):
        yield video
        return
    with VideoReader(video, fps=DEFAULT_FPS if fps is None else fps, allow_damage=True, threaded=threaded) as reader:
        yield reader
    reader.report_damage()


def named_source(video: object) -> tuple[str, Any]:
    """The name for messages, and the video without what `datasets` wraps around it. A local path becomes a `Path`."""
    source, name = getattr(video, "_hf_encoded", video), None  # a decoder made by `datasets` remembers its file
    if isinstance(source, Mapping) and source.keys() & {"path", "bytes"}:
        name = source.get("path")
        source = name if source.get("bytes") is None else source["bytes"]
    if isinstance(source, np.ndarray | torch.Tensor):
        return f"<array of shape {tuple(source.shape)}>", source
    if isinstance(source, list | tuple):
        return "<list of pictures>", source
    if isinstance(source, str | os.PathLike):
        path = local_path(source)
        name, source = path if str(source).startswith("file:///") else source, path or source
    name = str(name or getattr(source, "name", f"<{type(source).__name__}>"))
    return without_secrets(name) if is_url(name) else name, source


def _open(video: Video, fps: float, allows_damage: bool, is_threaded: bool) -> FrameSource:
    name, source = named_source(video)
    try:
        if isinstance(source, np.ndarray | torch.Tensor) and source.ndim != 4:
            raise UnplayableError("expected (frames, height, width, 3) or (frames, 3, height, width)")
        if isinstance(source, Path) and source.is_dir():
            source = numbered_pictures(source)
        if isinstance(source, np.ndarray | torch.Tensor | list | tuple):
            return PictureFrames(source, name, fps, allows_damage)
        return ContainerFrames(EncodedFile(source), name, fps, allows_damage, is_threaded)
    except (OSError, UnplayableError) as error:
        raise VideoError.of(name, getattr(error, "strerror", None) or error) from error
