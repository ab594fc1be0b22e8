"""Scores of a temporal action detector."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from datasets import List, Value

from ..data.class_names import is_ambiguous
from ..models.base.base_config import require_choice
from ..models.base.results import Scores
from ..models.layers.overlap import iou
from .base_metric import VideoMetric

THRESHOLDS = {
    "thumos14": [step / 10 for step in range(3, 8)],
    "activitynet": [step / 20 for step in range(10, 20)],
}
_SEGMENT = {"start": Value("float64"), "end": Value("float64"), "label": Value("string")}

Segments = np.ndarray  # columns: start, end, video, score
_NO_SEGMENTS = np.empty((0, 4))


class TemporalDetectionMAP(VideoMetric):
    """ActivityNet's mean average precision. For each video, a list of `{"start", "end", "label", "score"}`.

    References have no score. `thresholds` are temporal IoUs, `"thumos14"` or `"activitynet"`. The mean is over the
    labels that have references; segments of no length are left out. As in THUMOS14, a reference labelled `Ambiguous`
    need not be found, and a detection that overlaps one is no false alarm.

    Example:
        >>> truth = {"start": 0, "end": 10, "label": "jump"}
        >>> found = {"start": 0, "end": 5.5, "label": "jump", "score": 0.9}
        >>> TemporalDetectionMAP().compute(predictions=[[found]], references=[[truth]])["average_map"]
        0.6
    """

    input_features = [{"predictions": List(_SEGMENT | {"score": Value("float64")}), "references": List(_SEGMENT)}]

    def _compute(
        self, predictions: Sequence, references: Sequence, thresholds: str | Sequence[float] = "thumos14"
    ) -> Scores:
        if isinstance(thresholds, str):
            require_choice("thresholds", thresholds, THRESHOLDS)
            thresholds = THRESHOLDS[thresholds]
        ious = [float(iou_threshold) for iou_threshold in np.atleast_1d(thresholds)]
        if not ious or not all(0 < iou_threshold <= 1 for iou_threshold in ious):
            raise ValueError(f"thresholds are IoUs above 0 and at most 1, got {ious}.")
        precisions = precisions_by_label(predictions, references, ious)
        means = np.mean(list(precisions.values()), axis=0)
        keys = [f"{iou_threshold:g}" for iou_threshold in ious]
        return {
            "average_map": float(means.mean()),
            "map": dict(zip(keys, means.tolist(), strict=True)),
            "ap_per_class": {label: dict(zip(keys, values, strict=True)) for label, values in precisions.items()},
        }


def precisions_by_label(predictions: Sequence, references: Sequence, ious: list[float]) -> dict[str, list[float]]:
    """The average precision at each IoU."""
    found, truth = _by_label(predictions), _by_label(references)
    ambiguous = np.concatenate([_NO_SEGMENTS, *(truth.pop(label) for label in list(truth) if is_ambiguous(label))])
    if not truth:
        raise ValueError("The references hold no segment, so there is nothing to score.")
    return {
        label: _average_precisions(found.get(label, _NO_SEGMENTS), table, ious, ambiguous)
        for label, table in truth.items()
    }


def _by_label(videos: Sequence) -> dict[str, Segments]:
    rows = defaultdict(list)
    for number, segments in enumerate(videos):
        for segment in segments:
            if segment["end"] > segment["start"]:
                rows[segment["label"]].append((segment["start"], segment["end"], number, segment.get("score", 0.0)))
    return {label: np.array(table, dtype=float) for label, table in rows.items()}


def _average_precisions(found: Segments, truth: Segments, ious: list[float], ambiguous: Segments) -> list[float]:
    ranks = np.argsort(np.argsort(-found[:, 3], kind="stable"))
    is_excused = np.zeros(len(found), dtype=bool)  # by rank
    for start, end, video, _ in ambiguous:
        is_excused[ranks[(found[:, 2] == video) & (found[:, 0] < end) & (start < found[:, 1])]] = True
    # Every pair that could match, best detection first and then best overlap first.
    pairs: list[tuple[int, float, int]] = []
    for video in np.unique(truth[:, 2]):
        rows, targets = (slice(*np.searchsorted(table[:, 2], [video, video + 1])) for table in (found, truth))
        overlaps = iou(found[rows, None, :2], truth[None, targets, :2])
        row, target = np.nonzero(overlaps >= min(ious))
        pairs += zip(
            ranks[rows][row].tolist(), (-overlaps[row, target]).tolist(), (target + targets.start).tolist(), strict=True
        )
    pairs.sort()

    precisions = []
    for iou_threshold in ious:
        hits: list[int] = []
        claimed = set()
        for rank, negated_overlap, index in pairs:
            if -negated_overlap >= iou_threshold and index not in claimed and (not hits or hits[-1] != rank):
                hits.append(rank)
                claimed.add(index)
        is_counted = ~is_excused
        is_counted[hits] = True
        at_hits = np.arange(1, len(hits) + 1) / is_counted.cumsum()[hits]
        precisions.append(float(np.maximum.accumulate(at_hits[::-1]).sum() / len(truth)))
    return precisions
