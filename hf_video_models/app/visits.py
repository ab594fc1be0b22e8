"""Each visitor's jobs. They take turns with those of other visitors, and end when they are no longer wanted."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from ..files.background import abandoned_when, stop_if_abandoned
from ..files.messages import logger
from ..video.reader import VideoReader, opened
from .answers import Work

MAX_VIDEO_SECONDS = 600
JOBS_AT_ONCE = 2

_POLL_SECONDS = 0.1


@contextmanager
def reading(video: str | None) -> Iterator[VideoReader]:
    """Errors in the block name the video without the server's folders."""
    if not video:
        raise ValueError("Upload or record a video first.")
    try:
        with opened(video) as reader:
            if reader.duration_seconds > MAX_VIDEO_SECONDS:
                raise ValueError(f"This app takes videos of up to {MAX_VIDEO_SECONDS // 60} minutes.")
            yield reader
    except ValueError as error:
        raise ValueError(str(error).replace(video, Path(video).name)) from None


class Job:
    """`inputs` begin with the video. Once it `is_over`, it has a `result` or an `error`, unless it was stopped."""

    def __init__(self, inputs: tuple, folder: Path) -> None:
        self.inputs, self.folder = inputs, folder
        self.is_waiting, self.share_done = True, 0.0
        self.result: object = None
        self.error: str | None = None
        self.is_over = threading.Event()

    def stop(self) -> None:
        self.is_over.set()

    def run(self, answer: Callable[..., object], turns: threading.Semaphore | None) -> None:
        try:
            with suppress(CancelledError), abandoned_when(self.is_over), self._turn(turns) if turns else nullcontext():
                self.is_waiting = False
                with reading(self.inputs[0]) as reader:
                    self.result = answer(Work(reader, self._progress, self.folder), *self.inputs[1:])
        except ValueError as error:
            self.error = str(error)
        except Exception:  # its text could show the server's files
            logger.exception("A visitor's job failed.")
            self.error = "Something went wrong. The server's log has the cause."
        finally:
            self.is_over.set()

    @contextmanager
    def _turn(self, turns: threading.Semaphore) -> Iterator[None]:
        while not turns.acquire(timeout=_POLL_SECONDS):
            stop_if_abandoned()
        try:
            yield
        finally:
            turns.release()

    def _progress(self, done: int, total: int) -> None:
        if self.is_over.is_set():
            raise CancelledError
        self.share_done = done / total


class Visit:
    """The latest job of each of the page's panels. Their files last as long as the visit or a running job does."""

    def __init__(self, turns: threading.Semaphore) -> None:
        self.jobs: dict[str, Job] = {}
        self._turns, self._scratch = turns, tempfile.TemporaryDirectory(prefix="hf-video-")

    def start(self, panel: str, answer: Callable[..., object], inputs: tuple, *, takes_turns: bool = True) -> Job:
        job = Job(inputs, Path(tempfile.mkdtemp(dir=self._scratch.name)))
        earlier, self.jobs[panel] = self.jobs.get(panel), job
        if earlier:
            earlier.stop()
        threading.Thread(target=lambda: job.run(answer, self._turns if takes_turns else None), daemon=True).start()
        return job

    def stop(self, panel: str) -> None:
        if job := self.jobs.get(panel):
            job.stop()


class Visits:
    """By Gradio's name for each open page."""

    def __init__(self) -> None:
        self._open: dict[str | None, Visit] = {}
        self._turns = threading.Semaphore(JOBS_AT_ONCE)

    def new(self) -> Visit:
        return Visit(self._turns)

    def of(self, session: str | None) -> Visit:
        return self._open.get(session) or self._open.setdefault(session, self.new())

    def leave(self, session: str | None) -> None:
        if visit := self._open.pop(session, None):
            for panel in list(visit.jobs):
                visit.stop(panel)
