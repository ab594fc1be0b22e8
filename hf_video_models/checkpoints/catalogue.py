"""The released checkpoints, by name."""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import yaml

DEFAULT_CLASSIFIER = "video-swin-tiny-k400"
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
        manual_file: the file's name, where `url` is a page from which it must be fetched by hand.
    """

    name: str
    architecture: str
    source: str
    url: str
    license: str
    dataset: str
    config: dict[str, Any]
    protocol: dict[str, Any]
    published: dict[str, float] = field(default_factory=dict)
    sha256_prefix: str | None = None
    labels: str | None = None
    likely_labels: str | None = None
    manual_file: str | None = None

    @property
    def file_name(self) -> str:
        return self.manual_file or PurePosixPath(urlsplit(self.url).path).name

    @property
    def download_url(self) -> str | None:
        if mirror := os.environ.get(MIRROR_VARIABLE):
            return f"{mirror.rstrip('/')}/{self.file_name}"
        return None if self.manual_file else self.url


_RECORDS = yaml.safe_load(Path(__file__).with_name("catalogue.yaml").read_text(encoding="utf-8"))
CATALOGUE = {record["name"]: Release(**record) for record in _RECORDS}


def release_of_file(file_name: str) -> Release | None:
    """The release that a downloaded copy is, going by its name."""
    return next((release for release in CATALOGUE.values() if release.file_name == file_name), None)
