"""Frames of an encoded video, decoded with PyAV."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import IO

import av
import numpy as np
import torch
from av.container import InputContainer
from av.stream import Disposition

from .display import Display
from .frame_source import FrameSource, Indices
from .limits import MAX_PICTURE_PIXELS
from .packet_index import index_from_header, scan_packets
from .truncation import is_truncated
from .video_error import VideoError

# FFmpeg would otherwise draw text files as terminal art.
_TEXT_FORMATS = frozenset({"tty", "bin", "xbin", "adf", "idf"})
# These store one true timestamp per picture. Others are checked against their first decoded frames.
_TIMESTAMPED_FORMATS = ("mp4", "matroska")
_FRAMES_CHECKED = 8
_KEYFRAMES_BACK = (1, 2, 3)
_STATED_RATE_TOLERANCE = 0.01


class ContainerFrames(FrameSource):
    """Finds frames by timestamp where packets name them, and otherwise by counting the decoder's output."""

    def __init__(self, file: IO[bytes], name: str, fallback_fps: float) -> None:
        self.name = name
        self._file = file
        self._container: InputContainer | None = None
        self._active_decoding: Iterator[av.VideoFrame] | None = None
        try:
            with self._translated_errors():
                self._survey(fallback_fps)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._active_decoding = None
        if self._container is not None:
            self._container.close()
            self._container = None

    def read(self, indices: Indices) -> Iterator[torch.Tensor]:
        find = self._find_by_timestamp if self._index.names_frames else self._find_by_counting
        with self._translated_errors():
            for frame in find(indices):
                yield self._display.show(frame)

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            raise VideoError.of(self.name, f"it is damaged or not a video ({error.strerror or error})") from error

    def _reopen(self) -> InputContainer:
        self.close()
        if self._file.seek(0, os.SEEK_END) == 0:
            raise VideoError.of(self.name, "the file is empty")
        self._file.seek(0)
        # With no protocol allowed, a playlist or concat script cannot open other files or addresses.
        limit = {"max_pixels": str(MAX_PICTURE_PIXELS)}
        self._container = container = av.open(
            self._file, "r", options=limit, container_options={"protocol_whitelist": "none"}, metadata_errors="replace"
        )
        streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        if not streams or container.format.name in _TEXT_FORMATS:
            raise VideoError.of(self.name, "it has no video stream")
        self._stream = streams[0]
        if self._stream.codec_context is None:
            raise VideoError.of(self.name, "its video codec is unknown")
        self._check_size(self._stream.width * max(self._stream.sample_aspect_ratio or 1, 1), self._stream.height)
        self._stream.codec_context.options = limit
        self._stream.thread_type = "AUTO"
        return container

    def _survey(self, fallback_fps: float) -> None:
        container = self._reopen()
        format_name = container.format.name
        self._index = index = index_from_header(container, self._stream) or scan_packets(container, self._stream)
        if index.ends_in_broken_packet or is_truncated(self._file, format_name, self._stream):
            raise VideoError.of(self.name, "the file is truncated")

        count = 1 if any(known in format_name for known in _TIMESTAMPED_FORMATS) else _FRAMES_CHECKED
        packets = self._packets_from(0) if index.names_frames else self._all_packets()
        first_frames = list(islice(self._decode(packets), count))
        if not first_frames:
            raise VideoError.of(self.name, "it has no frame that can be decoded")
        self._display = Display(first_frames[0], self._stream.sample_aspect_ratio)
        self.width, self.height = self._display.width, self._display.height
        self._check_size(self.width, self.height)

        if index.names_frames:
            # A stream cut at an open GOP starts with frames that refer to what was cut away.
            index.pts = index.pts[index.pts >= min(first_frames[0].pts or 0, index.keyframe_pts[0])]
            index.names_frames = [frame.pts for frame in first_frames] == index.pts[:count].tolist()
        stated_fps = float(self._stream.guessed_rate or self._stream.average_rate or fallback_fps)
        if index.names_frames:
            self._read_times(stated_fps)
        else:
            self.space_evenly(self._count_frames(), stated_fps)

    def _read_times(self, stated_fps: float) -> None:
        tick = self._stream.time_base
        assert tick is not None
        self.timestamps = (self._index.pts - self._index.pts[0]) * tick.numerator / tick.denominator
        count, last_start = len(self.timestamps), float(self.timestamps[-1])
        mean_gap = last_start / (count - 1) if count > 1 else 1 / stated_fps
        self.duration_seconds = last_start + (float(self._index.last_duration * tick) or mean_gap)
        # Rounded timestamps blur a constant rate, so the stated one is kept where they bear it out.
        self.fps = stated_fps if abs(stated_fps * mean_gap - 1) < _STATED_RATE_TOLERANCE else 1 / mean_gap

    def _count_frames(self) -> int:
        return sum(1 for _ in self._decode(self._all_packets()))

    def _find_by_counting(self, indices: Indices) -> Iterator[av.VideoFrame]:
        frames, position = None, 0
        for index in indices.tolist():
            if frames is None or frames is not self._active_decoding:
                frames, position = self._start(self._all_packets()), 0
            frame = next(islice(frames, index - position, None), None)
            if frame is None:
                raise VideoError.of(self.name, f"frame {index} is damaged or missing")
            position = index + 1
            yield frame

    def _find_by_timestamp(self, indices: Indices) -> Iterator[av.VideoFrame]:
        pts = self._index.pts
        wanted = pts[indices]
        frames, position = None, 0
        for index in indices.tolist():
            keyframe = self._index.keyframe_for(pts[index])
            seeking_saves_work = self._index.keyframe_pts[keyframe] > pts[position]
            if frames is None or frames is not self._active_decoding or seeking_saves_work:
                frames = self._start(self._packets_from(keyframe), wanted)
            frame = _advance(frames, pts[index])
            # After an intra refresh, or at an open GOP, pictures are whole only a while later.
            for back in _KEYFRAMES_BACK:
                if frame is None and keyframe >= back:
                    frames = self._start(self._packets_from(keyframe - back), wanted)
                    frame = _advance(frames, pts[index])
            if frame is None:
                raise VideoError.of(self.name, f"frame {index} is damaged or missing")
            position = index + 1
            yield frame

    def _start(self, packets: Iterator[av.Packet], wanted_pts: Indices | None = None) -> Iterator[av.VideoFrame]:
        """There is one decoder: a read that finds another one active since its last frame starts again."""
        self._active_decoding = self._decode(packets, wanted_pts)
        return self._active_decoding

    def _decode(self, packets: Iterator[av.Packet], wanted_pts: Indices | None = None) -> Iterator[av.VideoFrame]:
        codec = self._stream.codec_context
        for packet in packets:
            is_wanted = wanted_pts is None or packet.pts is None or _contains(wanted_pts, packet.pts)
            codec.skip_frame = "DEFAULT" if is_wanted else "NONREF"
            for frame in self._stream.decode(packet):
                if frame.is_corrupt:  # the decoder hides damage by copying from earlier pictures
                    raise VideoError.of(self.name, "its picture data is damaged")
                yield frame

    def _all_packets(self) -> Iterator[av.Packet]:
        return self._reopen().demux(self._stream)

    def _packets_from(self, keyframe: int) -> Iterator[av.Packet]:
        """Seeking can land after its target, so try ever earlier places until the keyframe comes by."""
        pts, dts = self._index.keyframe_pts[keyframe], self._index.keyframe_dts
        for target in (pts, dts[keyframe], dts[max(keyframe - 1, 0)]):
            assert self._container is not None
            with suppress(av.FFmpegError):
                self._container.seek(int(target), stream=self._stream)
                if packets := _from_keyframe(self._container.demux(self._stream), pts, dts[keyframe]):
                    return packets
        return _from_keyframe(self._all_packets(), pts, dts[keyframe]) or iter(())


def _from_keyframe(packets: Iterator[av.Packet], pts: int, dts: int) -> Iterator[av.Packet] | None:
    first = next((packet for packet in packets if packet.is_keyframe and (packet.pts or 0) >= pts), None)
    return chain([first], packets) if first is not None and (first.pts == pts or first.dts == dts) else None


def _advance(frames: Iterator[av.VideoFrame], pts: int) -> av.VideoFrame | None:
    frame = next((frame for frame in frames if frame.pts is not None and frame.pts >= pts), None)
    return frame if frame is not None and frame.pts == pts else None


def _contains(sorted_values: Indices, value: int) -> bool:
    position = np.searchsorted(sorted_values, value)
    return bool(position < len(sorted_values) and sorted_values[position] == value)
