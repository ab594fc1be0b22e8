"""From each video's record to a task's scores, each with its confidence interval."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import compress

import numpy as np

from ..models.base.base_config import VideoConfig
from ..models.base.results import Record, Row, Scores
from .classification_accuracy import ClassificationAccuracy
from .intervals import effective_count, error_interval, share_interval
from .tracking_success import TrackingSuccess

# For each record, its group or else its video.
Units = Sequence[Hashable]

_MISTAKES_LISTED = 10


class Evaluation(Scores):
    """The scores. For reports it also keeps each video's record and row, and the names of the model's labels."""

    def __init__(self, scores: Scores, records: list[Record], rows: list[Row], labels: Mapping[int, str]) -> None:
        super().__init__(scores)
        self.records, self.rows, self.labels = records, rows, labels


def with_intervals(result: Scores, count: float) -> Scores:
    shares = {name: value for name, value in result.items() if isinstance(value, float)}
    return result | {f"{name}_interval": share_interval(value, count) for name, value in shares.items()}


def classification_scores(records: list[Record], units: Units, config: VideoConfig) -> Scores:
    if config.problem_type == "regression":
        return _regression_scores(records, units)
    names = config.id2label
    scores = np.array([record.get("scores", np.full(len(names), np.nan)) for record in records], dtype=np.float32)
    is_read = np.array(["scores" in record for record in records])
    flags = np.zeros(scores.shape, dtype=bool)
    for row, record in zip(flags, records, strict=True):
        row[record["label"]] = True
    if isinstance(records[0]["label"], list):
        truth, likelihoods, details = flags, np.where(flags, scores, 1 - scores), {}
    else:
        truth, likelihoods = flags.argmax(axis=1), scores[flags]
        details = _mistakes(list(compress(records, is_read)), scores[is_read], names)
    result = ClassificationAccuracy().compute(predictions=scores, references=truth)
    per_class, counts = {}, []
    for index, figures in result["per_class"].items():
        counts.append(effective_count(compress(units, flags[:, index])))
        name = "recall" if "recall" in figures else "average_precision"
        per_class[names[index]] = figures | {f"{name}_interval": share_interval(figures[name], counts[-1])}
    result = with_intervals(result, effective_count(units)) | {"per_class": per_class}
    for name in result.keys() & {"mean_class_accuracy", "map"} if counts else ():
        # A mean over classes is only as sure as its rare classes allow.
        count = min(len(counts) ** 2 / sum(1 / count for count in counts), effective_count(units))
        result[f"{name}_interval"] = share_interval(result[name], count)
    losses = -np.log(likelihoods[is_read].clip(1e-12)).reshape(is_read.sum(), -1).mean(axis=1)
    loss_interval = error_interval(losses.tolist(), effective_count(compress(units, is_read)))
    return result | {"loss": float(losses.mean()), "loss_interval": loss_interval} | details


def _mistakes(records: list[Record], scores: np.ndarray, names: dict[int, str]) -> Scores:
    truth, chosen = np.array([record["label"] for record in records]), scores.argmax(axis=1)
    wrong = np.flatnonzero(chosen != truth)
    pairs = Counter(zip(truth.tolist(), chosen.tolist(), strict=True))
    return {
        "confusion": [
            {"label": names[true], "predicted": names[guess], "videos": count}
            for (true, guess), count in sorted(pairs.items())
        ],
        "worst_mistakes": [
            {
                "video": records[row]["video"],
                "label": names[truth[row]],
                "predicted": names[chosen[row]],
                "score": float(scores[row].max()),
            }
            for row in wrong[np.argsort(scores[wrong, truth[wrong]], kind="stable")[:_MISTAKES_LISTED]]
        ],
    }


def _regression_scores(records: list[Record], units: Units) -> Scores:
    """An unreadable video counts as answered with the mean of the targets. `mae_of_the_mean` is the score to beat."""
    truth = np.array([record["label"] for record in records], dtype=float).reshape(len(records), -1)
    answers = np.array([record.get("scores", truth.mean(axis=0)) for record in records], dtype=float)
    errors, count = np.abs(answers - truth), effective_count(units)
    plain = np.abs(truth - truth.mean(axis=0)).mean(axis=1)
    squares = error_interval((errors**2).mean(axis=1).tolist(), count)
    return {
        "mae": float(errors.mean()),
        "mae_interval": error_interval(errors.mean(axis=1).tolist(), count),
        "rmse": float(np.sqrt((errors**2).mean())),
        "rmse_interval": squares and np.sqrt(squares).tolist(),
        "mae_of_the_mean": float(plain.mean()),
        "mae_of_the_mean_interval": error_interval(plain.tolist(), count),
        "predictions": [
            {"video": record["video"], "target": float(target[0]), "predicted": float(answer[0])}
            for record, target, answer in zip(records, truth, answers, strict=True)
            if "scores" in record
        ],
    }


def tracking_scores(records: list[Record], units: Units) -> Scores:
    columns = {"predictions": "boxes", "references": "truth", "image_sizes": "size"}
    result = TrackingSuccess().compute(**{name: [record[key] for record in records] for name, key in columns.items()})
    per_sequence = dict(zip((record["video"] for record in records), result["per_sequence"], strict=True))
    frames = sum(len(record["truth"]) for record in records)
    return with_intervals(result, effective_count(units)) | {"per_sequence": per_sequence, "frames": frames}
