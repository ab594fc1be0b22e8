"""What is learned about a file once, on opening: its frames, their times, and where decoding can start."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import av
import numpy as np
from av.format import Flags

from .clock import disorder, mean_rate, rising_times
from .damage import Span
from .decoder import NO_FRAME, DamageSuspected, Decoder
from .display import Geometry
from .frame_source import Indices, Seconds, check_picture_size
from .packet_table import MODERN_CODECS, NO_TIME, PacketTable, scan_packets, table_from_header
from .truncation import is_truncated
from .video_error import UnplayableError

# With a modern codec, these store one true timestamp per picture. Others are checked against their first frames.
_TIMESTAMPED_FORMATS = ("mp4", "matroska")
_FORMATS_THAT_CANNOT_SEEK = ("obu", "av1")
# These store the order of decoding only, from which FFmpeg cannot guess the order of H.264's and HEVC's pictures.
_DECODING_ORDER_FORMATS = ("avi", "asf")
# Other codecs' keyframes can lean on earlier frames or palettes, so decoding them starts at the first.
_CODECS_WITH_TRUE_KEYFRAMES = (
    *("h263", "h264", "hevc", "vvc", "vp6", "vp8", "vp9", "av1", "libdav1d", "libvpx", "theora", "ffv1", "flv"),
    *("mpeg1video", "mpeg2video", "mpeg4", "msmpeg4", "wmv", "vc1", "rv", "rawvideo"),
)
_FRAMES_CHECKED = 8
_FURTHEST_REORDERING = 64
_START_PRECISION_SECONDS = 2e-6  # containers round their start to microseconds


@dataclass(frozen=True)
class FrameIndex:
    packets: PacketTable
    frames: Indices  # for each packet, the index of its frame, or NO_FRAME
    entry_packets: Indices  # where decoding can start
    entry_frames: Indices  # the first frame that is right from there
    may_seek: bool
    may_skip: bool  # whether packets that are not wanted can be left out
    timestamps: Seconds
    duration_seconds: float
    fps: float
    geometry: Geometry
    is_truncated: bool
    lost_data: list[int]  # frames at which the container misses data
    undecodable: list[int]  # frames that are already known to decode with errors

    def frame_of(self, number: int, packet: av.Packet) -> int:
        if self.packets.is_from_header:
            return int(np.searchsorted(self.packets.pts, packet.pts or 0))
        return int(self.frames[number])

    def entry_for(self, frame: int) -> int:
        """For an open GOP's leading frames, this is the previous GOP's keyframe."""
        return max(int(np.searchsorted(self.entry_frames, frame, side="right")) - 1, 0)

    def spoilt_by(self, frame: int) -> Span:
        """Damage spreads up to the next keyframe."""
        following = self.entry_frames[self.entry_for(frame) + 1 :]
        end = self.timestamps[following[0]] if len(following) else self.duration_seconds
        return float(self.timestamps[frame]), float(end)


@dataclass
class _Order:
    """The packets whose frames are shown, in the order of showing, and the times that the file states for them."""

    packets: Indices
    ticks: Seconds
    first_frame: av.VideoFrame
    undecodable: list[int]
    is_by_timestamps: bool


def index_frames(decoder: Decoder, fallback_fps: float) -> FrameIndex:
    container, stream = decoder.container, decoder.stream
    decoder.mark_as_read()
    table = table_from_header(container, stream) or scan_packets(container, stream)
    is_cut = len(table) - 1 in table.corrupt or is_truncated(decoder.file, container.format.name, stream)
    codec = stream.codec_context.codec
    may_seek = codec.intra_only or codec.name.startswith(_CODECS_WITH_TRUE_KEYFRAMES)
    may_seek &= container.format.name not in _FORMATS_THAT_CANNOT_SEEK
    stated_fps = float(stream.guessed_rate or stream.average_rate or fallback_fps)
    try:
        order = _order(decoder, table, may_seek)
    except DamageSuspected:
        decoder.slow_down()
        order = _order(decoder, table, may_seek)
    if order is None:
        raise UnplayableError("the file is truncated" if is_cut else "it has no frame that can be decoded")
    geometry = Geometry.of(order.first_frame, float(decoder.stream.sample_aspect_ratio or 1))
    check_picture_size(geometry.width, geometry.height)

    frames = np.full(len(table), NO_FRAME)
    frames[order.packets] = np.arange(len(order.packets))
    entries = _entry_packets(table, order, frames, may_seek)
    timestamps = _timestamps(decoder, table, order, stated_fps)
    fps = mean_rate(timestamps, stated_fps)
    last_duration = float(table.last_duration * (decoder.stream.time_base or 0)) or 1 / fps
    latest_frame = np.where(frames == NO_FRAME, np.maximum.accumulate(frames), frames).clip(0)
    return FrameIndex(
        packets=table,
        frames=frames,
        entry_packets=entries,
        entry_frames=np.concatenate([[0], frames[entries[1:]]]),
        may_seek=may_seek,
        may_skip=order.is_by_timestamps,
        timestamps=timestamps,
        duration_seconds=float(timestamps[-1]) + last_duration,
        fps=fps,
        geometry=geometry,
        is_truncated=is_cut,
        lost_data=latest_frame[[number for number in table.corrupt if not _is_at_a_join(table, number)]].tolist(),
        undecodable=latest_frame[order.undecodable].tolist(),
    )


def _order(decoder: Decoder, table: PacketTable, may_seek: bool) -> _Order | None:
    return _order_by_timestamps(decoder, table, may_seek) or _order_by_decoding(decoder, table)


def _order_by_timestamps(decoder: Decoder, table: PacketTable, may_seek: bool) -> _Order | None:
    """None unless each shown frame is one packet with a timestamp of its own."""
    format_name, codec = decoder.container.format.name, decoder.stream.codec_context
    is_guessed = format_name in _DECODING_ORDER_FORMATS and codec.name in ("h264", "hevc") and codec.has_b_frames
    if is_guessed or table.has_placeholders or not table.is_keyframe.any():
        return None
    start = int(table.is_keyframe.argmax()) if may_seek else 0
    shown = start + np.flatnonzero(table.is_shown[start:])
    positions = table.pts[shown].argsort(kind="stable")
    packets, pts = shown[positions], table.pts[shown[positions]]
    if not len(shown) or pts[0] == NO_TIME or (np.diff(pts) == 0).any():
        return None
    if np.abs(positions - np.arange(len(positions))).max() > _FURTHEST_REORDERING:
        return None

    is_trusted = codec.name in MODERN_CODECS and any(known in format_name for known in _TIMESTAMPED_FORMATS)
    count = 1 if is_trusted else _FRAMES_CHECKED
    first = list(islice(_numbered_frames(decoder, table, start, may_seek, []), count))
    if not first:
        return None
    # A stream cut at an open GOP starts with frames that refer to what was cut away.
    packets = packets[pts >= min(table.pts[first[0].pts], table.pts[start])]
    if [frame.pts for frame in first] != packets[:count].tolist():
        return None
    has_only_dts = format_name in _DECODING_ORDER_FORMATS and not codec.has_b_frames
    ticks = _with_gaps((table.dts if has_only_dts else table.pts)[packets])
    return _Order(packets, ticks, first[0], [], is_by_timestamps=True)


def _order_by_decoding(decoder: Decoder, table: PacketTable) -> _Order | None:
    damaged: list[int] = []
    first_frame = None
    dts_by_packet: dict[int | None, float] = {}
    for frame in _numbered_frames(decoder, table, 0, False, damaged):
        first_frame = first_frame or frame
        dts_by_packet.setdefault(frame.pts, np.nan if frame.dts is None else frame.dts)
    if first_frame is None:
        return None
    packets, dts = np.array(list(dts_by_packet)), np.array(list(dts_by_packet.values()), dtype=np.float64)
    pts = _with_gaps(table.pts[packets])
    # As FFmpeg does, take whichever of the two kinds of timestamp has fewer faults.
    is_guessed = decoder.container.format.name in _DECODING_ORDER_FORMATS
    ticks = dts if is_guessed or disorder(dts) < disorder(pts) else np.where(np.isnan(pts), dts, pts)
    # Packets before the first keyframe refer to what was never recorded.
    undecodable = [number for number in damaged if number >= table.is_keyframe.argmax()]
    return _Order(packets, ticks, first_frame, undecodable, is_by_timestamps=False)


def _with_gaps(ticks: Indices) -> Seconds:
    return np.where(ticks == NO_TIME, np.nan, ticks)


def _numbered_frames(
    decoder: Decoder, table: PacketTable, start: int, may_seek: bool, damaged: list[int]
) -> Iterator[av.VideoFrame]:
    """Each frame has the number of its packet as its `pts`."""

    def numbered() -> Iterator[av.Packet]:
        for number, packet in decoder.packets_from(table, start, may_seek=may_seek):
            packet.pts = number
            yield packet

    frames = decoder.decode(numbered(), lambda _: True, damaged.append)
    return (frame for frame in frames if frame.pts is not None and 0 <= frame.pts < len(table))


def _entry_packets(table: PacketTable, order: _Order, frames: Indices, may_seek: bool) -> Indices:
    if not may_seek:
        return np.zeros(1, dtype=np.int64)
    first = int(table.is_keyframe.argmax()) if order.is_by_timestamps else 0
    later = np.flatnonzero(table.is_keyframe & (frames > 0))
    return np.concatenate([[first], later[frames[later] == np.maximum.accumulate(frames[later])]])


def _timestamps(decoder: Decoder, table: PacketTable, order: _Order, stated_fps: float) -> Seconds:
    """A player's clock starts with the earliest stream, which may be the sound."""
    container, tick = decoder.container, decoder.stream.time_base or Fraction(0)
    flags = Flags(container.format.flags)
    if flags & Flags.no_timestamps and not order.is_by_timestamps:
        return np.arange(len(order.packets)) / stated_fps
    can_jump = bool(flags & Flags.ts_discont)
    first = np.nan_to_num(order.ticks[0])
    times = rising_times((order.ticks - first) * tick.numerator / tick.denominator, stated_fps, clock_can_jump=can_jump)
    start = float(first * tick) + times[0]
    if container.format.name in _DECODING_ORDER_FORMATS:  # their times are late by the frames that a decoder holds back
        start -= decoder.stream.codec_context.reorder_depth / stated_fps
    delay = 0.0 if container.start_time is None else start - container.start_time / av.time_base
    return times - times[0] + (delay if delay > _START_PRECISION_SECONDS else 0.0)


def _is_at_a_join(table: PacketTable, number: int) -> bool:
    """Where two transport streams were joined, the packet counter and the clock start anew, and nothing is lost."""
    nearby = table.dts[max(number - 1, 0) : number + 4]
    return bool((np.diff(nearby[nearby != NO_TIME]) < 0).any())
