"""Scores of a classifier."""

from collections.abc import Sequence

import numpy as np
from datasets import List, Value

from ..models.base.results import Scores
from .base_metric import VideoMetric


class ClassificationAccuracy(VideoMetric):
    """Top-1 and top-5 accuracy, figures for each class and, for rows of flags as references, multi-label mAP.

    Predictions are rows of scores, or class indices. A row of NaN, for a video that was not read, is wrong.

    Example:
        >>> ClassificationAccuracy().compute(predictions=[[0.9, 0.1], [0.6, 0.4]], references=[0, 1])["accuracy"]
        0.5
    """

    input_features = [
        {"predictions": predictions, "references": references}
        for predictions in (Value("int64"), List(Value("float64")))
        for references in (Value("int64"), List(Value("int64")))
    ]

    def _compute(self, predictions: Sequence, references: Sequence) -> Scores:
        given, truth = np.asarray(predictions), np.asarray(references)
        if truth.ndim == 2:
            return _multi_label(np.nan_to_num(given, nan=-np.inf), truth.astype(bool))
        result: Scores = {}
        chosen = given
        if given.ndim == 2:
            ranking = np.argsort(-given, axis=1, kind="stable")[:, :5]
            ranking[np.isnan(given).any(axis=1)] = -1
            chosen = ranking[:, 0]
            result["top5_accuracy"] = float((ranking == truth[:, None]).any(axis=1).mean())
        per_class = {
            int(label): {
                "recall": float((chosen[truth == label] == label).mean()),
                "precision": float((truth[chosen == label] == label).sum() / max((chosen == label).sum(), 1)),
                "videos": int((truth == label).sum()),
            }
            for label in np.unique(truth)
        }
        mean_recall = float(np.mean([figures["recall"] for figures in per_class.values()]))
        return {
            "accuracy": float((chosen == truth).mean()),
            **result,
            "mean_class_accuracy": mean_recall,
            "per_class": per_class,
        }


def _multi_label(scores: np.ndarray, flags: np.ndarray) -> Scores:
    """`accuracy` is the share of videos whose best-scored label is one of theirs."""
    per_class = {}
    for label in np.flatnonzero(flags.any(axis=0)):
        # Equal scores share a rank.
        everything, positives = np.sort(scores[:, label]), np.sort(scores[flags[:, label], label])
        at_least = [len(values) - np.searchsorted(values, positives) for values in (positives, everything)]
        precisions = np.where(positives > -np.inf, at_least[0] / at_least[1], 0)
        per_class[int(label)] = {"average_precision": float(precisions.mean()), "videos": len(positives)}
    is_right = flags[np.arange(len(flags)), scores.argmax(axis=1)] & (scores.max(axis=1) > -np.inf)
    mean_precision = float(np.mean([figures["average_precision"] for figures in per_class.values()] or [0]))
    return {"accuracy": float(is_right.mean()), "map": mean_precision, "per_class": per_class}
