"""The tools of a layout: rename tables, and what a layout makes of a checkpoint."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch

from ..models.base.base_config import Settings
from .files import CheckpointError, Tensors

# From the start of an old name to the start of the new one. The first match wins; None drops the tensor.
Renames = dict[str, str | None]

_NAMES_SHOWN = 8


@dataclass
class Conversion:
    """Weights under our names, with the settings that the checkpoint reveals."""

    model_type: str
    tensors: Tensors
    config: Settings
    processor: Settings = field(default_factory=dict)
    old_names: dict[str, str] = field(default_factory=dict)


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - _NAMES_SHOWN} more" if len(ordered) > _NAMES_SHOWN else ""
    return ", ".join(ordered[:_NAMES_SHOWN]) + more


class NamedTensors(Tensors):
    """Tensors that remember their names in the file, and say which one is missing."""

    def __init__(self) -> None:
        super().__init__()
        self.old_names: dict[str, str] = {}

    def __missing__(self, name: str) -> torch.Tensor:
        raise CheckpointError(f"The checkpoint lacks the tensor for {name}.")


def rename(tensors: Tensors, renames: Renames) -> NamedTensors:
    """Empties `tensors`, so that nothing is held twice. A name that no rule matches is an error."""
    renamed, unexpected = NamedTensors(), []
    for name in list(tensors):
        tensor = tensors.pop(name)
        rule = next(((match, new) for old, new in renames.items() if (match := re.match(old, name))), None)
        if rule is not None and rule[1] is None:
            continue
        new_name = None if rule is None else rule[0].expand(rule[1] or "") + name[rule[0].end() :]
        if new_name is None or new_name in renamed:
            unexpected.append(name)
        else:
            renamed[new_name], renamed.old_names[new_name] = tensor, name
    if unexpected:
        raise CheckpointError(f"The checkpoint has unexpected tensors: {listed(unexpected)}.")
    return renamed


def join_projections(tensors: NamedTensors, owner: str, parts: tuple[str, ...], joined: str) -> None:
    """Concatenate separate projections, such as query, key and value, in every module whose name matches `owner`."""
    for name in list(tensors):
        if match := re.fullmatch(rf"({owner})\.{parts[0]}\.(weight|bias)", name):
            pieces = [f"{match[1]}.{part}.{match[2]}" for part in parts]
            tensors[f"{match[1]}.{joined}.{match[2]}"] = torch.cat([tensors[piece] for piece in pieces])
            for piece in pieces:
                del tensors[piece]


def split_projections(tensors: NamedTensors, joined: str, parts: tuple[str | None, ...], owner: str = ".*") -> None:
    """The inverse of `join_projections`. A part named None is dropped."""
    for name in list(tensors):
        if match := re.fullmatch(rf"({owner})\.{joined}\.(weight|bias)", name):
            for part, piece in zip(parts, tensors.pop(name).chunk(len(parts)), strict=True):
                if part is not None:
                    tensors[f"{match[1]}.{part}.{match[2]}"] = piece


def numbers_in(names: Iterable[str], pattern: str) -> list[int]:
    """The distinct values of the pattern's one group, in order."""
    return sorted({int(match[1]) for name in names if (match := re.match(pattern, name))})


def count_of(names: Iterable[str], pattern: str) -> int:
    return max(numbers_in(names, pattern), default=-1) + 1


def square_side(count: int, what: str) -> int:
    side = round(count**0.5)
    if side * side != count:
        raise CheckpointError(f"{what} has {count} positions, which is no square. Set image_size to [height, width].")
    return side
