"""A table of a stream's packets, made by demuxing alone: headers' frame counts are often absent or wrong."""

from array import array
from dataclasses import dataclass, field
from itertools import islice

import av
import numpy as np
from av.container import InputContainer
from av.packet import PacketSideData
from av.video.stream import VideoStream
from numpy.typing import NDArray

from .demuxing import packets_of
from .frame_source import Indices

NO_TIME = -(2**63)
MODERN_CODECS = ("h264", "hevc", "vp9", "av1", "libdav1d")

_UNCODED_MPEG4_BYTES = 10
_VP8_SHOW_FRAME = 0x10
_LONG_VIDEO_FRAMES = 2000
_PACKETS_CHECKED = 64
_MATROSKA_OVERHEAD_BYTES = 100
_RIFF_HEADER_BYTES = 8


@dataclass
class PacketTable:
    """A row for each packet, in the order of the file. A packet's row is its number."""

    pts: Indices
    dts: Indices
    position: Indices
    size: Indices
    is_keyframe: NDArray[np.bool_]
    is_shown: NDArray[np.bool_]
    last_duration: int
    is_from_header: bool = False  # then `pts` is sorted, and says nothing about single packets
    has_placeholders: bool = False
    corrupt: list[int] = field(default_factory=list)
    palettes: dict[int, PacketSideData] = field(default_factory=dict)  # each holds until the next

    def __len__(self) -> int:
        return len(self.pts)

    def number_of(self, packet: av.Packet) -> int | None:
        """Timestamps are guesses after a seek in many formats, so a packet is known by its place in the file."""
        matches = np.flatnonzero(self.position == packet.pos)
        matches = matches[self.size[matches] == packet.size]
        return int(matches[0]) if len(matches) == 1 else None


def table_from_header(container: InputContainer, stream: VideoStream) -> PacketTable | None:
    """For a long MP4 of constant rate, without reading its data. Otherwise None, with the container at its start.

    The header has decoding times only. At a constant rate they are the display times less a delay, which the first
    and last GOP must confirm. An open GOP's keyframe is shown a little later than this supposes.
    """
    entries = stream.index_entries
    is_complete = "mp4" in container.format.name and len(entries) == stream.frames
    if not is_complete or len(entries) < _LONG_VIDEO_FRAMES or stream.codec_context.name not in MODERN_CODECS:
        return None
    rows = [(one.timestamp, one.pos, one.size, one.is_keyframe, one.is_discard) for one in entries]
    dts, position, size, is_keyframe, is_hidden = np.array(rows).T
    step = int(dts[1] - dts[0])
    if step <= 0 or (np.diff(dts) != step).any() or is_hidden.any() or not is_keyframe[0]:
        return None
    head = [packet and packet.pts for packet in islice(packets_of(container, stream), _PACKETS_CHECKED)]
    pts = dts - dts[0] + (next(iter(head), None) or 0)
    container.seek(int(pts[np.flatnonzero(is_keyframe)[-1]]), stream=stream)
    tail = [packet and packet.pts for packet in packets_of(container, stream)]
    container.seek(int(min(pts[0], dts[0])), stream=stream)
    if None in head + tail or not np.isin(np.array(head + tail), pts).all() or pts[-1] not in tail:
        return None
    return PacketTable(pts, dts, position, size, is_keyframe == 1, is_hidden == 0, step, is_from_header=True)


def scan_packets(container: InputContainer, stream: VideoStream) -> PacketTable:
    codec = stream.codec_context.name
    rows, corrupt, palettes = array("q"), [], {}
    number, latest_pts, last_duration, has_placeholders = 0, NO_TIME, 0, False
    holes = _Holes() if "matroska" in container.format.name else None
    for packet in packets_of(container) if holes else packets_of(container, stream):
        if packet is None:
            corrupt.append(max(number - 1, 0))
            continue
        if holes:
            holes.note(packet, number)
        if packet.stream_index != stream.index:
            continue
        if packet.is_corrupt:
            corrupt.append(number)
        if packet.has_sidedata("palette"):
            palettes[number] = packet.get_sidedata("palette")
        pts, dts = (NO_TIME if time is None else time for time in (packet.pts, packet.dts))
        is_shown = not _is_hidden(packet, codec)
        rows.extend((pts, dts, -1 if packet.pos is None else packet.pos, packet.size, packet.is_keyframe, is_shown))
        if is_shown and pts >= latest_pts:
            latest_pts, last_duration = pts, packet.duration or 0
        has_placeholders |= _is_placeholder(packet, codec)
        number += 1
    all_pts, all_dts, position, size, keyframes, shown = np.array(rows, dtype=np.int64).reshape(-1, 6).T
    if holes:
        corrupt += holes.that_lost_time(all_pts)
    elif container.format.name == "avi":
        corrupt += _before_unread_entries(stream, position)
    return PacketTable(
        all_pts,
        all_dts,
        position,
        size,
        keyframes == 1,
        shown == 1,
        last_duration,
        has_placeholders=has_placeholders,
        corrupt=corrupt,
        palettes=palettes,
    )


class _Holes:
    """FFmpeg passes over damage in Matroska without a sign, so look for bytes that belong to no packet."""

    def __init__(self) -> None:
        self._end: int | None = None
        self._numbers: list[int] = []

    def note(self, packet: av.Packet, next_number: int) -> None:
        start = packet.pos or 0
        if self._end is not None and start - self._end > _MATROSKA_OVERHEAD_BYTES:
            self._numbers.append(next_number)
        # The packets of one laced block share a position.
        self._end = max(start, self._end or 0) + packet.size + sum(part.data_size for part in packet.iter_sidedata())

    def that_lost_time(self, pts: Indices) -> list[int]:
        inside = [number for number in self._numbers if 0 < number < len(pts)]
        times = np.sort(pts)
        usual_step = np.median(np.diff(times)) if inside else 0
        return [number - 1 for number in inside if times[number] - times[number - 1] > 1.5 * usual_step]


def _before_unread_entries(stream: VideoStream, position: Indices) -> list[int]:
    """The last packet before each one that an AVI's index lists and that could not be read."""
    if len(stream.index_entries) <= len(position):
        return []
    listed = np.array([entry.pos + _RIFF_HEADER_BYTES for entry in stream.index_entries if entry.size])
    return np.unique((np.searchsorted(position, listed[~np.isin(listed, position)]) - 1).clip(0)).tolist()


def _is_hidden(packet: av.Packet, codec_name: str) -> bool:
    """Frames cut by an edit list, and VP8's alternate references, are decoded but never shown."""
    return packet.is_discard or (codec_name == "vp8" and not memoryview(packet)[0] & _VP8_SHOW_FRAME)


def _is_placeholder(packet: av.Packet, codec_name: str) -> bool:
    """DivX and Xvid write placeholders for repeated frames, and for B-frames packed into another packet."""
    return codec_name == "mpeg4" and packet.size <= _UNCODED_MPEG4_BYTES
