"""Caching of tensors that depend on shapes alone, such as window indices and masks."""

from collections.abc import Callable
from functools import lru_cache, wraps

import torch

from .private_operators import falling_back_to

_SHAPES_KEPT = 64


def cached_by_shape[**Arguments, Result](build: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    cached = lru_cache(_SHAPES_KEPT)(build)

    def outside_any_export(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return build(*args, **kwargs) if torch.compiler.is_compiling() else cached(*args, **kwargs)  # type: ignore[arg-type]

    @falling_back_to(outside_any_export)
    def as_constant(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with torch.utils._python_dispatch._disable_current_modes():
            return cached(*args, **kwargs)  # type: ignore[arg-type]

    @torch.compiler.assume_constant_result
    @wraps(build)
    def lookup(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        # Cached tensors must be ordinary ones: they outlive an export or an inference_mode block.
        with torch.inference_mode(False):
            return as_constant(*args, **kwargs)

    return lookup
