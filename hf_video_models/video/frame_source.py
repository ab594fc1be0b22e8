"""What `VideoReader` needs from each kind of video."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .limits import MAX_PICTURE_PIXELS
from .video_error import VideoError

Indices = NDArray[np.int64]


class FrameSource(ABC):
    name: str
    width: int
    height: int
    fps: float
    duration_seconds: float
    timestamps: NDArray[np.float64]

    def space_evenly(self, num_frames: int, fps: float) -> None:
        self.fps = fps
        self.duration_seconds = num_frames / fps
        self.timestamps = np.arange(num_frames) / fps

    def _check_size(self, width: Any, height: int) -> None:
        if width * height > MAX_PICTURE_PIXELS:
            raise VideoError.of(self.name, f"{int(width)}x{height} is above the limit of {MAX_PICTURE_PIXELS:,} pixels")

    @abstractmethod
    def read(self, indices: Indices) -> Iterator[torch.Tensor]:
        """Yield upright uint8 RGB frames (3, height, width) for strictly increasing, valid indices."""
