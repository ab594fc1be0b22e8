"""Sliding clips over a long video or a stream. Each frame is decoded and resized once, and dropped when done with."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torchvision.transforms.v2 import functional as transforms

from ...files.limits import MAX_VIDEO_SECONDS
from ...video.frame_source import Indices
from ...video.picture_frames import Picture, as_frame
from ...video.reader import VideoReader
from ...video.sampling import spread_frames, stride_at_rate
from ...video.steady_rate import SteadyRate, repeats_at
from ...video.video_error import VideoError
from .clip_processor import frame_cropper
from .clip_settings import ClipSettings
from .results import Progress


@dataclass(frozen=True)
class Window:
    """It stands for the time from `start` to `end`; its clip is centred there, and may reach further."""

    start: float
    end: float
    timestamp: float
    pixels: torch.Tensor  # grey levels (crops, frames, 3, height, width)


class WindowPlan:
    """Window n stands for the ticks from n * hop up to (n + 1) * hop. Past the video's ends, clips hold a frame.

    Without `step_seconds`, the clips tile the video or, if `overlapping`, follow each other at a quarter of that.
    """

    def __init__(self, settings: ClipSettings, fps: float, overlapping: bool) -> None:
        stride = stride_at_rate(settings.frame_stride, fps)
        step_seconds = settings.step_seconds or (settings.fine_step_seconds if overlapping else None)
        self.span = settings.num_frames * stride
        self.hop = max(step_seconds * fps if step_seconds else self.span, 1)
        self._offsets = stride * np.arange(settings.num_frames) - stride * (settings.num_frames - 1) // 2
        # Overlapping clips can share frames only if they lie on one grid, which is fine enough for long hops.
        self._grid = stride if self.hop >= 4 * stride else 1
        self._least_length = 0 if settings.protocol == "paper" else self.span - stride + 1
        self._has_own_step = settings.step_seconds is not None

    def bound(self, number: int) -> int:
        return math.floor(number * self.hop + 1e-6)

    def count(self, length: int) -> int:
        """A last window of less than half a hop is left to the one before it."""
        if length < self._least_length and not self._has_own_step:
            return 1
        return max(1, math.floor(length / self.hop + 0.5 + 1e-6))

    def centre(self, number: int, length: float = math.inf) -> int:
        middle = length / 2 if length < self.hop or self._is_spread(length) else (number + 0.5) * self.hop
        return int(min(math.floor(middle / self._grid + 0.5) * self._grid, length - 1))

    def ticks(self, number: int, length: float = math.inf) -> Indices:
        if self._is_spread(length):
            return spread_frames(int(length), len(self._offsets))
        return (self.centre(number, length) + self._offsets).clip(0, None if length == math.inf else int(length) - 1)

    def possible_ticks(self, number: int) -> set[int]:
        """Those of the window's clip, and those that it moves back to if the video ends near its centre."""
        centre = self.centre(number)
        moved = np.arange(max(centre - self._grid // 2 - 2, 0), centre)[:, None] + self._offsets[self._offsets <= 0]
        return {*self.ticks(number).tolist(), *moved.ravel().tolist()}

    def _is_spread(self, length: float) -> bool:
        return length < self._least_length and self.count(int(length)) == 1


def file_windows(
    reader: VideoReader,
    settings: ClipSettings,
    *,
    overlapping: bool = False,
    first: int = 0,
    progress: Progress = None,
    cut: Callable[[int, torch.Tensor], torch.Tensor] | None = None,
) -> Iterator[Window]:
    """`cut` makes the model's picture from a frame's index and the frame, in place of the usual resizing."""
    steady = SteadyRate(reader, settings.start_seconds, settings.end_seconds)
    plan, length = WindowPlan(settings, steady.fps, overlapping), steady.length
    if length / steady.fps > MAX_VIDEO_SECONDS:
        raise VideoError.of(reader.name, f"its length is above the limit of {MAX_VIDEO_SECONDS:,} seconds")
    count = plan.count(length)
    is_needed = np.zeros(len(reader), dtype=bool)
    for number in range(first, count):
        is_needed[steady.frames(plan.ticks(number, length))] = True
    needed = np.flatnonzero(is_needed)
    decoded = zip(needed, reader.stream(needed), strict=True)
    crops = frame_cropper((reader.height, reader.width), settings)

    held: dict[int, torch.Tensor] = {}
    for number in range(first, count):
        indices = steady.frames(plan.ticks(number, length)).tolist()
        held = {index: frame for index, frame in held.items() if index >= indices[0]}
        while indices[-1] not in held:
            index, frame = next(decoded)
            held[int(index)] = crops(frame) if cut is None else cut(int(index), frame)[None]
        ticks = (
            plan.bound(number),
            length if number == count - 1 else plan.bound(number + 1),
            plan.centre(number, length),
        )
        start, end, centre = map(steady.seconds, ticks)
        yield Window(start, end, centre, torch.stack([held[index] for index in indices], dim=1))
        if progress is not None:
            progress(number + 1, count)


def stream_windows(frames: Iterable[Picture], fps: float, settings: ClipSettings) -> Iterator[Window]:
    """The overlapping windows of a constant-rate file, from frames whose number is not known until they end."""
    repeats = repeats_at(fps)
    fps *= repeats
    plan = WindowPlan(settings, fps, overlapping=True)
    opening = 2 * plan.span  # a stream that ends before its first step does needs some of these ticks
    held: dict[int, torch.Tensor] = {}
    wanted: set[int] = set()
    number = planned = length = 0

    def window(total: float) -> Window:
        end = length if total < math.inf and number == plan.count(length) - 1 else plan.bound(number + 1)
        ticks = plan.ticks(number, total).tolist()
        if not held.keys() >= set(ticks):  # the middle of a stream that was shorter than a long step is gone
            ticks = plan.ticks(0, opening).tolist()
        pixels = torch.stack([held[tick] for tick in ticks], dim=1)
        return Window(plan.bound(number) / fps, end / fps, plan.centre(number, total) / fps, pixels)

    for frame in map(as_frame, frames):
        if not length:
            size = list(frame.shape[1:])
            crops = frame_cropper((size[0], size[1]), settings)
        latest = transforms.resize(frame, size).clone()  # a camera may reuse its buffer
        new_ticks = range(length, length + repeats)
        length += repeats
        while plan.centre(planned) - plan.span - 2 < length:
            wanted |= plan.possible_ticks(planned)
            planned += 1
        if kept := [tick for tick in new_ticks if tick in wanted or tick < opening]:
            held |= dict.fromkeys(kept, crops(latest))
        wanted = {tick for tick in wanted if tick >= length}
        # A window is ready once its frames are here and it is known not to be the last.
        while plan.ticks(number)[-1] < length and number < plan.count(length) - 1:
            yield window(math.inf)
            number += 1
            earliest = min(plan.possible_ticks(number))
            held = {tick: picture for tick, picture in held.items() if tick >= earliest}
    if length:
        held[length - 1] = crops(latest)
    while length and number < plan.count(length):
        yield window(length)
        number += 1
