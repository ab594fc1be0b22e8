"""A video's features with their times, in memory and on disk."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ...files.download import is_url
from ...video.damage import Span

FEATURE_SUFFIXES = (".safetensors", ".npy", ".npz", ".pt", ".pth")
FORMAT_VERSION = "2"

_ARRAY_NAMES = ("features", "feats", "feature", "data")


@dataclass(frozen=True)
class FeatureSource:
    """Fingerprints of a video's content, of where it was, and of the encoder with all its settings."""

    video: str
    address: str
    settings: str

    def __str__(self) -> str:
        return f"{self.video}:{self.address}:{self.settings}"

    @classmethod
    def parse(cls, text: str) -> FeatureSource | None:
        """None for the text in a file of version 1."""
        parts = text.split(":")
        return cls(*parts) if len(parts) == 3 else None


@dataclass(frozen=True)
class Features:
    values: torch.Tensor  # (time, channels)
    timestamps: torch.Tensor | None = None  # seconds, of each clip's middle
    duration_seconds: float | None = None
    extractor: str | None = None
    source: str | None = None  # a `FeatureSource` as text
    name: str = "The feature array"
    damage: Sequence[Span] = ()  # the times at which the video was damaged

    def between(self, start_seconds: float | None, end_seconds: float | None) -> Features:
        assert self.timestamps is not None
        if start_seconds is None and end_seconds is None:
            return self
        is_inside = (self.timestamps >= (start_seconds or 0)) & (self.timestamps < (end_seconds or torch.inf))
        if not is_inside.any():
            raise ValueError(f"{self.name} has no step between {start_seconds or 0} and {end_seconds} seconds.")
        return replace(self, values=self.values[is_inside], timestamps=self.timestamps[is_inside])

    def save(self, path: str | os.PathLike) -> None:
        assert self.timestamps is not None
        facts = {"duration_seconds": self.duration_seconds, "extractor": self.extractor, "source": self.source}
        metadata = {name: str(value) for name, value in facts.items() if value is not None}
        metadata |= {"damage": json.dumps(self.damage)} if self.damage else {}
        tensors = {"features": self.values.contiguous(), "timestamps": self.timestamps.contiguous()}
        # Through bytes, because safetensors refuses a file name that is not valid text.
        Path(path).write_bytes(save(tensors, metadata | {"format_version": FORMAT_VERSION}))


def is_features(source: object) -> bool:
    if isinstance(source, np.ndarray | torch.Tensor):
        return source.ndim == 2
    if isinstance(source, Mapping):
        return "features" in source
    if isinstance(source, str | os.PathLike) and not is_url(source):
        path = Path(source)
        return path.suffix.lower() in FEATURE_SUFFIXES or (not path.suffix and path.is_file() and _is_torch_file(path))
    return isinstance(source, Features)


def source_video(path: str | os.PathLike) -> str | None:
    """The fingerprint of the video that one of our feature files was made from."""
    with suppress(OSError, ValueError, SafetensorError), _open_safetensors(path) as file:
        source = FeatureSource.parse((file.metadata() or {}).get("source", ""))
        return source.video if source else None
    return None


def _open_safetensors(path: str | os.PathLike) -> safe_open:
    return safe_open(path, "pt", backend="pread")  # mapping the file would need a name that is valid text


def _is_torch_file(path: Path) -> bool:
    """TadTR's feature files have no extension."""
    with path.open("rb") as file:
        return file.read(2) in (b"PK", b"\x80\x02")


def as_features(source: object) -> Features:
    """From a file, an array (time, channels), or what the feature extraction pipeline returns."""
    if isinstance(source, Features):
        return source
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    name = str(source) if path else Features.name
    try:
        content, facts = _read(path) if path else (source, {})
        return _checked(content, facts, name)
    except Exception as error:  # parsers of damaged files raise every kind
        cause = "it holds more than tensors" if "Weights only" in str(error) else str(error).partition("\n")[0]
        raise ValueError(f"Cannot read features from {name}: {cause.rstrip('.') or 'it ends early'}.") from error


def _read(path: Path) -> tuple[object, dict[str, str]]:
    suffix = path.suffix.lower()
    if suffix == ".safetensors":
        with _open_safetensors(path) as file:
            return {key: file.get_tensor(key) for key in file.keys()}, file.metadata() or {}  # noqa: SIM118
    if suffix == ".npz":
        with path.open("rb") as handle, np.load(handle) as archive:
            return dict(archive), {}
    return (np.load(path) if suffix == ".npy" else torch.load(path, "cpu", weights_only=True)), {}


def _own_copy(array: object) -> torch.Tensor:
    """Off any GPU, and off the mapped file, which Windows could otherwise neither replace nor delete."""
    return torch.as_tensor(array).detach().to("cpu", copy=True)


def _checked(content: object, facts: dict[str, str], name: str) -> Features:
    if int(facts.get("format_version", FORMAT_VERSION)) > int(FORMAT_VERSION):
        raise ValueError("a newer release of hf-video-models wrote it")
    timestamps = None
    if isinstance(content, Mapping):
        timestamps = None if content.get("timestamps") is None else _own_copy(content["timestamps"]).double()
        keys = [key for key in _ARRAY_NAMES if key in content] or list(content)
        if len(keys) != 1:
            raise ValueError(f'it holds {keys}; name the array "features"')
        content = content[keys[0]]
    values = _own_copy(content)
    if values.ndim != 2 or not values.numel():
        raise ValueError(f"expected shape (time, channels), got {tuple(values.shape)}")
    if not values.isfinite().all():
        raise ValueError("some values are not finite")
    if timestamps is not None and (timestamps.shape != values.shape[:1] or not (timestamps.diff() >= 0).all()):
        raise ValueError("it needs one timestamp for each step, in order")
    duration = float(facts["duration_seconds"]) if "duration_seconds" in facts else None
    damage = [(float(start), float(end)) for start, end in json.loads(facts.get("damage", "[]"))]
    return Features(values, timestamps, duration, facts.get("extractor"), facts.get("source"), name, damage)
