"""Keeping transformers' bars for loading and saving weights, which last an instant, out of our output."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils.logging import set_tqdm_hook


@contextmanager
def without_weight_bars() -> Iterator[None]:
    """The Hub's download bars stay."""
    previous = set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(previous)
