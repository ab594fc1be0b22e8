"""Approximate modes, by name: fewer bits, and fewer tokens."""

import timeit

import torch
from torch import nn

from ...files.messages import logger
from ..layers.int8_linear import Int8Linear
from ..layers.linear import Linear, is_plain
from .base_config import require_choice
from .pretrained import VideoPreTrainedModel

PRECISIONS = ("float32", "bfloat16", "float16", "int8")

_LEAST_INT8_WIDTH = 192  # narrower layers spend more on rounding their input than they save
_PROBE_SHAPE = (256, 512)


def use_fast_mode(
    model: VideoPreTrainedModel, precision: str = "float32", *, token_merging: float | None = None
) -> VideoPreTrainedModel:
    """Change a model, in place, to run faster and less exactly. Warns if the precision is slower on this processor.

    Args:
        precision: one of `PRECISIONS`. An int8 model runs on x86 processors, and cannot be trained or saved.
        token_merging: the share of its tokens that each TimeSformer or MTV layer merges with similar ones.
            By default it stays as the config has it; 0 turns it off.

    Example:
        >>> model, _ = load_model("my_model")
        >>> use_fast_mode(model, "bfloat16").dtype
        torch.bfloat16
    """
    require_choice("precision", precision, PRECISIONS)
    if token_merging is not None and hasattr(model.config, "token_merging"):
        model.config.token_merging = token_merging
        model.config.check()
    elif token_merging:
        raise ValueError(f"Token merging is for TimeSformer and MTV, not for {model.config.model_type}.")
    if precision == "int8" and not (model.device.type == "cpu" and Int8Linear.is_supported()):
        raise ValueError("int8 runs only on x86 processors. Use float16 or bfloat16 here.")
    if precision != "float32" and model.device.type == "cpu" and (ratio := relative_time(precision)) > 1:
        logger.warning(
            f"{precision} is slower than float32 on this processor: a matrix product takes {ratio:.1f} times as long."
        )
    return _quantised(model.float()) if precision == "int8" else model.to(getattr(torch, precision))


def _quantised(model: VideoPreTrainedModel) -> VideoPreTrainedModel:
    for path, layer in list(model.base_model.named_modules()):
        # A text encoder runs once for a job, so rounding it would only cost accuracy.
        if is_plain(layer) and min(layer.weight.shape) >= _LEAST_INT8_WIDTH and ".text_" not in path:
            model.base_model.set_submodule(path, Int8Linear(layer))
    return model.eval()


@torch.no_grad()
def relative_time(precision: str) -> float:
    """Of one linear layer in this precision, against float32, measured now."""
    width = _PROBE_SHAPE[1]

    def seconds(layer: nn.Module, dtype: torch.dtype) -> float:
        inputs = torch.ones(_PROBE_SHAPE, dtype=dtype)
        return min(timeit.repeat(lambda: layer(inputs), number=1, repeat=5))

    with torch.random.fork_rng(devices=[]):
        layer = Linear(width, 2 * width)
    reference = seconds(layer, torch.float32)
    if precision == "int8":
        return seconds(Int8Linear(layer), torch.float32) / reference
    return seconds(layer.to(getattr(torch, precision)), getattr(torch, precision)) / reference
