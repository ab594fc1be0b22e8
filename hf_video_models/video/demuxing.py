"""Opening a container, and reading the packets of the stream that a player would show."""

from collections.abc import Iterator
from typing import IO, Protocol

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from ..files.background import stop_if_abandoned
from ..files.limits import MAX_PICTURE_PIXELS
from .frame_source import check_picture_size
from .video_error import UnplayableError

# FFmpeg would otherwise draw text files as terminal art.
_TEXT_FORMATS = frozenset({"tty", "bin", "xbin", "adf", "idf"})
_DEFAULT_STREAM_BONUS = 5_000_000  # in pixels, as the ffmpeg command counts it
_ERRORS_IN_A_ROW = 100


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def open_container(file: IO[bytes]) -> tuple[InputContainer, VideoStream]:
    file.seek(0)
    if not file.read(1):
        raise UnplayableError("the file is empty")
    file.seek(0)
    return open_input(file)


def open_input(
    source: str | Readable,
    options: dict[str, str] | None = None,
    *,
    driver: str | None = None,
    timeout: float | None = None,
) -> tuple[InputContainer, VideoStream]:
    """`source` is a file object or, with a `driver`, a device or an address."""
    limit: dict = {"max_pixels": str(MAX_PICTURE_PIXELS)}
    # With no protocol allowed, a playlist or concat script cannot open other files or addresses.
    options = {"protocol_whitelist": "none"} | (options or {})
    container = av.open(source, "r", driver, limit, options, timeout=timeout)
    try:
        stream = _shown_stream(container)
        codec = stream.codec_context
        check_picture_size(round(codec.width * max(stream.sample_aspect_ratio or 1, 1)), codec.height)
    except BaseException:
        container.close()
        raise
    codec.options = limit
    return container, stream


def _shown_stream(container: InputContainer) -> VideoStream:
    """The one marked as the default, else the largest: cameras also store a small preview."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams or container.format.name in _TEXT_FORMATS:
        raise UnplayableError("it has no video stream")
    known = [stream for stream in streams if stream.codec_context is not None]
    if not known:
        raise UnplayableError("its video codec is unknown")

    def merit(stream: VideoStream) -> int:
        pixels = stream.codec_context.width * stream.codec_context.height
        return pixels + (_DEFAULT_STREAM_BONUS if pixels and stream.disposition & Disposition.default else 0)

    return max(known, key=merit)


def packets_of(container: InputContainer, *streams: VideoStream) -> Iterator[av.Packet | None]:
    """The packets from the container's position on, by default of all streams. None marks an unreadable part."""
    errors = 0
    while errors < _ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(*streams):
                stop_if_abandoned()
                errors = 0
                if packet.size:
                    yield packet
            return
        except IndexError:  # PyAV trips at the end of a file in which a new stream appeared
            return
        except av.FFmpegError:
            if not errors:
                yield None
            errors += 1
