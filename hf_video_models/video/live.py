"""Frames of a camera or a stream, for a model that may be slower than they come."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import groupby
from queue import Empty
from typing import NamedTuple, Self, cast

import av
import torch

from ..files.download import without_secrets
from .display import Display, Geometry
from .live_receiver import TICKS_PER_SECOND, Arrival, Ending, Receiver
from .live_sources import STANDARD_INPUT
from .reader import checked_span
from .video_error import VideoError

_FRESH_SECONDS = 0.2
# Past this age, packets are not even decoded, up to a newer keyframe.
_STALE_SECONDS = 10
_LONGEST_GAP_SECONDS = 1.5
_LEAST_STEP_SECONDS = 0.002  # for pictures that arrive at once, since a written video needs rising times
_POLL_SECONDS = 0.1


class _Frame(NamedTuple):
    number: int
    seconds: float
    picture: av.VideoFrame
    stretch: int  # it rises at each gap


class LiveVideo:
    """A camera or a stream, as `(frame number, seconds, frame)` for as long as it runs.

    Frames that came while the caller was busy are dropped, except the first. A recording that is piped in loses none.
    A broken connection is tried again for 30 seconds. After that the frames end, and leaving the block raises.

    Args:
        source: `"camera"`, `"camera:1"`, an rtsp:// or http(s):// address, or `"-"` for standard input.
        start_seconds, end_seconds: use only this part, counted from the first frame.

    Example:
        >>> with LiveVideo("camera:99") as live:
        ...     frames = list(live)
        Traceback (most recent call last):
        hf_video_models.video.video_error.VideoError: Cannot read video camera:99: No such file or directory.
    """

    def __init__(self, source: str, *, start_seconds: float | None = None, end_seconds: float | None = None) -> None:
        self._start, self._end = checked_span(start_seconds, end_seconds)
        self.name = without_secrets(source) if "://" in source else "<stdin>" if source == STANDARD_INPUT else source
        self._display, self._is_stopped, self._has_run_dry, self._arrived = Display(), False, False, math.inf
        self._pixel_aspect = 1.0
        self._receiver = Receiver(source, self.name)
        self._frames = self._timed_frames()
        try:
            self._first = next(self._frames, None)
            if self._first is None:
                raise self._receiver.error or VideoError.of(self.name, "it gave no frame")
        except BaseException:
            self.close()
            raise
        self._geometry, self.fps = Geometry.of(self._first.picture, self._pixel_aspect), self._receiver.fps
        self.width, self.height = self._geometry.width, self._geometry.height
        self.first_frame = self._shown(self._first)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.close()
        if error_type is None and self._has_run_dry and self._receiver.error:
            raise self._receiver.error

    def stop(self) -> None:
        """End the frames as if the stream had ended. A signal handler or another thread may call this."""
        self._is_stopped = True

    def close(self) -> None:
        self.stop()
        self._receiver.close()

    @property
    def is_behind(self) -> bool:
        """Whether the latest frame has waited for so long that its result would be late."""
        return bool(self._receiver.is_real_time) and time.monotonic() - self._arrived > _FRESH_SECONDS

    def __iter__(self) -> Iterator[tuple[int, float, torch.Tensor]]:
        for position, frame in enumerate(self._all_frames()):
            if not (position and self.is_behind):
                yield frame.number, frame.seconds, self._shown(frame)

    def stretches(self) -> Iterator[tuple[float, Iterator[torch.Tensor]]]:
        """For each part between two gaps: its start, and all its frames, repeated or thinned to a steady `fps`."""
        for _, frames in groupby(self._all_frames(), lambda frame: frame.stretch):
            first = next(frames)
            yield first.seconds, self._steady(first, frames)  # noqa: B031

    def _steady(self, first: _Frame, others: Iterator[_Frame]) -> Iterator[torch.Tensor]:
        yield (shown := self._shown(first))
        count = 1
        for frame in others:
            if (due := round((frame.seconds - first.seconds) * self.fps)) >= count:
                yield from [shown] * (due - count)
                yield (shown := self._shown(frame))
                count = due + 1

    def _shown(self, frame: _Frame) -> torch.Tensor:
        return self._display.show(frame.picture, self._geometry)

    def _all_frames(self) -> Iterator[_Frame]:
        first, self._first = self._first, None
        yield from [first] if first else []
        yield from self._frames

    def _timed_frames(self) -> Iterator[_Frame]:
        origin, seconds, stretch = None, -_LEAST_STEP_SECONDS, 0
        for number, picture in self._decoded():
            origin = (picture.pts or 0) if origin is None else origin
            step = ((picture.pts or 0) - origin) / TICKS_PER_SECOND - seconds
            seconds += max(step, _LEAST_STEP_SECONDS)
            if step > _LONGEST_GAP_SECONDS:
                stretch += 1
            if round(seconds, 6) >= self._end or self._is_stopped:
                return
            if round(seconds, 6) >= self._start:
                yield _Frame(number, round(seconds, 6), picture, stretch)

    def _decoded(self) -> Iterator[tuple[int, av.VideoFrame]]:
        """Each frame with its number, in which those that were never decoded count too."""
        number, stream, is_skipping = 0, None, False
        for item in self._received():
            pictures: list[av.VideoFrame] = []
            if isinstance(item, Ending):
                with suppress(av.FFmpegError):
                    pictures = stream.decode(None) if stream else []
                item.container.close()
                stream = None
            else:
                self._receiver.bytes_taken += item.packet.size
                stream, self._arrived = cast(av.VideoStream, item.packet.stream), item.clock
                self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
                is_stale = self.is_behind and time.monotonic() - item.clock > _STALE_SECONDS
                is_skipping = is_stale or (is_skipping and not item.packet.is_keyframe)
                if is_skipping:
                    number += 1
                    continue
                with suppress(av.FFmpegError):  # a stream is joined anywhere, and loses packets
                    pictures = stream.decode(item.packet)
            yield from enumerate(pictures, number)
            number += len(pictures)

    def _received(self) -> Iterator[Arrival | Ending]:
        while not self._is_stopped:
            try:
                item = self._receiver.items.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            if item is None:
                self._has_run_dry = True
                return
            yield item


def opened_live(
    source: object, start_seconds: float | None = None, end_seconds: float | None = None
) -> AbstractContextManager[LiveVideo]:
    """The caller's own `LiveVideo` stays open after the block."""
    if not isinstance(source, LiveVideo):
        return LiveVideo(str(source), start_seconds=start_seconds, end_seconds=end_seconds)
    if (start_seconds, end_seconds) != (None, None):
        raise ValueError("Give start_seconds and end_seconds to the LiveVideo itself.")
    return nullcontext(source)
