"""Carrying a video's sound over into a video that we write."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from .demuxing import open_container
from .encoded_file import EncodedFile
from .reader import Video, VideoReader, named_source

_RATE = 48_000
# Sound that is off by less is joined as it comes, since a cut or a pause would click.
_SLACK_SAMPLES = _RATE // 25
_SEEK_MARGIN_SECONDS = 2


class Sound:
    """A source's sound from `start_seconds` on a player's clock. Gaps and damaged parts become silence."""

    def __init__(self, source: InputContainer, start_seconds: float) -> None:
        self._blocks = _stereo_blocks(source, start_seconds)
        self._held = np.zeros((2, 0), np.float32)
        self._written = 0

    def add_to(self, container: OutputContainer, codec: str) -> None:
        self._container = container
        self._stream = cast(av.AudioStream, container.add_stream(codec, _RATE, layout="stereo"))

    def write_until(self, seconds: float) -> None:
        """In step with the pictures, so that the muxer holds back neither."""
        count = round(seconds * _RATE) - self._written
        while self._held.shape[1] < count and (block := next(self._blocks, None)) is not None:
            self._held = np.concatenate([self._held, block], axis=1)
        if count > 0 and self._held.size:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(self._held[:, :count]), "fltp", "stereo")
            frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), self._written
            self._container.mux(self._stream.encode(frame))
            self._held, self._written = self._held[:, count:], self._written + frame.samples

    def finish(self) -> None:
        if self._written:
            self._container.mux(self._stream.encode())


@contextmanager
def sound_of(video: Video, start_seconds: float = 0.0) -> Iterator[Sound | None]:
    """None for a video without any, and for one that can be read only once."""
    source = named_source(video)[1]
    with ExitStack() as stack:
        container, encoded = None, video.encoded_file if isinstance(video, VideoReader) else None
        if isinstance(source, str | bytes) or (isinstance(source, Path) and source.is_file()):
            encoded = EncodedFile(source)  # a download lasts as long as this does
        if encoded is not None:
            container = stack.enter_context(open_container(stack.enter_context(encoded.open()))[0])
        has_sound = container is not None and any(stream.codec_context for stream in container.streams.audio)
        yield Sound(container, start_seconds) if container is not None and has_sound else None


def _stereo_blocks(container: InputContainer, start_seconds: float) -> Iterator[np.ndarray]:
    """Samples (2, count) without gaps, from the start on."""
    zero = (container.start_time or 0) / av.time_base + start_seconds
    if start_seconds > _SEEK_MARGIN_SECONDS:
        with suppress(av.FFmpegError):
            container.seek(math.floor((zero - _SEEK_MARGIN_SECONDS) * av.time_base))
    position = 0
    for seconds, samples in _decoded(container):
        lead = 0 if seconds is None else round((seconds - zero) * _RATE) - position
        if abs(lead) > _SLACK_SAMPLES or not position:
            for silent in range(lead, 0, -_RATE):
                yield np.zeros((2, min(silent, _RATE)), np.float32)
            samples, position = samples[:, max(-lead, 0) :], position + max(lead, 0)
        position += samples.shape[1]
        yield samples


def _decoded(container: InputContainer) -> Iterator[tuple[float | None, np.ndarray]]:
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
    with suppress(av.FFmpegError, IndexError):
        for packet in container.demux(container.streams.best("audio") or container.streams.audio[0]):
            with suppress(av.FFmpegError):
                for frame in packet.decode():
                    assert isinstance(frame, av.AudioFrame)
                    kind = frame.format.name, frame.layout.name, frame.sample_rate  # which can change in a stream
                    resampler = resamplers.get(kind) or resamplers.setdefault(
                        kind, av.AudioResampler("fltp", "stereo", _RATE)
                    )
                    yield from ((part.time, part.to_ndarray()) for part in resampler.resample(frame))
