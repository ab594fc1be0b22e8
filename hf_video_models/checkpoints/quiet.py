"""Keeping transformers' bars and reports for loading and saving weights out of our output."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils.logging import ERROR, get_verbosity, set_tqdm_hook, set_verbosity


@contextmanager
def without_weight_bars() -> Iterator[None]:
    """The Hub's download bars stay."""
    previous = set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(previous)


@contextmanager
def without_load_reports() -> Iterator[None]:
    """For a caller that checks the missing weights itself."""
    previous = get_verbosity()
    set_verbosity(max(previous, ERROR))
    try:
        yield
    finally:
        set_verbosity(previous)
