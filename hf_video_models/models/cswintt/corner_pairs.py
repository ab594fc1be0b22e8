"""Reading a box from corner maps that have several peaks, as they do among look-alikes."""

import numpy as np

from ..base.results import Box

# A change of size by this share, plus this many cells, costs one unit of log probability.
_SIZE_SPREAD, _SIZE_SPREAD_CELLS = 0.1, 0.3


def likeliest_box(corner_logits: np.ndarray, size: tuple[float, float], motion_spread: float) -> Box:
    """The pair of corners that best suits the maps (2, side, side), the last `size` and a small move from the centre.

    The authors take each map's mean, which can lie between two objects. All lengths are fractions of the crop, and
    the result is cx, cy, w, h.
    """
    side = corner_logits.shape[-1]
    first, last = np.arange(side, dtype=np.float32)[:, None] / side, np.arange(side, dtype=np.float32) / side
    across, down = (
        np.abs(last - first - length) / (_SIZE_SPREAD * length + _SIZE_SPREAD_CELLS / side)
        + np.abs((first + last) / 2 - 0.5) / motion_spread
        for length in size
    )
    # The axes are top, left, bottom and right.
    pairs = (corner_logits[0][:, :, None, None] - down[:, None, :, None]) + (corner_logits[1] - across[:, None, :])
    top, left, bottom, right = map(int, np.unravel_index(pairs.argmax(), pairs.shape))
    start, end = _local_mean(corner_logits[0], top, left), _local_mean(corner_logits[1], bottom, right)
    centre_x, centre_y, width, height = np.concatenate([(start + end) / 2, end - start]).tolist()
    return centre_x, centre_y, width, height


def _local_mean(logits: np.ndarray, row: int, column: int) -> np.ndarray:
    """(x, y) of the peak, finer than a cell."""
    rows, columns = (np.arange(max(index - 1, 0), min(index + 2, len(logits))) for index in (row, column))
    near = logits[np.ix_(rows, columns)]
    weights = np.exp(near - near.max())
    return np.array([weights.sum(0) @ columns, weights.sum(1) @ rows]) / weights.sum() / len(logits)
