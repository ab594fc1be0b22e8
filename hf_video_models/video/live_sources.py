"""Telling cameras and streams from files, and connecting to them."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from av.container import InputContainer
from av.video.stream import VideoStream
from huggingface_hub.utils import httpx

from ..files.download import DownloadError, is_camera_feed, is_url, response_of
from .demuxing import open_input

STANDARD_INPUT = "-"

_CAMERA = re.compile(r"camera(?::(?P<name>.+))?|(?P<device>/dev/video[0-9]+|[0-9]{1,2})", re.IGNORECASE)
_SILENCE_SECONDS = 5
_PROBE_SECONDS = 2
# By default FFmpeg would look at five seconds before it gives the first picture.
_QUICK_START = {"analyzeduration": "300000", "fpsprobesize": "3"}


class Connection(NamedTuple):
    container: InputContainer
    stream: VideoStream
    body: _Body | None


def is_live(source: object) -> bool:
    """Say whether a source is a camera, an RTSP address, standard input or an HTTP stream that does not end.

    Args:
        source: any video. An http(s) URL is asked, and if it states no length, it is watched for two seconds.

    Example:
        >>> is_live("rtsp://camera.local/stream"), is_live("camera"), is_live("clip.mp4")
        (True, True, False)
    """
    if not isinstance(source, str):
        return False
    return source == STANDARD_INPUT or is_paced(source) or (is_url(source) and _is_endless(source))


def is_paced(source: str) -> bool:
    """Whether it always comes in real time. A pipe or an HTTP stream may carry a recording."""
    is_camera = _CAMERA.fullmatch(source) is not None and not (Path(source).is_file() or Path(source).is_dir())
    return is_camera or _is_rtsp(source)


def _is_rtsp(source: str) -> bool:
    return source.lower().startswith(("rtsp://", "rtsps://"))


def _is_endless(url: str) -> bool:
    with suppress(DownloadError), response_of(url, _SILENCE_SECONDS) as response:  # a download will name any fault
        if is_camera_feed(response.headers) or "Content-Length" in response.headers:
            return is_camera_feed(response.headers)
        began, blocks = time.monotonic(), response.iter_bytes()
        first = next(blocks, b"")
        if first[4:8] == b"ftyp" and b"mdat" in first and b"mvex" not in first:  # an MP4 that must be read whole
            return False
        return any(time.monotonic() - began > _PROBE_SECONDS for _ in blocks)
    return False


def connect(source: str, stack: ExitStack) -> Connection:
    """The `stack` gets what must be closed, except the container, whose packets may still be decoded."""
    if source == STANDARD_INPUT:
        # Python aborts at exit if a thread is still reading the buffered one.
        unbuffered = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        return Connection(*open_input(unbuffered, _QUICK_START), None)
    if is_url(source):
        response = stack.enter_context(response_of(source, _SILENCE_SECONDS))
        body = _Body(response.iter_bytes(), "chunked" in response.headers.get("Transfer-Encoding", "").lower())
        driver = "mpjpeg" if is_camera_feed(response.headers) else None
        return Connection(*open_input(body, _QUICK_START, driver=driver), body)
    if _is_rtsp(source):
        options = _QUICK_START | {"rtsp_transport": "tcp", "protocol_whitelist": "rtsp,rtsps,tcp,tls"}
        return Connection(*open_input(source, options, driver="rtsp", timeout=_SILENCE_SECONDS), None)
    device, driver, options = _camera(source)
    return Connection(*open_input(device, _QUICK_START | options, driver=driver), None)


def _camera(source: str) -> tuple[str, str, dict[str, str]]:
    match = _CAMERA.fullmatch(source)
    if match is None:
        raise ValueError("A live source is camera, camera:NAME, an rtsp:// or http(s):// address, or - for a pipe.")
    name = match["name"] or match["device"] or "0"
    if sys.platform == "win32":
        if name.isdecimal():
            raise ValueError('On Windows, name the camera as the Device Manager does: "camera:Integrated Camera".')
        return f"video={name}", "dshow", {}
    if sys.platform == "darwin":
        return f"{name}:none", "avfoundation", {"framerate": "30"}
    return f"/dev/video{name}" if name.isdecimal() else name, "v4l2", {}


class _Body:
    """An HTTP body as a file. Unless it `is_chunked`, a cut can look like its end."""

    def __init__(self, blocks: Iterator[bytes], is_chunked: bool) -> None:
        self._blocks, self._held = blocks, b""
        self.is_chunked, self.is_cut = is_chunked, False

    def read(self, size: int) -> bytes:
        try:
            self._held = self._held or next(self._blocks, b"")
        except httpx.HTTPError:  # which cannot pass through FFmpeg
            self.is_cut = True
        block, self._held = self._held[:size], self._held[size:]
        return block
