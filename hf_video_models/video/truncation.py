"""Signs that a file ends early. FFmpeg reads most cut files as shorter videos, without complaint."""

import os
from typing import IO

from av.video.stream import VideoStream

_TRANSPORT_SYNC_BYTE = 0x47
_TRANSPORT_PACKETS = {188: 0, 192: 4, 204: 0}  # each size, and the place of its sync byte
_UNKNOWN_RIFF_SIZE = 2**32 - 1


def is_truncated(file: IO[bytes], format_name: str, stream: VideoStream) -> bool:
    """Call this after demuxing, when the index of a fragmented MP4 is complete."""
    position = file.tell()
    size = file.seek(0, os.SEEK_END)
    try:
        if "mp4" in format_name:
            return any(entry.pos + entry.size > size for entry in stream.index_entries)
        if "matroska" in format_name:
            return _matroska_end(file) > size
        if format_name == "avi":
            return _riff_end(file) > size
        return format_name == "mpegts" and not _ends_with_whole_transport_packets(file, size)
    finally:
        file.seek(position)


def _ends_with_whole_transport_packets(file: IO[bytes], size: int) -> bool:
    for packet_size, sync_place in _TRANSPORT_PACKETS.items():
        file.seek(max(size - 3 * packet_size, 0))
        if set(file.read()[sync_place::packet_size]) == {_TRANSPORT_SYNC_BYTE}:
            return True
    return False


def _riff_end(file: IO[bytes]) -> int:
    """An AVI file is one RIFF chunk per gigabyte."""
    end = 0
    file.seek(0)
    while (header := file.read(8)).startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        if length == _UNKNOWN_RIFF_SIZE:
            break
        end = file.tell() + length
        file.seek(end + length % 2)
    return end


def _matroska_end(file: IO[bytes]) -> int:
    """A Matroska file is a header element and a segment element, each a 4-byte id and a variable-length size."""
    end = 0
    for _element in ("header", "segment"):
        file.seek(end + 4)
        field = int.from_bytes(file.read(8).ljust(8, b"\0"))
        width = 65 - field.bit_length()
        if width > 8:
            return 0
        unknown = (1 << 7 * width) - 1  # what live recordings write
        length = (field >> 8 * (8 - width)) & unknown
        if length == unknown:
            return 0
        end += 4 + width + length
    return end
