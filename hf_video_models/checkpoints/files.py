"""A checkpoint file of any supported format, unwrapped to its weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, load_file

from .flax_files import read_flax_file, starts_map
from .torch_files import read_torch_file

Tensors = dict[str, torch.Tensor]

_TORCH_WRAPPERS = ("model_state", "state_dict", "model", "net")
_FLAX_WRAPPERS = ("optimizer/target/params/", "optimizer/target/", "params/")
_PARALLEL_PREFIXES = ("module.", "_orig_mod.")


class CheckpointError(ValueError):
    """A checkpoint cannot be read, or its tensors do not make a model.

    Example:
        >>> try:
        ...     load_model("my_videos")
        ... except CheckpointError as error:
        ...     print(error)
        my_videos has no config.json, so it is not a model.
    """


@dataclass
class Checkpoint:
    tensors: Tensors
    extras: Mapping[str, Any] = field(default_factory=dict)  # what the file holds beside the weights


def read_checkpoint(path: Path, *, mapped: bool = True) -> Checkpoint:
    """Mapped tensors take memory only when they are used, and keep the file open."""
    with path.open("rb") as file:
        head = file.read(9)
    try:
        if head[8:] == b"{" and head[5:8] == bytes(3):
            return _unwrapped(load_file(path) if mapped else load(path.read_bytes()))
        if head.startswith((b"PK", b"\x80")):
            return _unwrapped(read_torch_file(path, mapped))
        if head and starts_map(head[0]):
            return _flax_parameters(read_flax_file(path))
        raise ValueError("it is not a PyTorch, safetensors or Flax file")
    except Exception as error:  # parsers of damaged files raise every kind
        cause = str(error).partition("\n")[0] or "it ends early"
        raise CheckpointError(f"Cannot read checkpoint {path}: {cause.rstrip('.')}.") from error


def _unwrapped(content: Any) -> Checkpoint:
    if not isinstance(content, Mapping):
        raise ValueError("it holds an object, not a state dict")
    wrapper = next((key for key in _TORCH_WRAPPERS if isinstance(content.get(key), Mapping)), None)
    if wrapper is not None:
        return Checkpoint(
            _unwrapped(content[wrapper]).tensors, {key: content[key] for key in content if key != wrapper}
        )
    others = [name for name, value in content.items() if not isinstance(value, torch.Tensor)]
    if others or not content:
        raise ValueError(f"no weights are at its top or under {', '.join(_TORCH_WRAPPERS)}; it has {others[:5]}")
    tensors = dict(content)
    for prefix in _PARALLEL_PREFIXES:
        tensors = {name.removeprefix(prefix): tensor for name, tensor in tensors.items()}
    return Checkpoint(tensors)


def _flax_parameters(tensors: Tensors) -> Checkpoint:
    prefix = next((prefix for prefix in _FLAX_WRAPPERS if any(name.startswith(prefix) for name in tensors)), "")
    return Checkpoint(
        {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
    )
