"""Class names: the lists that ship with the package, and users' own."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..files.limits import MAX_CANDIDATE_LABELS, require_within
from ..models.base.base_config import Settings, VideoConfig

LABEL_LISTS = {path.stem: path for path in sorted(Path(__file__).with_name("label_lists").glob("*.txt"))}

Labels = str | os.PathLike | Sequence[str]


def label_names(labels: Labels) -> list[str]:
    """From a list of names, the name of a shipped list, or a text file with one name per line."""
    if isinstance(labels, str | os.PathLike):
        path = LABEL_LISTS.get(str(labels), Path(labels).expanduser())
        if not path.is_file():
            raise FileNotFoundError(f"Labels {str(labels)!r} are neither a file nor one of {', '.join(LABEL_LISTS)}.")
        labels = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    if not labels:
        raise ValueError("The list of labels is empty.")
    return [str(name) for name in labels]


def candidate_names(labels: Labels) -> list[str]:
    """The labels that a video-text model chooses from. Beside the forms of `label_names`, they can be `"a,b,c"`."""
    if isinstance(labels, str) and "," in labels and not os.path.isfile(labels):  # noqa: PTH113  # it may be too long
        labels = labels.split(",")
    names = list(dict.fromkeys(name.strip() for name in label_names(labels) if name.strip()))
    if len(names) < 2:
        raise ValueError(f"Scores are shares among the labels, so give at least two different ones, not {names}.")
    require_within("The number of labels", len(names), MAX_CANDIDATE_LABELS)
    return names


def label_settings(names: Sequence[str]) -> Settings:
    return {"id2label": dict(enumerate(names)), "label2id": {name: index for index, name in enumerate(names)}}


def has_numbered_labels(config: VideoConfig) -> bool:
    return all(name == f"LABEL_{index}" for index, name in config.id2label.items())


def pair_names(names: Sequence[str], num_nouns: int) -> list[str]:
    """From nouns followed by verbs to the labels of a model with two heads."""
    return [f"{verb} {noun}" for noun in names[:num_nouns] for verb in names[num_nouns:]]
