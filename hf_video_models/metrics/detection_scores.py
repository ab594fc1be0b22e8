"""A detector's scores, its threshold, and whether it beats chance. A record has `truth` and `detections`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.action_rows import SegmentFaults
from ..models.base.results import Record, Scores, Segment
from ..models.layers.overlap import iou
from .intervals import effective_count, share_interval
from .task_scores import Units, with_intervals
from .temporal_detection_map import THRESHOLDS, TemporalDetectionMAP, precisions_by_label

MATCH_IOU = 0.5

_CANDIDATE_THRESHOLDS = np.arange(5, 96) / 100
_USUAL_THRESHOLD = 0.35
_SHUFFLES = 19
_PLAINLY_LEARNED = 0.5

Action = tuple[float, float, str]


class Outcome(NamedTuple):
    """A video's detections from some score on, held against its actions at an IoU of 0.5."""

    hits: list[Segment]
    false_alarms: list[Segment]
    found: list[Action]
    missed: list[Action]


def outcome_of(record: Record, threshold: float) -> Outcome:
    """The surest detection picks first. One that only overlaps an ambiguous span counts for neither side."""
    truth, outcome = record["truth"], Outcome([], [], [], [])
    bounds, labels = np.reshape([action[:2] for action in truth], (-1, 2)), np.array([name for *_, name in truth], str)
    is_open = np.ones(len(truth), dtype=bool)
    passing = (one for one in record["detections"] if one["score"] >= threshold)
    for one in sorted(passing, key=lambda one: -one["score"]):
        overlaps = iou(bounds, np.array([one["start"], one["end"]])) * (is_open & (labels == one["label"]))
        if overlaps.max(initial=0) >= MATCH_IOU:
            is_open[overlaps.argmax()] = False
            outcome.hits.append(one)
        elif not any(start < one["end"] and one["start"] < end for start, end in record.get("ambiguous", ())):
            outcome.false_alarms.append(one)
    for action, is_missed in zip(truth, is_open, strict=True):
        (outcome.missed if is_missed else outcome.found).append(action)
    return outcome


def detection_scores(records: list[Record], units: Units, thresholds: str | Sequence[float] = "thumos14") -> Scores:
    """`precision`, `recall` and `f1` are at the records' `threshold`."""
    faults = SegmentFaults()
    for record in records:
        record["truth"] = faults.cleaned(record["video"], list(map(tuple, record["truth"])), record.get("duration"))
    faults.report()
    actions = sum(len(record["truth"]) for record in records)
    if not actions:
        raise ValueError("This split has no annotated action, so it cannot be scored.")
    result = TemporalDetectionMAP().compute(
        predictions=[record["detections"] for record in records], references=_references(records), thresholds=thresholds
    )
    outcomes = [outcome_of(record, record["threshold"]) for record in records]
    hits, false_alarms = sum(len(one.hits) for one in outcomes), sum(len(one.false_alarms) for one in outcomes)
    result |= {"precision": hits / max(hits + false_alarms, 1), "recall": hits / actions}
    result |= {"f1": 2 * hits / (hits + false_alarms + actions)}
    count = effective_count(unit for unit, record in zip(units, records, strict=True) for _ in record["truth"])
    intervals = {name: share_interval(value, count) for name, value in result["map"].items()}
    facts = {"map_interval": intervals, "actions": actions, "threshold": records[0]["threshold"]}
    return with_intervals(result, count) | facts


def _references(records: list[Record]) -> list[list[Record]]:
    return [
        [
            {"start": start, "end": end, "label": label}
            for start, end, label in (*record["truth"], *((*span, "Ambiguous") for span in record.get("ambiguous", ())))
        ]
        for record in records
    ]


def best_threshold(records: list[Record]) -> float:
    """The one with the best F1. With few actions many do about equally well, so it leans towards a usual value."""
    outcomes = [outcome_of(record, _CANDIDATE_THRESHOLDS[0]) for record in records]
    actions = sum(len(record["truth"]) for record in records)
    hits, false_alarms = (
        np.array([one["score"] for own in side for one in own]).reshape(-1, 1) >= _CANDIDATE_THRESHOLDS
        for side in ([own.hits for own in outcomes], [own.false_alarms for own in outcomes])
    )
    f1 = 2 * hits.sum(0) / (hits.sum(0) + false_alarms.sum(0) + actions)
    doubt = 2 * np.abs(_CANDIDATE_THRESHOLDS - _USUAL_THRESHOLD) / np.sqrt(actions)
    return float(_CANDIDATE_THRESHOLDS[np.argmax(f1 - doubt)])


def against_chance(records: list[Record]) -> tuple[float, float]:
    """The average mAP, and the best that the same detections reach when they are shifted to random times.

    A high score is not held against chance, which matches it where actions come at regular times.
    """
    references, random = _references(records), np.random.default_rng(0)

    def average_map(predictions: list[list[Segment]]) -> float:
        return float(np.mean(list(precisions_by_label(predictions, references, THRESHOLDS["thumos14"]).values())))

    if (own := average_map([record["detections"] for record in records])) >= _PLAINLY_LEARNED:
        return own, 0.0
    shifted = ([_shifted(record, random.uniform(0.1, 0.9)) for record in records] for _ in range(_SHUFFLES))
    return own, max(map(average_map, shifted))


def _shifted(record: Record, share: float) -> list[Segment]:
    first, last = record.get("span", (0.0, 1.0))
    moved = []
    for one in record["detections"]:
        start = first + (one["start"] - first + share * (last - first)) % (last - first)
        moved.append(
            Segment(start=start, end=start + one["end"] - one["start"], label=one["label"], score=one["score"])
        )
    return moved
