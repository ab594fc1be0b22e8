"""The released checkpoints, by name."""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import yaml
from transformers import PreTrainedConfig

from ..models.auto import TASK_MODELS
from ..models.base.base_config import Settings

DEFAULT_CLASSIFIER = "video-swin-tiny-k400"
# A stock model that needs no conversion, knows Kinetics-400, and takes any other labels too.
DEFAULT_TEXT_MODEL = "microsoft/xclip-base-patch32"
DEFAULT_TRACKER = "cswintt"
MIRROR_VARIABLE = "HF_VIDEO_MIRROR"


def is_non_commercial(license_id: str | None) -> bool:
    return "-nc" in (license_id or "")


@dataclass(frozen=True)
class Release:
    """
    Args:
        source: who published the file: the authors (`"official"`), `"mmaction2"` or `"torchvision"`.
        config: model settings. Where the tensors tell a setting, they win.
        protocol: processor settings.
        labels: the shipped list that the classes are known to follow.
        likely_labels: one that they probably follow. It is suggested, and never attached.
        file_in_folder: the file's name, where `url` is a Google Drive folder.
        notice: a sentence on what is known to stand in the way of downloading it.
    """

    name: str
    architecture: str
    source: str
    url: str
    license: str
    dataset: str
    config: Settings
    protocol: Settings
    published: dict[str, float] = field(default_factory=dict)
    sha256_prefix: str | None = None
    labels: str | None = None
    likely_labels: str | None = None
    file_in_folder: str | None = None
    notice: str | None = None

    @property
    def label_kind(self) -> str:
        """`"named"`, `"numbered"`, or nothing for a model without labels."""
        return "named" if self.labels else "numbered" if TASK_MODELS[self.architecture].has_labels else ""

    @property
    def non_commercial(self) -> bool:
        return is_non_commercial(self.license)

    @property
    def file_name(self) -> str:
        return self.file_in_folder or PurePosixPath(urlsplit(self.url).path).name

    @property
    def download_url(self) -> str:
        if mirror := os.environ.get(MIRROR_VARIABLE):
            return f"{mirror.rstrip('/')}/{self.file_name}"
        return self.url


_RECORDS = yaml.safe_load(Path(__file__).with_name("catalogue.yaml").read_text(encoding="utf-8"))
CATALOGUE = {record["name"]: Release(**record) for record in _RECORDS}


def list_models() -> list[Release]:
    """The released checkpoints that `pretrained`, `load_model` and the commands take by name.

    Example:
        >>> [release.name for release in list_models() if release.architecture == "cswintt"]
        ['cswintt']
    """
    return list(CATALOGUE.values())


def release_of_file(file_name: str) -> Release | None:
    """The release that a downloaded copy is, going by its name."""
    return next((release for release in CATALOGUE.values() if release.file_name == file_name), None)


def release_of_weights(config: PreTrainedConfig) -> Release | None:
    """The release whose weights a model still has. Fine-tuning keeps the origin, but sets the problem type."""
    release = CATALOGUE.get(next(iter(config.weights_origin or []), ""))
    if release is None or release.architecture != config.model_type or config.problem_type is not None:
        return None
    return release if release.config.get("num_labels", config.num_labels) == config.num_labels else None
