"""Running a clip encoder over sliding windows."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import torch

from ...files.background import prefetched
from ...video.damage import joined_spans
from ...video.reader import VideoReader, opened
from .clip_settings import ClipSettings
from .clip_windows import Progress, Window, file_windows
from .encoder_output import pooled_features
from .feature_files import Features
from .weights import NOT_FINITE, weights_identity

_FEATURE_SETTINGS = (
    *("num_frames", "frame_stride", "step_seconds", "crop_size", "shortest_edge", "num_crops"),
    *("image_mean", "image_std", "channel_order", "convention"),
)
_PIXELS_AT_ONCE = {"cpu": 1 << 22}
_PIXELS_AT_ONCE_ON_ACCELERATORS = 1 << 26


def extractor_identity(encoder: Any, settings: ClipSettings) -> str:
    """Tells a detector whether features are of the kind that it knows. Feature files store it."""
    protocol = "paper" if settings.protocol == "paper" else "single"  # windows are the same under "spread"
    return weights_identity(
        encoder, {name: getattr(settings, name) for name in _FEATURE_SETTINGS} | {"protocol": protocol}
    )


def encode_windows(encoder: Any, windows: Iterator[Window]) -> Iterator[tuple[Window, torch.Tensor]]:
    """Each window with the pooled features of its crops (crops, width). Decoding runs ahead of the model."""
    budget = _PIXELS_AT_ONCE.get(encoder.device.type, _PIXELS_AT_ONCE_ON_ACCELERATORS)

    def batches() -> Iterator[list[Window]]:
        for first in windows:
            yield [first, *islice(windows, max(budget // first.views.numel() - 1, 0))]

    for batch in prefetched(batches()):
        with torch.no_grad():
            pooled = pooled_features(encoder, torch.cat([window.views for window in batch]).to(encoder.device))
        if not pooled.isfinite().all():
            raise ValueError(NOT_FINITE)
        yield from zip(batch, pooled.unflatten(0, (len(batch), -1)), strict=True)


class FeatureBuffer:
    """Grows by doubling. Thousands of small tensors kept between large passing ones would fragment the heap."""

    def __init__(self, width: int, so_far: Features | None = None) -> None:
        self._values = torch.empty(0, width) if so_far is None else so_far.values
        self._damage = [] if so_far is None else list(so_far.damage)
        self._timestamps: list[float] = (
            [] if so_far is None or so_far.timestamps is None else so_far.timestamps.tolist()
        )

    def __len__(self) -> int:
        return len(self._timestamps)

    def append(self, window: Window, pooled: torch.Tensor) -> None:
        if len(self) == len(self._values):
            self._values = torch.cat([self._values, self._values.new_empty(len(self) + 64, self._values.shape[1])])
        self._values[len(self)] = pooled.float().mean(0)
        self._timestamps.append(window.timestamp)

    def features(self, reader: VideoReader, **facts: Any) -> Features:
        facts |= {"name": reader.name, "damage": joined_spans(self._damage + reader.damage)}
        timestamps = torch.tensor(self._timestamps, dtype=torch.float64)
        return Features(self._values[: len(self)].clone(), timestamps, reader.duration_seconds, **facts)


def extract_features(encoder: Any, video: Any, settings: ClipSettings, *, progress: Progress = None) -> Features:
    buffer = FeatureBuffer(encoder.config.pooled_size)
    with opened(video, settings.source_fps) as reader:
        for window, pooled in encode_windows(encoder, file_windows(reader, settings, progress=progress)):
            buffer.append(window, pooled)
        return buffer.features(reader)
