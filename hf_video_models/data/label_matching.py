"""Matching a data set's labels to a model's, and giving a model the head that its data needs."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from ..checkpoints.labels import has_numbered_labels, label_settings
from ..checkpoints.loading import replace_labels
from ..checkpoints.renaming import listed
from ..models.base.base_config import VideoConfig
from ..models.base.pretrained import VideoPreTrainedModel
from .class_names import REGRESSION, folded
from .text_files import DataError

TARGET_NAME = "value"

# Between words, and never a sign or a decimal point: A+ is not A-, and 1-2 is not 12.
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=[^\W_])[\s_-]+(?=[^\W\d_])")


def _without_separators(name: str) -> str:
    """Data sets' folders spell `shaking hands` as `shaking_hands` or `ShakingHands`."""
    return _BETWEEN_WORDS.sub("", re.sub(r"[\[\]()'\"]|,(?= )", "", folded(name)))


def _matches(names: Sequence[str], config: VideoConfig) -> dict[str, int]:
    """The model's index of each name that it knows. A looser spelling counts only if it fits one label on each side."""
    if has_numbered_labels(config):
        return {name: index for name in names for index in _own_number(name) if index < config.num_labels}
    found: dict[str, int] = {}
    spellings: tuple[Callable[[str], str], ...] = (str, folded, _without_separators)
    for spell in spellings:
        own = {index: spell(str(name)) for index, name in config.id2label.items() if index not in found.values()}
        given = {name: spell(name) for name in names if name not in found}
        own_counts, given_counts = Counter(own.values()), Counter(given.values())
        indices = {key: index for index, key in own.items()}
        found |= {name: indices[key] for name, key in given.items() if own_counts[key] == given_counts[key] == 1}
    return found


def _own_number(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"^(?:LABEL_)?(0|[1-9][0-9]{0,8})$", name)]


def model_indices(names: Sequence[str] | None, config: VideoConfig) -> list[int]:
    """For each of the data's labels, the model's index. Rows without names hold the model's own indices."""
    if names is None:
        return list(range(config.num_labels))
    found = _matches(names, config)
    if not (unknown := [name for name in names if name not in found]):
        return [found[name] for name in names]
    if all(name.isdecimal() for name in unknown) and not has_numbered_labels(config):
        advice = "If these numbers stand for its labels, name them with --labels FILE."
    else:
        advice = (
            "Train it on this data or, if its labels are only numbered, name them with `hf-video convert --labels`."
        )
    own = listed(map(str, config.id2label.values()))
    raise DataError(f"The model does not know the labels {listed(unknown)}. Its own are {own}. {advice}")


def fit_head(model: VideoPreTrainedModel, names: Sequence[str]) -> None:
    """After this, the model has these labels and no others. It keeps what it knows of those that it had."""
    config = model.config
    known = _matches(names, config)
    if has_numbered_labels(config) and len(names) == config.num_labels:
        config.update(label_settings(sorted(names, key=known.__getitem__) if len(known) == len(names) else names))
    elif set(names) != set(config.id2label.values()) or len(names) != config.num_labels:
        replace_labels(model, names, {} if has_numbered_labels(config) else known)


def fit_regression(model: VideoPreTrainedModel, targets: np.ndarray) -> None:
    """After this, the model has one output, on the scale of these targets."""
    if not np.isfinite(targets).all():
        raise DataError("Every clip needs a finite number to predict.")
    config = model.config
    if config.num_labels != 1 or has_numbered_labels(config):
        replace_labels(model, [TARGET_NAME], {})
    scale = {"target_mean": float(targets.mean()), "target_std": float(targets.std()) or 1.0}
    config.update({"problem_type": REGRESSION, "label_smoothing": 0.0} | scale)
