"""A video at a constant frame rate, so that counting frames measures time."""

import numpy as np

from .frame_source import Indices, Seconds
from .reader import VideoReader
from .sampling import REFERENCE_FPS

_SLOWEST_OWN_FPS = 9.9
_FASTEST_UNEVEN_FPS = 1000
_JITTER = 0.25


class SteadyRate:
    """A part of a video as `length` ticks at `fps`. Each tick shows the frame that is on screen at its time.

    On constant-rate video of 10 frames a second or more, the ticks are the video's own frames.
    """

    def __init__(self, reader: VideoReader, start_seconds: float | None, end_seconds: float | None) -> None:
        self._reader, self._part = reader, reader.frames_between(start_seconds, end_seconds)
        times = reader.timestamps_at(np.arange(len(reader))).numpy()
        self._bounds = np.append(times, reader.duration_seconds)
        self._has_own_ticks = repeats_at(reader.fps) == 1 and _is_even(times, reader.duration_seconds, reader.fps)
        if self._has_own_ticks:
            self.fps, self.length = reader.fps, len(self._part)
            return
        usual_fps = _usual_fps(times) if len(times) > 1 else reader.fps
        self.fps = usual_fps * repeats_at(usual_fps)
        self._end = min(reader.duration_seconds, end_seconds or np.inf)
        self._start = max(start_seconds or 0.0, float(times[0]) if times[0] < self._end else 0.0)
        self.length = max(1, round((self._end - self._start) * self.fps))

    def frames(self, ticks: Indices) -> Indices:
        if self._has_own_ticks:
            return self._part.start + ticks
        shown = self._reader.frames_on_screen(self._start + (ticks + 0.5) / self.fps)
        return shown.clip(self._part.start, self._part.stop - 1)

    def seconds(self, tick: int) -> float:
        """When the tick begins. For `length`, that is the end."""
        if self._has_own_ticks:
            return float(self._bounds[self._part.start + tick])
        return self._end if tick == self.length else self._start + tick / self.fps


def repeats_at(fps: float) -> int:
    """How many ticks a frame lasts. Slow video is brought to about the rate that the models were made for."""
    return 1 if fps >= _SLOWEST_OWN_FPS else round(REFERENCE_FPS / fps)


def _is_even(times: Seconds, duration_seconds: float, fps: float) -> bool:
    strays = np.abs(times - np.linspace(times[0], times[-1], len(times)))
    return bool(strays.max() * fps < 0.5 and (duration_seconds - times[-1]) * fps < 2.5)


def _usual_fps(times: Seconds) -> float:
    """The rate of most frames, which dropped frames and held pictures do not change."""
    gaps = np.diff(times)
    usual = gaps[np.abs(gaps / np.median(gaps) - 1) < _JITTER]
    has_a_rate = 2 * len(usual) >= len(gaps) and usual.mean() * _FASTEST_UNEVEN_FPS >= 1
    return float(f"{1 / usual.mean():.6g}") if has_a_rate else REFERENCE_FPS
