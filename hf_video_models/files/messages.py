"""Warnings for the user, on standard error. `transformers.logging.set_verbosity_error()` silences them."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils.logging import get_logger


class _ToStandardError(logging.Handler):
    """transformers' handler keeps the stream that it started with, which a notebook or a caller may have replaced."""

    def emit(self, record: logging.LogRecord) -> None:
        print(*map(printable, record.getMessage().splitlines()), sep="\n", file=sys.stderr, flush=True)


logger = get_logger("transformers.hf_video_models")
logger.handlers, logger.propagate = [_ToStandardError()], False


def printable(text: str) -> str:
    """File names can hold characters that move a terminal's cursor, and bytes that are no characters."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


@contextmanager
def each_warning_once() -> Iterator[None]:
    """For work that reads the same videos again and again."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        count = len(seen)
        seen.add(record.getMessage())
        return len(seen) > count

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
