"""What `VideoReader` needs from each kind of video."""

from abc import ABC, abstractmethod
from collections.abc import Generator

import numpy as np
import torch
from numpy.typing import NDArray

from ..files.limits import MAX_PICTURE_PIXELS
from .damage import Span
from .video_error import UnplayableError, VideoError

Indices = NDArray[np.int64]
Seconds = NDArray[np.float64]


class FrameSource(ABC):
    width: int
    height: int
    fps: float
    duration_seconds: float
    timestamps: Seconds

    def __init__(self, name: str, allows_damage: bool) -> None:
        self.name = name
        self.damage: set[Span] = set()
        self._allows_damage = allows_damage

    def note_damage(self, span: Span, cause: str) -> None:
        if not self._allows_damage:
            raise VideoError.of(self.name, cause)
        self.damage.add(span)

    @abstractmethod
    def read(self, indices: Indices) -> Generator[torch.Tensor]:
        """Yield upright uint8 RGB frames (3, height, width) for strictly increasing, valid indices."""

    @abstractmethod
    def close(self) -> None: ...


def check_picture_size(width: int, height: int) -> None:
    if width * height > MAX_PICTURE_PIXELS:
        raise UnplayableError(f"{width}x{height} is above the limit of {MAX_PICTURE_PIXELS:,} pixels")
