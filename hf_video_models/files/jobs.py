"""What lasts for one job, such as a training run, that reads the same videos again and again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .local_copies import reusing_downloads
from .messages import each_warning_once

_fingerprints: ContextVar[dict[str, str] | None] = ContextVar("fingerprints", default=None)


@contextmanager
def one_job() -> Iterator[None]:
    """Within it, a file is downloaded, fingerprinted and warned about once."""
    outer = _fingerprints.get()
    _fingerprints.set({} if outer is None else outer)
    try:
        with each_warning_once(), reusing_downloads():
            yield
    finally:
        _fingerprints.set(outer)


def remembered(address: str, compute: Callable[[], str]) -> str:
    known = _fingerprints.get()
    if known is None:
        return compute()
    return known.get(address) or known.setdefault(address, compute())
