"""From the detections of overlapping windows to those of a video. A table's columns are start, end, label, score."""

import heapq

import numpy as np

from ..layers.overlap import iou

START, END, LABEL, SCORE = range(4)

_EDGE_SHARE = 0.04  # of a window: a detection that ends this near the edge may go on beyond it
_LEAST_AGREEMENT = 0.5
_LEAST_VOTER_IOU = 0.5


def stitch(windows: list[np.ndarray], starts: range, length: int) -> np.ndarray:
    """Join a detection that a window's edge cuts with its continuation in the neighbouring window."""
    finished, earlier = [], windows[0]
    for later, start in zip(windows[1:], starts[1:], strict=True):
        later, edge = later.copy(), start - starts.step + length
        slack = max(1.0, _EDGE_SHARE * length)
        shared = (start, edge) if edge - start > 2 * slack else (start - slack, edge + slack)
        left, right = earlier[:, None], later[None]
        agreement = iou(left[..., :2].clip(*shared), right[..., :2].clip(*shared))
        is_cut = (left[..., END] >= edge - slack), (right[..., START] <= start + slack)
        if shared != (start, edge):  # the windows hardly overlap, so touching the edge is all the evidence
            agreement = np.where(is_cut[0] & is_cut[1], 1.0, 0.0)
        fits = (is_cut[0] | is_cut[1]) & (left[..., LABEL] == right[..., LABEL]) & (agreement >= _LEAST_AGREEMENT)
        merit = np.where(fits, agreement * left[..., SCORE] * right[..., SCORE], 0)
        is_joined = np.zeros(len(earlier), dtype=bool)
        while merit.size and merit.max() > 0:
            one, other = np.unravel_index(merit.argmax(), merit.shape)
            later[other] = _joined(earlier[one], later[other], is_cut[0][one, 0], is_cut[1][0, other])
            is_joined[one], merit[one], merit[:, other] = True, 0, 0
        finished.append(earlier[~is_joined])
        earlier = later
    return np.concatenate([*finished, earlier])


def _joined(left: np.ndarray, right: np.ndarray, left_is_cut: bool, right_is_cut: bool) -> np.ndarray:
    """Each bound comes from a window that saw it. The longer part has more say in the score."""
    surer = left if left[SCORE] >= right[SCORE] else right
    lengths = [left[END] - left[START], right[END] - right[START]]
    start, end = (left if right_is_cut else surer)[START], (right if left_is_cut else surer)[END]
    return np.array([start, end, left[LABEL], np.average([left[SCORE], right[SCORE]], weights=lengths)])


def suppress(
    table: np.ndarray, iou_threshold: float, least_score: float = 0.0, *, sigma: float | None, voting: bool = False
) -> np.ndarray:
    """Non-maximum suppression within each label. Only neighbours in time are compared, so it scales to long videos.

    With a `sigma` it is soft. Rows below `least_score` are never kept, but they vote.
    """
    kept = []
    for label in np.unique(table[:, LABEL]):
        rows = table[table[:, LABEL] == label]
        rows = rows[rows[:, START].argsort(kind="stable")]
        reach = np.maximum.accumulate(rows[:, END])
        is_open = np.ones(len(rows), dtype=bool)
        queue = [(-score, index) for index, score in enumerate(rows[:, SCORE].tolist())]
        heapq.heapify(queue)
        while queue and -queue[0][0] >= least_score:
            negated, index = heapq.heappop(queue)
            if not is_open[index]:
                continue
            if -negated > rows[index, SCORE]:  # lowered since it was queued
                heapq.heappush(queue, (-rows[index, SCORE], index))
                continue
            is_open[index] = False
            kept.append(rows[index].copy())
            near = slice(reach.searchsorted(rows[index, START]), rows[:, START].searchsorted(rows[index, END]))
            overlaps = iou(rows[near, :2], rows[index, :2])
            if voting:
                votes = rows[near, SCORE] ** 2 * (overlaps >= _LEAST_VOTER_IOU) + 1e-30 * (overlaps == 1)
                kept[-1][:2] = np.average(rows[near, :2], axis=0, weights=votes)
            if sigma is not None:
                rows[near, SCORE] *= np.where(overlaps > iou_threshold, np.exp(-(overlaps**2) / sigma), 1)
            else:
                is_open[near] &= overlaps <= iou_threshold
    return np.array(kept).reshape(-1, 4)
