"""Running a clip encoder over sliding windows."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

import torch

from ...files.background import prefetched
from ...video.damage import joined_spans
from ...video.reader import Video, VideoReader, opened
from .clip_encoder import ClipEncoder
from .clip_windows import Window, file_windows
from .feature_files import Features
from .results import Progress
from .weights import NOT_FINITE

SAVE_INTERVAL_SECONDS = 60

_PIXELS_AT_ONCE = {"cpu": 1 << 22}
_PIXELS_AT_ONCE_ON_ACCELERATORS = 1 << 26


def encode_windows(
    encoder: ClipEncoder, windows: Iterator[Window], batch_size: int | None = None
) -> Iterator[tuple[Window, torch.Tensor]]:
    """Each window with the features of its crops (crops, width). Decoding runs ahead of the model."""
    budget = _PIXELS_AT_ONCE.get(encoder.device.type, _PIXELS_AT_ONCE_ON_ACCELERATORS)

    def batches() -> Iterator[list[Window]]:
        for first in windows:
            yield [first, *islice(windows, max((batch_size or budget // first.views.numel()) - 1, 0))]

    for batch in prefetched(batches()):
        features = encoder(torch.cat([window.views for window in batch]))
        if not features.isfinite().all():
            raise ValueError(NOT_FINITE)
        yield from zip(batch, features.unflatten(0, (len(batch), -1)), strict=True)


def extract_features(
    encoder: ClipEncoder,
    video: Video,
    *,
    fps: float | None = None,
    batch_size: int | None = None,
    progress: Progress = None,
    so_far: Features | None = None,
    save: Callable[[Features], None] | None = None,
) -> Features:
    """A feature for each window. `save` gets those so far from time to time, and `so_far` goes on from them."""
    buffer, saved_at = _FeatureBuffer(encoder.width, so_far), time.monotonic()
    with opened(video, fps or encoder.settings.source_fps) as reader:
        windows = file_windows(reader, encoder.settings, first=len(buffer), progress=progress)
        for window, features in encode_windows(encoder, windows, batch_size):
            buffer.append(window, features)
            if save is not None and time.monotonic() - saved_at >= SAVE_INTERVAL_SECONDS:
                save(buffer.features(reader))
                saved_at = time.monotonic()
        return buffer.features(reader)


class _FeatureBuffer:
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

    def features(self, reader: VideoReader) -> Features:
        damage = joined_spans(self._damage + reader.damage)
        timestamps = torch.tensor(self._timestamps, dtype=torch.float64)
        return Features(
            self._values[: len(self)].clone(), timestamps, reader.duration_seconds, name=reader.name, damage=damage
        )
