"""Running a model in fewer bits."""

from typing import Any

import torch

PRECISIONS = ("float32", "bfloat16", "float16", "int8")


def set_precision(model: Any, precision: str) -> Any:
    return model.to(getattr(torch, precision))
