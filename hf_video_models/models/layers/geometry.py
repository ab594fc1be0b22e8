"""Caching of tensors that depend on shapes alone, such as window indices and masks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

import torch

from .private_operators import falling_back_to

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SHAPES_KEPT = 64
_in_use: ContextVar[list[object] | None] = ContextVar("tables in use", default=None)


@contextmanager
def tables_in_use() -> Iterator[list[object]]:
    """Collects what the block looks up, for a caller that needs it to outlive the cache."""
    tables: list[object] = []
    token = _in_use.set(tables)
    try:
        yield tables
    finally:
        _in_use.reset(token)


def cached_by_shape(build: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    cached = lru_cache(_SHAPES_KEPT)(build)

    def outside_any_export(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        is_tracing = torch.compiler.is_compiling() or torch.jit.is_tracing()
        return build(*args, **kwargs) if is_tracing else cached(*args, **kwargs)  # type: ignore[arg-type]

    @falling_back_to(outside_any_export)
    def as_constant(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with torch.utils._python_dispatch._disable_current_modes():
            return cached(*args, **kwargs)  # type: ignore[arg-type]

    @torch.compiler.assume_constant_result
    @wraps(build)
    def lookup(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # Cached tensors must be ordinary ones: they outlive an export or an inference_mode block.
        with torch.inference_mode(False):
            table = as_constant(*args, **kwargs)
        if (tables := _in_use.get()) is not None:
            tables.append(table)
        return table

    return lookup
