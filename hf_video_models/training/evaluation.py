"""Scoring a model on the videos that it has not seen. Processes share them, and each counts exactly once.

A video that cannot be read is listed under `unreadable` and counts as wrong.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..data.annotations import CLASSIFICATION, DETECTION, TRACKING
from ..data.label_matching import model_indices
from ..data.leaks import UnseenRows
from ..data.rows import (
    Row,
    address_of,
    has_targets,
    label_column,
    label_of,
    row_groups,
    source_of,
    with_distinct_names,
)
from ..data.sequences import checked_boxes
from ..files.jobs import one_job
from ..files.messages import logger
from ..models.base.base_config import refuse_idle
from ..models.base.classification import label_scores
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from ..models.base.feature_extraction import extractor_identity
from ..models.base.training_record import TrainingRecord
from ..pipelines.journal import Journal, Record, Work, journalled, one_by_one
from ..pipelines.video_classification import Classified, clip_part, video_logits
from ..video.damage import damage_record
from ..video.reader import opened
from .detection_windows import row_features
from .run_fingerprints import row_description
from .scores import classification_scores, detection_scores, tracking_scores

_MAIN_SCORES = ("average_map", "success_auc", "map", "accuracy")
_LEAST_DETECTION_SCORE = 1e-3


@one_job()
def evaluate_model(
    model: Any,
    processor: Any,
    dataset: Any,
    *,
    include_trained: bool = False,
    journal: Journal | None = None,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """The task's scores, by the processor's settings as they are. `options` go to the metric.

    Each score has a 95% confidence interval under `<name>_interval`, and `videos` counts the rows that were scored.
    Those that the model was trained on are counted under `left_out` instead, unless `include_trained` is set.
    """
    predict, summarise = _TASKS[model.task]
    if model.task == CLASSIFICATION and has_targets(dataset) and model.config.problem_type != "regression":
        raise ValueError("The labels of this data are amounts, but the model gives classes. Train it on them first.")
    names = label_column(dataset)[0]
    indices = [] if model.task == TRACKING else model_indices(names, model.config)
    unseen = UnseenRows(dataset, TrainingRecord() if include_trained else model.trained_on)
    units: list[Hashable] = []

    def rows() -> Iterator[Row]:
        for row in with_distinct_names(unseen):
            units.append(next(iter(row_groups(row)), None) or address_of(row) or row["name"])
            yield row

    was_training = model.training
    model.eval()
    try:
        work = predict(model, processor, indices)
        results = journalled(rows(), lambda row: [row["name"], row_description(row), names], work, journal)
        total = len(dataset) if hasattr(dataset, "__len__") else None
        records = list(tqdm(results, total=total, desc="Evaluating", unit="video", disable=not progress, leave=False))
    finally:
        model.train(was_training)
    unreadable = [record["error"] for record in records if "error" in record]
    _require_something_to_score(len(records), unseen.left_out, unreadable)
    damaged = [{"video": record["video"], "times": record["damaged"]} for record in records if "damaged" in record]
    counts = {"videos": len(records), "left_out": unseen.left_out, "unreadable": unreadable, "damaged": damaged}
    return summarise(records, units, model.config, **options) | counts


def _require_something_to_score(count: int, left_out: int, unreadable: list[str]) -> None:
    if not count and left_out:
        raise ValueError(
            f"The model was trained on all {left_out} of these videos, so they cannot show how good it is. "
            "Give other videos, or pass --include-trained (include_trained=True) to see how well it remembers these."
        )
    if not count:
        raise ValueError("There is nothing to evaluate: the data set is empty.")
    if len(unreadable) == count:
        raise ValueError(f"None of the {count} videos can be scored. The first: {unreadable[0]}")
    if left_out:
        logger.warning(f"Left out {left_out} videos, or parts of them, that the model was trained on.")


def main_score(scores: dict[str, Any]) -> float:
    """Higher is better. Ties are broken by the loss."""
    if "mae" in scores:
        return -scores["mae"]
    return next(scores[name] for name in _MAIN_SCORES if name in scores) - 1e-6 * scores.get("loss", 0)


def refuse_idle_in_evaluation(model: Any, processor: Any, given: Collection[str]) -> None:
    if model.task == CLASSIFICATION:
        unused_counts = () if processor.protocol == "paper" else ("paper_clips", "paper_crops")
        unused_stride = ("frame_stride",) if processor.sampling == "segments" else ()
        training_only = ("drop_path_rate", "classifier_dropout", "label_smoothing")
        refuse_idle(given, ("step_seconds", *unused_counts, *unused_stride, *training_only), "this evaluation")
    elif model.task == DETECTION:
        refuse_idle(given, ("threshold", *WHOLE_VIDEO_SETTINGS), "a detector's evaluation")


def _classify(model: Any, processor: Any, indices: list[int]) -> Work:
    def logits_of(rows: Iterable[Row]) -> Iterator[Classified]:
        for is_cached, run in groupby(rows, lambda row: "features" in row):
            yield from (from_cache if is_cached else partial(video_logits, model, processor))(run)

    @torch.no_grad()
    def from_cache(rows: Iterable[Row]) -> Iterator[Classified]:
        for row in rows:
            yield Classified(row, model(features=row["features"][None].to(model.device)).logits[0].float().cpu())

    def truth_of(row: Row) -> Any:
        label, is_amount = label_of(row), model.config.problem_type == "regression"
        if label is None or not (np.isfinite(label).all() if is_amount else np.min(label, initial=0) >= 0):
            raise ValueError(f"{row['name']} has no label, so this split cannot be scored.")
        return np.asarray(label if is_amount else np.take(indices, np.asarray(label, dtype=int))).tolist()

    def work(rows: Iterable[Row]) -> Iterator[Record]:
        for result in logits_of(rows):
            record = {"video": result.row["name"], "label": truth_of(result.row)}
            if result.logits is not None:
                record["scores"] = label_scores(result.logits, model.config).numpy()
            yield record | result.notes

    return work


def _track(model: Any, processor: Any, indices: list[int]) -> Work:
    def predict(row: Row, record: Record) -> None:
        truth = np.nan_to_num(np.array(row["boxes"], dtype=float).reshape(-1, 4))
        record |= {"truth": truth, "boxes": np.full_like(truth, np.nan), "size": [2**31, 2**31]}
        with opened(row["video"]) as reader:
            checked_boxes(row, len(reader))
            first = int((truth[:, 2:] > 0).all(axis=1).argmax())
            steps = processor.iterate(model, reader, truth[first], start_frame=first + row.get("first_frame", 0))
            boxes = [results[0]["box"] for _, results in islice(steps, len(truth) - first)]
            record |= {"truth": truth[first:], "boxes": boxes, "size": [reader.width, reader.height]}
        record |= damage_record(reader.damage)

    def with_truth(rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if len(row["boxes"]) < 2:
                raise ValueError(
                    f"{row['name']} has only its first box, as in GOT-10k's test split, so it cannot be scored here. "
                    "`hf-video track --format got10k` writes the files for GOT-10k's own server."
                )
            yield row

    return lambda rows: one_by_one(predict)(with_truth(rows))


def _detect(model: Any, processor: Any, indices: list[int]) -> Work:
    backbone = model.base_model.backbone
    extractor = backbone and extractor_identity(backbone, processor.settings())

    def predict(row: Row, record: Record) -> None:
        settings = processor.settings(threshold=_LEAST_DETECTION_SCORE, **clip_part(row))
        names = [model.config.id2label[indices[label]] for label in row["labels"]]
        record |= {
            "truth": [(*segment, name) for segment, name in zip(row["segments"], names, strict=True)],
            "detections": [],
        }
        if row.get("features") is None:
            features = processor.features(model, source_of(row), **clip_part(row))
        else:
            features = row_features(row, settings)
            processor.check_features(model, features, extractor)
        record |= {"duration": features.duration_seconds, "detections": processor.detect_in(model, features, settings)}
        record |= damage_record(features.damage)

    return one_by_one(predict)


_TASKS: dict[str, tuple[Callable[..., Work], Callable[..., dict[str, Any]]]] = {
    CLASSIFICATION: (_classify, classification_scores),
    TRACKING: (_track, tracking_scores),
    DETECTION: (_detect, detection_scores),
}
