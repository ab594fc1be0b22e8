"""Intersection over union, for segments and boxes, in NumPy and in PyTorch."""

import numpy as np
import torch


def iou[Array: (np.ndarray, torch.Tensor)](first: Array, second: Array) -> Array:
    """The last axis holds the low corner and then the high one: (start, end), or (left, top, right, bottom).

    The other axes broadcast. An inverted shape is an empty one, and NaN stays NaN.
    """
    axes = first.shape[-1] // 2
    (low, high), (other_low, other_high) = ((shape[..., :axes], shape[..., axes:]) for shape in (first, second))
    common = _size(low.clip(min=other_low), high.clip(max=other_high))
    return common / (_size(low, high) + _size(other_low, other_high) - common).clip(min=1e-12)


def _size[Array: (np.ndarray, torch.Tensor)](low: Array, high: Array) -> Array:
    return (high - low).clip(min=0).prod(-1)
