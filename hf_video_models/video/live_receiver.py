"""Taking a live source's packets as they come, on a thread that nothing else delays."""

import threading
import time
from contextlib import ExitStack
from queue import SimpleQueue
from typing import NamedTuple

import av
from av.container import InputContainer

from ..files.download import DownloadError
from ..files.messages import logger
from .live_sources import STANDARD_INPUT, Connection, connect, is_paced
from .video_error import UnplayableError, VideoError

TICKS_PER_SECOND = 1_000_000
RETRY_SECONDS = 30.0

_RETRY_PAUSE_SECONDS = 0.5
_MOST_WAITING_BYTES = 256 << 20
_USUAL_FPS, _FPS_RANGE = 30.0, (1, 240)
_LONGEST_STEP_SECONDS = 5  # between a live stream's timestamps. After a longer one, its clock was set.
# A server may send its backlog at once, so a source is a recording only if it stays fast for some seconds.
_FAST_SECONDS, _FAST_PACE = 4, 1.5
_FAULTS = (av.FFmpegError, OSError, UnplayableError, IndexError)


class Arrival(NamedTuple):
    """The packet's `pts` is in ticks since the stream began, over all its connections."""

    packet: av.Packet
    clock: float


class Ending(NamedTuple):
    """Whoever takes this closes the container."""

    container: InputContainer


class Receiver:
    """`items` ends with None. `is_real_time` is None until that is known, and `error` says why it gave up."""

    def __init__(self, source: str, name: str) -> None:
        self._source, self._name = source, name
        self.items: SimpleQueue[Arrival | Ending | None] = SimpleQueue()
        self.is_real_time = True if is_paced(source) else None
        self.fps = _USUAL_FPS
        self.error: Exception | None = None
        self.bytes_taken = self._bytes_received = 0
        self._closed = threading.Event()
        self._began: float | None = None
        self._latest_seconds = 0.0
        self._last_heard = time.monotonic()
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        try:
            self._keep_connected()
        except Exception as error:  # for the reading thread to raise
            self.error = error
        finally:
            self.items.put(None)

    def _keep_connected(self) -> None:
        while not self._closed.is_set():
            received = self._bytes_received
            cause = self._one_connection()
            if cause is None or self._closed.is_set():
                return
            can_retry = self._began is not None and self._source != STANDARD_INPUT and self.is_real_time is not False
            if not can_retry or time.monotonic() - self._last_heard > RETRY_SECONDS:
                raise VideoError.of(self._name, cause)
            if self._bytes_received > received:
                logger.warning(f"The connection to {self._name} broke. Trying again.")
            self._closed.wait(_RETRY_PAUSE_SECONDS)

    def _one_connection(self) -> str | None:
        """Why it broke, or None if the stream ended."""
        try:
            with ExitStack() as stack:
                connection = connect(self._source, stack)
                stack.callback(self._finish, connection.container)
                self._receive(connection)
        except _FAULTS as error:
            # FFmpeg's own message has the address, which may hold a password.
            return str(error if isinstance(error, DownloadError) else getattr(error, "strerror", None) or error)
        has_ended = self._source == STANDARD_INPUT
        if (body := connection.body) is not None:
            has_ended = not body.is_cut and (body.is_chunked or self.is_real_time is False)
        return None if has_ended else "the stream stopped"

    def _finish(self, container: InputContainer) -> None:
        if self._closed.is_set():
            container.close()
        else:
            self.items.put(Ending(container))

    def _receive(self, connection: Connection) -> None:
        stream, is_camera_feed = connection.stream, connection.container.format.name == "mpjpeg"
        stream.codec_context.thread_type = "AUTO"
        rate = float(stream.guessed_rate or stream.average_rate or 0)
        self.fps = rate if _FPS_RANGE[0] <= rate <= _FPS_RANGE[1] else _USUAL_FPS
        self.is_real_time = is_camera_feed or self.is_real_time
        offset, pace = None, _Pace()
        for number, packet in enumerate(packet for packet in connection.container.demux(stream) if packet.size):
            now = self._last_heard = time.monotonic()
            self._began = self._began or now
            own = number / self.fps if packet.pts is None else float(packet.pts * packet.time_base)
            own = now if is_camera_feed else own  # which has no timestamps
            if offset is None or (
                self.is_real_time and abs(own + offset - self._latest_seconds) > _LONGEST_STEP_SECONDS
            ):
                offset = max(now - self._began, self._latest_seconds) - own
            self._latest_seconds = max(self._latest_seconds, own + offset)
            packet.pts, packet.dts = round((own + offset) * TICKS_PER_SECOND), None
            if self.is_real_time is None:
                self.is_real_time = pace.verdict(now, self._latest_seconds)
            self._bytes_received += packet.size
            self.items.put(Arrival(packet, now))
            while self._bytes_received - self.bytes_taken > _MOST_WAITING_BYTES and not self._closed.wait(0.01):
                self.is_real_time = bool(self.is_real_time)
            if self._closed.is_set():
                return


class _Pace:
    """Compares a stream's clock with the wall's, second by second."""

    def __init__(self) -> None:
        self._marks: list[tuple[float, float]] = []

    def verdict(self, now: float, seconds: float) -> bool | None:
        """Whether the stream comes in real time, or None while that is open."""
        if not self._marks or now - self._marks[-1][0] >= 1:
            self._marks.append((now, seconds))
            if len(self._marks) > 1 and seconds - self._marks[-2][1] < _FAST_PACE * (now - self._marks[-2][0]):
                return True
        return False if len(self._marks) > _FAST_SECONDS else None
