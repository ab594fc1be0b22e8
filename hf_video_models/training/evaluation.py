"""Scoring a model on a data set. Processes share the videos, and each video counts exactly once.

A video that cannot be read is listed under `unreadable` and counts as wrong.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..files.local_copies import reusing_downloads
from ..files.messages import each_warning_once
from ..metrics.classification_accuracy import ClassificationAccuracy
from ..metrics.temporal_detection_map import TemporalDetectionMAP
from ..metrics.tracking_success import TrackingSuccess
from ..models.base.base_config import refuse_idle
from ..models.base.classification import label_scores
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from ..models.base.feature_extraction import extractor_identity
from ..pipelines.feature_store import source_identity
from ..pipelines.journal import Journal, Record, Work, journalled, one_by_one
from ..pipelines.video_classification import Classified, clip_part, video_logits
from ..video.damage import damage_record
from ..video.reader import opened
from .data import CLASSIFICATION, DETECTION, TRACKING, label_column, rows_of, undecoded, video_name
from .detection_data import SegmentFaults
from .detection_windows import row_features
from .label_matching import model_indices
from .tracking_data import checked_boxes

MAIN_SCORES = {CLASSIFICATION: "accuracy", TRACKING: "success_auc", DETECTION: "average_map"}

_MISTAKES_LISTED = 10
_LEAST_DETECTION_SCORE = 1e-3


def evaluate_model(
    model: Any, processor: Any, dataset: Any, *, journal: Journal | None = None, progress: bool = True, **options: Any
) -> dict[str, Any]:
    """The task's metrics, by the processor's settings as they are. `options` go to the metric."""
    dataset = undecoded(dataset)
    predict, summarise = _TASKS[model.task]
    indices = [] if model.task == TRACKING else model_indices(label_column(dataset)[0], model.config)
    was_training = model.training
    model.eval()
    try:
        results = journalled(rows_of(dataset), _key, predict(model, processor, indices), journal)
        total = len(dataset) if hasattr(dataset, "__len__") else None
        with each_warning_once(), reusing_downloads():
            records = list(
                tqdm(results, total=total, desc="Evaluating", unit="video", disable=not progress, leave=False)
            )
    finally:
        model.train(was_training)
    if not records:
        raise ValueError("There is nothing to evaluate: the data set is empty.")
    unreadable = [record["error"] for record in records if "error" in record]
    damaged = [{"video": record["video"], "times": record["damaged"]} for record in records if "damaged" in record]
    counts = {"videos": len(records), "unreadable": unreadable, "damaged": damaged}
    return summarise(records, model.config, **options) | counts


def refuse_idle_in_evaluation(model: Any, processor: Any, given: Collection[str]) -> None:
    if model.task == CLASSIFICATION:
        unused_counts = () if processor.protocol == "paper" else ("paper_clips", "paper_crops")
        unused_stride = ("frame_stride",) if processor.sampling == "segments" else ()
        training_only = ("drop_path_rate", "classifier_dropout", "label_smoothing")
        refuse_idle(given, ("step_seconds", *unused_counts, *unused_stride, *training_only), "this evaluation")
    elif model.task == DETECTION:
        refuse_idle(given, ("threshold", *WHOLE_VIDEO_SETTINGS), "a detector's evaluation")


def _key(row: Any) -> Any:
    return [
        video_name(row),
        source_identity(row.get("features") or row["video"]),
        clip_part(row),
        *(row.get(name) for name in ("label", "labels", "segments", "boxes")),
    ]


def _classify(model: Any, processor: Any, indices: list[int]) -> Work:
    def logits_of(rows: Iterable[Any]) -> Iterator[Classified]:
        for is_cached, run in groupby(rows, lambda row: "features" in row):
            yield from (from_cache if is_cached else partial(video_logits, model, processor))(run)

    @torch.no_grad()
    def from_cache(rows: Iterable[Any]) -> Iterator[Classified]:
        for row in rows:
            yield Classified(row, model(features=row["features"][None].to(model.device)).logits[0].float().cpu())

    def work(rows: Iterable[Any]) -> Iterator[Record]:
        for result in logits_of(rows):
            row = result.row
            label = row.get("label", row.get("labels"))
            if label is None or np.min(label, initial=0) < 0:
                raise ValueError(f"{video_name(row)} has no label, so this split cannot be scored.")
            record = {"video": video_name(row), "label": np.take(indices, np.asarray(label, dtype=int)).tolist()}
            if result.logits is not None:
                record["scores"] = label_scores(result.logits, model.config).numpy()
            yield record | result.notes

    return work


def _classification_scores(records: list[Record], config: Any) -> dict[str, Any]:
    names = config.id2label
    scores = np.array([record.get("scores", np.full(len(names), np.nan)) for record in records], dtype=np.float32)
    is_read = ~np.isnan(scores).any(axis=1)
    if isinstance(records[0]["label"], list):
        truth = np.zeros(scores.shape, dtype=bool)
        for flags, record in zip(truth, records, strict=True):
            flags[record["label"]] = True
        likelihoods, details = np.where(truth, scores, 1 - scores), {}
    else:
        truth = np.array([record["label"] for record in records])
        likelihoods, chosen = scores[np.arange(len(truth)), truth], scores.argmax(axis=1)
        wrong = np.flatnonzero(is_read & (chosen != truth))
        pairs = Counter(zip(truth[is_read].tolist(), chosen[is_read].tolist(), strict=True))
        details = {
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
                for row in wrong[np.argsort(likelihoods[wrong], kind="stable")[:_MISTAKES_LISTED]]
            ],
        }
    result = ClassificationAccuracy().compute(predictions=scores, references=truth)
    result["per_class"] = {names[index]: figures for index, figures in result["per_class"].items()}
    loss = float(-np.log(likelihoods[is_read].clip(1e-12)).mean()) if is_read.any() else 0.0
    return result | {"loss": loss} | details


def _track(model: Any, processor: Any, indices: list[int]) -> Work:
    def predict(row: Any, record: Record) -> None:
        truth = np.nan_to_num(np.array(row["boxes"], dtype=float).reshape(-1, 4))
        record |= {"truth": truth, "boxes": np.zeros_like(truth), "size": [2**31, 2**31]}
        with opened(row["video"]) as reader:
            checked_boxes(row, len(reader))
            first = int((truth[:, 2:] > 0).all(axis=1).argmax())
            steps = processor.iterate(model, reader, truth[first], start_frame=first + row.get("first_frame", 0))
            boxes = [results[0]["box"] for _, results in islice(steps, len(truth) - first)]
            record |= {"truth": truth[first:], "boxes": boxes, "size": [reader.width, reader.height]}
        record |= damage_record(reader.damage)

    return one_by_one(video_name, predict)


def _tracking_scores(records: list[Record], config: Any) -> dict[str, Any]:
    columns = {"predictions": "boxes", "references": "truth", "image_sizes": "size"}
    result = TrackingSuccess().compute(**{name: [record[key] for record in records] for name, key in columns.items()})
    return result | {
        "per_sequence": dict(zip((record["video"] for record in records), result["per_sequence"], strict=True))
    }


def _detect(model: Any, processor: Any, indices: list[int]) -> Work:
    settings, backbone = processor.settings(threshold=_LEAST_DETECTION_SCORE), model.base_model.backbone
    extractor = backbone and extractor_identity(backbone, settings)

    def predict(row: Any, record: Record) -> None:
        names = [model.config.id2label[indices[label]] for label in row["labels"]]
        record |= {
            "truth": [(*segment, name) for segment, name in zip(row["segments"], names, strict=True)],
            "detections": [],
        }
        if row.get("features") is None:
            features = processor.features(model, row["video"], **clip_part(row))
        else:
            features = row_features(row, settings)
            processor.check_features(model, features, extractor)
        record |= {"duration": features.duration_seconds, "detections": processor.detect_in(model, features, settings)}
        record |= damage_record(features.damage)

    return one_by_one(video_name, predict)


def _detection_scores(records: list[Record], config: Any, thresholds: Any = "thumos14") -> dict[str, Any]:
    faults = SegmentFaults()
    actions = [faults.cleaned(record["video"], record["truth"], record.get("duration")) for record in records]
    faults.report()
    references = [[{"start": start, "end": end, "label": label} for start, end, label in video] for video in actions]
    if not any(references):
        raise ValueError("This split has no annotated action, so it cannot be scored.")
    return TemporalDetectionMAP().compute(
        predictions=[record["detections"] for record in records], references=references, thresholds=thresholds
    )


_TASKS: dict[str, tuple[Callable[..., Work], Callable[..., dict[str, Any]]]] = {
    CLASSIFICATION: (_classify, _classification_scores),
    TRACKING: (_track, _tracking_scores),
    DETECTION: (_detect, _detection_scores),
}
