"""Matching a data set's labels to a model's."""

from collections.abc import Sequence
from typing import Any

from ..checkpoints.renaming import listed
from .text_files import DataError, simplified


def model_indices(names: Sequence[str] | None, config: Any) -> list[int]:
    """For each of the data's labels, the model's index. Names match without regard to case and punctuation.

    Where either side has only numbers, they are taken as indices.
    """
    if names is None:
        return list(range(config.num_labels))
    exact = {name: index for index, name in config.id2label.items()}
    loose = {simplified(name): index for name, index in exact.items() if simplified(name)}
    found = [exact.get(name, loose.get(simplified(name))) for name in names]
    if None not in found:
        return [index for index in found if index is not None]
    is_named_by_numbers = all(str(name).isdecimal() for name in exact)
    if not is_named_by_numbers and all(name.isdecimal() and int(name) < config.num_labels for name in names):
        return [int(name) for name in names]
    unknown = listed(name for name, index in zip(names, found, strict=True) if index is None)
    raise DataError(
        f"The model does not know the labels {unknown}. Its own are {listed(map(str, exact))}. "
        "Train it on this data first or, if its labels are only numbered, name them with `hf-video convert --labels`."
    )
