"""What `track` and `timeline` share for cameras and streams."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from hf_video_models import LiveVideo


def refuse_for_live(**given: object) -> None:
    """By the options' names."""
    for name, value in given.items():
        if value is not None and value is not False:
            raise typer.BadParameter("it needs a file, not a live source", param_hint=f"--{name.replace('_', '-')}")


@contextmanager
def followed(source: str, start: float | None, end: float | None) -> Iterator[LiveVideo]:
    """The first Ctrl-C ends the frames, so that outputs are closed properly. A second one interrupts."""
    from hf_video_models import LiveVideo

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        live.stop()

    with LiveVideo(source, start_seconds=start, end_seconds=end) as live:
        usual = signal.signal(signal.SIGINT, stop)
        try:
            yield live
        finally:
            signal.signal(signal.SIGINT, usual)
