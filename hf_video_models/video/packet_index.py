"""A table of a stream's frames, made by demuxing alone: headers' frame counts are often absent or wrong."""

from array import array
from dataclasses import dataclass
from itertools import islice

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from .frame_source import Indices

_UNCODED_MPEG4_BYTES = 10
_VP8_SHOW_FRAME = 0x10
_LONG_VIDEO_FRAMES = 2000
_PACKETS_CHECKED = 64
_MODERN_CODECS = ("h264", "hevc", "vp9", "av1", "libdav1d")


@dataclass
class PacketIndex:
    pts: Indices  # of the shown frames, sorted
    last_duration: int
    keyframe_pts: Indices
    keyframe_dts: Indices
    names_frames: bool  # whether each shown frame is one packet with a timestamp of its own
    ends_in_broken_packet: bool

    def keyframe_for(self, pts: int) -> int:
        """The keyframe to decode from. For an open GOP's leading frames, that is the previous GOP's."""
        return max(int(np.searchsorted(self.keyframe_pts, pts, side="right")) - 1, 0)


def index_from_header(container: InputContainer, stream: VideoStream) -> PacketIndex | None:
    """For a long MP4 of constant rate, without reading its data. Otherwise None, with the container at its start.

    The header has decoding times only. At a constant rate they are the display times less a delay, which the first
    and last GOP must confirm. An open GOP's keyframe is shown a little later than this supposes.
    """
    entries = stream.index_entries
    is_complete = "mp4" in container.format.name and len(entries) == stream.frames
    if not is_complete or len(entries) < _LONG_VIDEO_FRAMES or stream.codec_context.name not in _MODERN_CODECS:
        return None
    dts, is_keyframe, is_hidden = np.array([(one.timestamp, one.is_keyframe, one.is_discard) for one in entries]).T
    step, keyframes = int(dts[1] - dts[0]), np.flatnonzero(is_keyframe)
    if step <= 0 or (np.diff(dts) != step).any() or is_hidden.any() or not is_keyframe[0]:
        return None
    head = [packet.pts for packet in islice(container.demux(stream), _PACKETS_CHECKED)]
    pts = dts - dts[0] + (head[0] or 0)
    container.seek(int(pts[keyframes[-1]]), stream=stream)
    tail = [packet.pts for packet in container.demux(stream) if packet.size]
    container.seek(int(min(pts[0], dts[0])), stream=stream)
    if not np.isin(np.array(head + tail), pts).all() or pts[-1] not in tail:
        return None
    return PacketIndex(pts, step, pts[keyframes], dts[keyframes], names_frames=True, ends_in_broken_packet=False)


def scan_packets(container: InputContainer, stream: VideoStream) -> PacketIndex:
    codec = stream.codec_context
    shown, keyframe_pts, keyframe_dts = array("q"), array("q"), array("q")
    latest_pts, last_duration, broken = -(2**63), 0, False
    # AVI stores decoding order only, and FFmpeg cannot guess the display order of these codecs.
    names_frames = not (container.format.name == "avi" and codec.name in ("h264", "hevc") and codec.has_b_frames)
    for packet in container.demux(stream):
        if packet.size == 0:
            continue
        broken = packet.is_corrupt
        if packet.pts is None or _is_uncoded(packet, codec.name):
            names_frames = False
            continue
        if packet.is_keyframe:
            keyframe_pts.append(packet.pts)
            keyframe_dts.append(packet.pts if packet.dts is None else packet.dts)
        if keyframe_pts and not _is_hidden(packet, codec.name):
            shown.append(packet.pts)
            if packet.pts > latest_pts:
                latest_pts, last_duration = packet.pts, packet.duration or 0
    pts, keyframes = np.sort(shown), np.array(keyframe_pts)
    is_ordered = len(pts) > 0 and bool((np.diff(pts) > 0).all() and (np.diff(keyframes) > 0).all())
    return PacketIndex(pts, last_duration, keyframes, np.array(keyframe_dts), names_frames and is_ordered, broken)


def _is_hidden(packet: av.Packet, codec_name: str) -> bool:
    """Frames cut by an edit list, and VP8's alternate references, are decoded but never shown."""
    return packet.is_discard or (codec_name == "vp8" and not memoryview(packet)[0] & _VP8_SHOW_FRAME)


def _is_uncoded(packet: av.Packet, codec_name: str) -> bool:
    """DivX and Xvid write placeholders for repeated frames, and for B-frames packed into another packet."""
    return codec_name == "mpeg4" and packet.size <= _UNCODED_MPEG4_BYTES
