"""From the timestamps that a file states to seconds on a player's clock."""

import numpy as np

from .frame_source import Seconds

_LONGEST_STEP_BACK_SECONDS = 0.5  # a longer one means that the clock was restarted
_LONGEST_BROADCAST_PAUSE_SECONDS = 3600
_LEAST_GAP_SECONDS = 1e-5
_STATED_RATE_TOLERANCE = 0.01


def disorder(stated: Seconds) -> int:
    """How many frames have no time, or one that is not after the frame before."""
    known = stated[~np.isnan(stated)]
    return len(stated) - len(known) + int((np.diff(known) <= 0).sum())


def rising_times(stated: Seconds, fps: float, *, clock_can_jump: bool) -> Seconds:
    """Missing (NaN) and stray times are filled in, and recordings that were joined follow each other."""
    times, frames = stated.copy(), np.arange(len(stated))
    before, after = stated[:-2], stated[2:]
    times[1:-1][(before < after) & ((stated[1:-1] < before) | (stated[1:-1] > after))] = np.nan
    known = np.flatnonzero(~np.isnan(times))
    if len(known) < 2:
        return frames / fps + (times[known[0]] - known[0] / fps if len(known) else 0)
    steps = np.diff(times[known])
    usual_gap = float(np.median(steps / np.diff(known)))
    usual_gap = usual_gap if usual_gap > 0 else 1 / fps
    is_jump = (steps < -_LONGEST_STEP_BACK_SECONDS) | (clock_can_jump & (steps > _LONGEST_BROADCAST_PAUSE_SECONDS))
    times[known[1:]] += np.cumsum(np.where(is_jump, usual_gap * np.diff(known) - steps, 0))
    times = np.interp(frames, known, times[known]) + (frames - frames.clip(known[0], known[-1])) * usual_gap
    if (np.diff(times) > 0).all():
        return times
    return np.maximum.accumulate(times - frames * _LEAST_GAP_SECONDS) + frames * _LEAST_GAP_SECONDS


def mean_rate(times: Seconds, stated_fps: float) -> float:
    """Rounded timestamps blur a constant rate, so the stated one is kept where they bear it out."""
    measured = (len(times) - 1) / float(times[-1] - times[0]) if len(times) > 1 else stated_fps
    return stated_fps if abs(stated_fps / measured - 1) < _STATED_RATE_TOLERANCE else measured
