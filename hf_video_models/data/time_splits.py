"""Splitting a recording in time, where there are too few videos to hold one out."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from .rows import Row, row_classes, row_span

Sides = tuple[list[Row], list[Row]]


def split_in_time(rows: Sequence[Row], fraction: float) -> Sides:
    """The earlier part of one recording's rows, to train on, and the later one, which may be empty."""
    if "boxes" in rows[0]:
        cut = max(row_span(row)[1] for row in rows)
        cut -= max(round(fraction * (cut - min(row_span(row)[0] for row in rows))), 2)
        # Objects come and go, so each side keeps those that it has.
        before, after = (
            [part for row in rows if (part := row_part(row, *span))] for span in ((0, cut), (cut, math.inf))
        )
        return (before, after) if before and after else (list(rows), [])
    if "segments" in rows[0]:
        actions = [
            (start, end, [label])
            for row in rows
            for (start, end), label in zip(row["segments"], row["labels"], strict=True)
        ]
        pause = _best_pause(actions, fraction, least_kept=1e-9)
        return (list(rows), []) if pause is None else _cut_at(rows, pause)
    pause = _best_pause([(*row_span(row), row_classes(row)) for row in rows], fraction, least_kept=0.5)
    later = [] if pause is None else [row for row in rows if row_span(row)[0] >= pause]
    if not later or 0 < len(_classes_in(later)) <= len(_classes_in(rows)) / 2:
        later = _last_of_each_label(rows, fraction)
    starts, ends = np.array([row_span(row) for row in later]).reshape(-1, 2).T
    earlier = [row for row in rows if not ((starts < row_span(row)[1]) & (row_span(row)[0] < ends)).any()]
    return (earlier, later) if earlier and _classes_in(earlier) == _classes_in(rows) else (list(rows), [])


def _classes_in(rows: Sequence[Row]) -> set[int]:
    return {label for row in rows for label in row_classes(row)}


def _best_pause(items: list[tuple[float, float, list[int]]], fraction: float, least_kept: float) -> float | None:
    """A time that no item spans, with about `fraction` of them after it, and a share of each label before it."""
    items = sorted(items)
    totals, seen = Counter(label for *_, labels in items for label in labels), Counter[int]()
    lacking, pauses = set(totals), {}
    ends = list(accumulate((end for _, end, _ in items), max))
    for number, (start, _, labels) in enumerate(items):
        if number and not lacking and start >= ends[number - 1]:
            pauses[(start + ends[number - 1]) / 2] = 1 - number / len(items)
        seen.update(labels)
        lacking -= {label for label in labels if seen[label] >= least_kept * totals[label]}
    usable = [pause for pause, share in pauses.items() if fraction / 2 <= share <= (1 + fraction) / 2]
    return min(usable, key=lambda pause: abs(pauses[pause] - fraction), default=None)


def _last_of_each_label(rows: Sequence[Row], fraction: float) -> list[Row]:
    """For a recording that shows one label after another, or whose clips overlap."""
    by_labels = defaultdict(list)
    for row in sorted(rows, key=row_span):
        by_labels[tuple(row_classes(row))].append(row)
    return [row for own in by_labels.values() if len(own) > 1 for row in own[-max(round(fraction * len(own)), 1) :]]


def _cut_at(rows: Sequence[Row], cut: float) -> Sides:
    earlier, later = [row_part(row, 0, cut) for row in rows], [row_part(row, cut, math.inf) for row in rows]
    if None in earlier or None in later:
        return list(rows), []
    return list(filter(None, earlier)), list(filter(None, later))


def row_part(row: Row, start: float, end: float) -> Row | None:
    """A tracker's row cut to these frames, or a detector's to these seconds. None if that leaves nothing to find."""
    first, last = max(start, row_span(row)[0]), min(end, row_span(row)[1])
    if "boxes" in row:
        offset = row_span(row)[0]
        boxes = row["boxes"][int(first - offset) : max(int(last - offset), 0)]
        is_part = bool(row.get("is_part")) or last < row_span(row)[1]
        visible = (np.array(boxes, dtype=float).reshape(-1, 4)[:, 2:] > 0).all(axis=1)
        return {**row, "boxes": boxes, "first_frame": int(first), "is_part": is_part} if visible.sum() > 1 else None
    if "segments" not in row:
        return None
    inside = [number for number, (begin, _) in enumerate(row["segments"]) if first <= begin < last]
    actions = {name: [row[name][number] for number in inside] for name in ("segments", "labels")}
    times = {"start_seconds": first, "end_seconds": None if last == math.inf else last}
    return {**row, **actions, **times} if inside else None
