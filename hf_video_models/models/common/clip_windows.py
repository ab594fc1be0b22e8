"""Sliding clips over a long video or a stream. Each frame is decoded and resized once, and dropped when done with."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torchvision.transforms.v2 import functional as transforms

from ...video.frame_source import Indices
from ...video.picture_frames import as_frame
from ...video.reader import VideoReader
from ...video.sampling import stride_at_rate
from .clip_processor import crops, frame_resizer, normalise
from .clip_settings import ClipSettings

# Called with the work done and the total.
Progress = Callable[[int, int], None] | None


@dataclass(frozen=True)
class Window:
    """It stands for the time from `start` to `end`; its clip is centred there, and may reach further."""

    start: float
    end: float
    timestamp: float
    views: torch.Tensor  # (crops, frames, 3, height, width)


class WindowPlan:
    """Window n stands for the frames from n * hop up to (n + 1) * hop. Past the video's ends, clips hold a frame."""

    def __init__(self, settings: ClipSettings, fps: float) -> None:
        stride = stride_at_rate(settings.frame_stride, fps)
        self.span = settings.num_frames * stride
        self.hop = max(settings.step_seconds * fps if settings.step_seconds else self.span, 1)
        self._offsets = stride * np.arange(settings.num_frames) - stride * (settings.num_frames - 1) // 2
        # Overlapping clips can share frames only if they lie on one grid, which is fine enough for long hops.
        self._grid = stride if self.hop >= 4 * stride else 1

    def bound(self, number: int) -> int:
        return math.floor(number * self.hop + 1e-6)

    def count(self, length: int) -> int:
        """A last window of less than half a hop is left to the one before it."""
        return max(1, math.floor(length / self.hop + 0.5 + 1e-6))

    def centre(self, number: int, length: float = math.inf) -> int:
        middle = (number + 0.5) * self.hop if self.hop <= length else length / 2
        return int(min(math.floor(middle / self._grid + 0.5) * self._grid, length - 1))

    def frames(self, number: int, length: float = math.inf) -> Indices:
        return (self.centre(number, length) + self._offsets).clip(0, None if length == math.inf else int(length) - 1)


def clip_views(frames: list[torch.Tensor], settings: ClipSettings) -> torch.Tensor:
    return normalise(torch.stack(crops(torch.stack(frames), settings)), settings)


def file_windows(
    reader: VideoReader, settings: ClipSettings, *, first: int = 0, progress: Progress = None
) -> Iterator[Window]:
    part = reader.frames_between(settings.start_seconds, settings.end_seconds)
    plan, length = WindowPlan(settings, reader.fps), len(part)
    count = plan.count(length)
    is_needed = np.zeros(length, dtype=bool)
    for number in range(first, count):
        is_needed[plan.frames(number, length)] = True
    needed = np.flatnonzero(is_needed)
    decoded = zip(needed, reader.stream(needed + part.start), strict=True)
    resize = frame_resizer((reader.height, reader.width), settings)

    def seconds(index: int) -> float:
        return (
            reader.duration_seconds
            if part.start + index == len(reader)
            else float(reader.timestamps_at([part.start + index]))
        )

    held: dict[int, torch.Tensor] = {}
    for number in range(first, count):
        indices = plan.frames(number, length).tolist()
        held = {index: frame for index, frame in held.items() if index >= indices[0]}
        while indices[-1] not in held:
            index, frame = next(decoded)
            held[int(index)] = resize(frame)
        end = length if number == count - 1 else plan.bound(number + 1)
        views = clip_views([held[index] for index in indices], settings)
        yield Window(seconds(plan.bound(number)), seconds(end), seconds(plan.centre(number, length)), views)
        if progress is not None:
            progress(number + 1, count)


def stream_windows(frames: Iterable[Any], fps: float, settings: ClipSettings) -> Iterator[Window]:
    """The windows of a constant-rate file, from frames whose number is not known until they end."""
    plan = WindowPlan(settings, fps)
    held: dict[int, torch.Tensor] = {}
    number = length = 0

    def window(total: float) -> Window:
        end = length if total < math.inf and number == plan.count(length) - 1 else plan.bound(number + 1)
        views = clip_views([held[index] for index in plan.frames(number, total).tolist()], settings)
        return Window(plan.bound(number) / fps, end / fps, plan.centre(number, total) / fps, views)

    for frame in map(as_frame, frames):
        if not length:
            size = list(frame.shape[1:])
            resize = frame_resizer((size[0], size[1]), settings)
        held[length] = resize(transforms.resize(frame, size)).clone()  # a camera may reuse its buffer
        length += 1
        # A window is ready once its frames are here and it is known not to be the last.
        while plan.frames(number)[-1] < length and number < plan.count(length) - 1:
            yield window(math.inf)
            number += 1
            held = {index: kept for index, kept in held.items() if index >= plan.bound(number) - plan.span}
    while length and number < plan.count(length):
        yield window(length)
        number += 1
