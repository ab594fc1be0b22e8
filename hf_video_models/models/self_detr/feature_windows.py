"""Cutting a video's features into the detector's windows. Positions count steps: step i spans i to i + 1."""

import numpy as np
import torch
from torch.nn import functional

from ..base.feature_files import Features
from .detector_settings import DetectorSettings


class FeatureTrack:
    """A video's features, with the mapping between positions and seconds."""

    def __init__(self, features: Features, settings: DetectorSettings) -> None:
        assert features.timestamps is not None and features.duration_seconds is not None
        self.duration_seconds = features.duration_seconds
        self.values, times = features.values, features.timestamps.cpu().double().numpy()
        first_gap, last_gap = np.diff(times)[[0, -1]] if len(times) > 1 else [2 * times[0] or self.duration_seconds] * 2
        self._times = np.concatenate([[times[0] - first_gap], times, [times[-1] + last_gap]])
        self._positions = np.arange(len(self._times)) - 0.5
        self.window_steps = settings.resize_steps or settings.window_steps
        if settings.resize_steps:
            self._positions *= settings.resize_steps / len(times)
            self.values = functional.interpolate(self.values.float().T[None], settings.resize_steps, mode="linear")[0].T

    def __len__(self) -> int:
        return len(self.values)

    def to_seconds(self, positions: np.ndarray) -> np.ndarray:
        return np.interp(positions, self._positions, self._times).clip(0, self.duration_seconds)

    def to_positions(self, seconds: np.ndarray) -> np.ndarray:
        return np.interp(seconds, self._times, self._positions).clip(0, len(self))

    def window_starts(self, overlap: float) -> range:
        hop = max(1, round(self.window_steps * (1 - overlap)))
        return range(0, max(len(self) - self.window_steps, 0) + hop, hop)

    def window(self, start: int) -> torch.Tensor:
        """A short window is padded with zeros and no mask, as the author's are, so batching cannot change it."""
        part = self.values[start : start + self.window_steps].float()
        return functional.pad(part, (0, 0, 0, self.window_steps - len(part)))
