"""A whole video's features."""

import time
from collections.abc import Callable

import torch

from ...video.damage import joined_spans
from ...video.reader import Video, VideoReader, opened
from .clip_encoder import ClipEncoder
from .clip_windows import Window, file_windows
from .feature_files import Features
from .results import Progress
from .window_encoding import CoarseFirst, encode_windows

SAVE_INTERVAL_SECONDS = 60


def extract_features(
    encoder: ClipEncoder,
    video: Video,
    *,
    fps: float | None = None,
    batch_size: int | None = None,
    progress: Progress = None,
    coarse: CoarseFirst | None = None,
    so_far: Features | None = None,
    save: Callable[[Features], None] | None = None,
) -> Features:
    """A feature for each window. `save` gets those so far from time to time, and `so_far` goes on from them."""
    buffer, saved_at = _FeatureBuffer(encoder.width, so_far), time.monotonic()
    with opened(video, fps or encoder.settings.source_fps) as reader:
        windows = file_windows(reader, encoder.settings, first=len(buffer), progress=progress)
        for window, features in encode_windows(encoder, windows, batch_size, coarse):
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
