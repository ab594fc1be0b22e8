"""Scores of a tracker."""

from collections.abc import Sequence

import numpy as np
from datasets import List, Value

from ..models.base.results import Scores
from ..models.layers.overlap import iou
from .base_metric import VideoMetric

IOU_THRESHOLDS = np.arange(21) / 20
_PRECISION_PIXELS = 20
_PRECISION_SHARE = 0.2


class TrackingSuccess(VideoMetric):
    """The scores of a tracker, as OTB, LaSOT and GOT-10k define them.

    For each sequence, a box (x, y, w, h) for each frame. An absent target's box is empty or NaN.

    As in OTB and LaSOT, `success_auc`, `precision` and `normalized_precision` are means over sequences, take frame 0
    as right and count absent frames as failures. As in GOT-10k, `average_overlap` and the success rates pool all
    frames but the first and the absent ones, with boxes clipped to `image_sizes` (width, height) if given.
    A sequence whose predictions are all NaN, because it was not read, scores 0.

    Example:
        >>> truth, found = [(0, 0, 10, 10)] * 2, [(0, 0, 10, 10), (0, 0, 10, 5)]
        >>> TrackingSuccess().compute(predictions=[found], references=[truth])["average_overlap"]
        0.5
    """

    input_features = [dict.fromkeys(("predictions", "references"), List(List(Value("float64"))))]

    def _compute(
        self, predictions: Sequence, references: Sequence, image_sizes: Sequence[Sequence[int]] | None = None
    ) -> Scores:
        curves, precisions, pooled = [], [], []
        for number, (found, truth) in enumerate(zip(map(_boxes, predictions), map(_boxes, references), strict=True)):
            if found.shape != truth.shape:
                raise ValueError(f"Sequence {number} has {len(truth)} true boxes but {len(found)} predicted ones.")
            if not np.isnan(found).all():
                found[0] = truth[0]
            is_present = truth[:, 2:].min(axis=1) > 0
            truth[~is_present] = np.nan  # which fails every comparison
            curves.append((_iou(found, truth)[:, None] > IOU_THRESHOLDS).mean(axis=0))
            offsets = found[:, :2] + found[:, 2:] / 2 - truth[:, :2] - truth[:, 2:] / 2
            distances = np.linalg.norm([offsets, offsets / truth[:, 2:]], axis=-1)
            precisions.append((distances <= [[_PRECISION_PIXELS], [_PRECISION_SHARE]]).mean(axis=1))
            if image_sizes is not None:
                found, truth = _clipped(found, image_sizes[number]), _clipped(truth, image_sizes[number])
            pooled.append(np.nan_to_num(_iou(found, truth))[1:][is_present[1:]])
        overlaps = np.concatenate(pooled) if sum(map(len, pooled)) else np.zeros(1)
        precision, normalized_precision = np.mean(precisions, axis=0).tolist()
        return {
            "success_auc": float(np.mean(curves)),
            "precision": precision,
            "normalized_precision": normalized_precision,
            "average_overlap": float(overlaps.mean()),
            "success_rate_50": float((overlaps > 0.5).mean()),
            "success_rate_75": float((overlaps > 0.75).mean()),
            "success_curve": np.mean(curves, axis=0).tolist(),
            "per_sequence": np.mean(curves, axis=1).tolist(),
        }


def _boxes(sequence: Sequence) -> np.ndarray:
    """The pipeline's results for one object work too."""
    return np.array([item["box"] if isinstance(item, dict) else item for item in sequence], dtype=float).reshape(-1, 4)


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    corners = [np.concatenate([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], axis=1) for boxes in (first, second)]
    return iou(*corners).clip(max=1)


def _clipped(boxes: np.ndarray, size: Sequence[int]) -> np.ndarray:
    """As the GOT-10k toolkit does it: a box that starts outside is moved in, and only then shortened."""
    corners = boxes[:, :2].clip(0, size)
    return np.concatenate([corners, boxes[:, 2:].clip(0, size - corners)], axis=1)
