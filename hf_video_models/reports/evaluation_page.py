"""An evaluation as one HTML page that shows the model's mistakes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from ..files.jobs import one_job
from ..metrics.detection_scores import MATCH_IOU, Outcome, outcome_of
from ..metrics.task_scores import Evaluation
from ..models.base.results import Record, Row
from ..models.layers.overlap import iou
from ..video.drawing import clock, colour_of, draw_boxes
from ..video.reader import opened
from ..video.video_error import VideoError
from .pages import Bar, card, cards, common_folder, image, images_at, key, spread_times, text, time_chart, write_page
from .plots import confusion_counts
from .segment_page import described

_MOST_CLIPS, _MOST_VIDEOS, _MOST_MISTAKES_PER_VIDEO = 24, 30, 12
_FRAMES_PER_CLIP = 4
_RIGHT, _MISSED, _FALSE, _AMBIGUOUS = "#8fc9a8", "#d7301f", "#7b3fbf", "#bbbbbb"
# A target counts as lost once the overlap has stayed below this for that many frames.
_LOST_IOU, _LOST_FRAMES = 0.2, 5


def check_page_name(path: str | os.PathLike) -> None:
    if Path(path).suffix.lower() != ".html":
        raise ValueError(f"The report's name ends in .html, unlike {path}.")


@one_job()
def write_evaluation(scores: Evaluation, path: str | os.PathLike) -> None:
    """Write one HTML page with an evaluation's scores and its mistakes, as `hf-video evaluate --output` does.

    For a classifier it has the confusion matrix and pictures of the worst clips. For a detector it sets the
    annotations against the detections, and for a tracker it shows where the target was lost.

    Args:
        scores: as `evaluate_model` or `score_model` gave them.

    Example:
        >>> write_evaluation(score_model("my_model", "my_videos"), "report.html")
    """
    check_page_name(path)
    if not isinstance(scores, Evaluation):
        raise ValueError(
            "Pass the scores as evaluate_model or score_model gave them. A copy lacks the videos' results."
        )
    folder = common_folder(record["video"] for record in scores.records)
    pairs = [
        (record | {"name": record["video"].removeprefix(folder)}, row)
        for record, row in zip(scores.records, scores.rows, strict=True)
        if "error" not in record
    ]
    sections = {"scores": _clips, "detections": _detections, "boxes": _tracks}
    mistakes = chain.from_iterable(section(scores, pairs) for name, section in sections.items() if name in pairs[0][0])
    unreadable = [f"<p>Counted as wrong: {text(error.replace(folder, ''))}</p>" for error in scores["unreadable"]]
    write_page("Evaluation", chain([_score_table(scores)], unreadable, mistakes), path)


def _score_table(scores: Evaluation) -> str:
    rows = []
    for name, value in scores.items():
        if isinstance(value, str | int | float):
            interval = " to ".join(f"{bound:.3f}" for bound in scores.get(f"{name}_interval") or ())
            shown = f"{value:.3f}" if isinstance(value, float) else text(value)
            rows.append(f"<tr><td>{text(name.replace('_', ' '))}<td>{shown}<td><small>{interval}</small>")
    return f"<table><tr><th>measure<th>value<th>95% interval{''.join(rows)}</table>"


def _pictures(row: Row, seconds: Sequence[float] | None = None) -> list[str]:
    """By default a few over the row's part. There are none of feature files, and of videos inside shards."""
    with suppress(VideoError):
        if row["video"] is not None:
            with opened(row["video"], row.get("source_fps")) as reader:
                end = min(row.get("end_seconds") or np.inf, reader.duration_seconds)
                own = spread_times(row.get("start_seconds") or 0, end, _FRAMES_PER_CLIP)
                return images_at(reader, own if seconds is None else seconds)
    return []


def _clips(scores: Evaluation, pairs: list[tuple[Record, Row]]) -> Iterator[str]:
    if "confusion" in scores:
        yield "<h2>Confusion matrix</h2><p>Each row is a true label, and each column an answer.</p>"
        yield _matrix(*confusion_counts(scores["confusion"]))
    judged = [(*_judged(record, scores), record, row) for record, row in pairs]
    wrong = sorted((one for one in judged if one[0] > 0), key=lambda one: -one[0])
    yield f"<h2>The worst clips</h2><p>{len(wrong)} of {len(pairs)} answers are wrong.</p>"
    yield cards(
        (
            card(_pictures(row), f"{caption}<br><small>{text(record['name'])}</small>")
            for _, caption, record, row in wrong[:_MOST_CLIPS]
        ),
        wide=True,
    )


def _judged(record: Record, scores: Evaluation) -> tuple[float, str]:
    """How wrong an answer is, which is 0 for a right one, and a caption."""
    answer, truth, names = np.asarray(record["scores"]), record["label"], scores.labels
    if "mae" in scores:
        return float(
            np.abs(answer - truth).mean()
        ), f"It is <b>{np.mean(truth):.4g}</b>, and the model said <b>{answer.mean():.4g}</b>."
    is_true = np.isin(np.arange(len(answer)), truth)
    is_said = answer >= 0.5 if isinstance(truth, list) else np.arange(len(answer)) == answer.argmax()
    true = ", ".join(text(names[index]) for index in np.flatnonzero(is_true).tolist())
    said = ", ".join(f"<b>{text(names[index])}</b> ({answer[index]:.2f})" for index in np.flatnonzero(is_said).tolist())
    fault = float(np.abs(answer - is_true)[is_true != is_said].sum())
    return fault, f"It is <b>{true or 'none of the labels'}</b>, and the model said {said or 'none'}."


def _matrix(names: list[str], counts: np.ndarray) -> str:
    rows = []
    for number, (name, own) in enumerate(zip(names, counts.tolist(), strict=True)):
        cells = (_cell(count, sum(own), column == number) for column, count in enumerate(own))
        rows.append(f"<tr><th>{text(name)}{''.join(cells)}")
    head = "".join(f"<th>{text(name)}" for name in names)
    return f'<div class="scroll"><table class="matrix"><thead><tr><th>{head}<tbody>{"".join(rows)}</table></div>'


def _cell(count: int, total: int, is_right: bool) -> str:
    if not count:
        return "<td>"
    opacity = round(40 + 160 * count / total)
    return f'<td style="background:{_RIGHT if is_right else _MISSED}{opacity:02x}">{count}'


def _detections(scores: Evaluation, pairs: list[tuple[Record, Row]]) -> Iterator[str]:
    judged = [(outcome_of(record, scores["threshold"]), record, row) for record, row in pairs]
    judged.sort(key=lambda one: -len(one[0].missed) - len(one[0].false_alarms))
    yield (
        f"<p>A detection counts from a score of {scores['threshold']:g}, and is right from an IoU of {MATCH_IOU}. "
        f"The videos with the most mistakes come first, up to {_MOST_VIDEOS}.</p>"
        f"<p>{key(_RIGHT, 'found')} &ensp; {key(_MISSED, 'missed')} &ensp; {key(_FALSE, 'false alarm')}</p>"
    )
    for outcome, record, row in judged[:_MOST_VIDEOS]:
        counts = (
            f"Found: {len(outcome.found)}. Missed: {len(outcome.missed)}. False alarms: {len(outcome.false_alarms)}."
        )
        yield f"<h2>{text(record['name'])}</h2><p>{counts}</p>"
        yield time_chart(_lanes(outcome, record), record["span"], _pictures(row, spread_times(*record["span"])))
        mistakes = [
            (start, end, f"{key(_MISSED, f'missed {label}')}<br><small>{clock(start)} to {clock(end)}</small>")
            for start, end, label in outcome.missed
        ] + [
            (one["start"], one["end"], f"{key(_FALSE, 'false ' + one['label'])}<br><small>{described(one)}</small>")
            for one in outcome.false_alarms
        ]
        mistakes = sorted(mistakes)[:_MOST_MISTAKES_PER_VIDEO]
        pictures = _pictures(row, [(start + end) / 2 for start, end, _ in mistakes]) if mistakes else []
        yield cards(card(pictures[place : place + 1], caption) for place, (*_, caption) in enumerate(mistakes))


def _lanes(outcome: Outcome, record: Record) -> Iterator[tuple[str, list[Bar]]]:
    """For each label, its annotations above its detections."""
    truth = [(action, _RIGHT) for action in outcome.found] + [(action, _MISSED) for action in outcome.missed]
    said = [(one, _RIGHT) for one in outcome.hits] + [(one, _FALSE) for one in outcome.false_alarms]
    for name in sorted({action[2] for action, _ in truth} | {one["label"] for one, _ in said}):
        own = ((start, end, colour) for (start, end, label), colour in truth if label == name)
        yield (
            f"{name}: annotated",
            [Bar(start, end, colour, f"{clock(start)} to {clock(end)}") for start, end, colour in own],
        )
        yield (
            "detected",
            [Bar(one["start"], one["end"], colour, described(one)) for one, colour in said if one["label"] == name],
        )
    if spans := record.get("ambiguous"):
        yield "ambiguous", [Bar(start, end, _AMBIGUOUS, "not scored") for start, end in spans]


def _tracks(scores: Evaluation, pairs: list[tuple[Record, Row]]) -> Iterator[str]:
    yield (
        "<p>Each curve is the overlap with the annotated box, from 0 to 1, over the frames. The worst sequences come "
        f"first, up to {_MOST_VIDEOS}.</p>"
        f"<p>{key(colour_of(0), '0: annotated')} &ensp; {key(colour_of(1), '1: tracked')}</p>"
    )
    for record, row in sorted(pairs, key=lambda pair: scores["per_sequence"][pair[0]["video"]])[:_MOST_VIDEOS]:
        boxes = np.stack([record["truth"], record["boxes"]]).astype(float)
        overlaps = iou(*np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1))
        is_annotated = (boxes[0, :, 2:] > 0).all(axis=1)
        losses = _runs((overlaps < _LOST_IOU) & is_annotated)
        first = int(row["last_frame"]) - len(overlaps)
        verdict = ", ".join(f"{first + start} to {first + stop - 1}" for start, stop in losses)
        verdict = f"It lost the target in frames {verdict}." if losses else "It never lost the target."
        yield f"<h2>{text(record['name'])}</h2><p>Success {scores['per_sequence'][record['video']]:.3f}. {verdict}</p>"
        shaded = "".join(
            f'<rect x="{start}" width="{stop - start}" height="1" fill="{_MISSED}30"/>' for start, stop in losses
        )
        points = " ".join(f"{frame + 0.5},{1 - overlaps[frame]:.3f}" for frame in np.flatnonzero(is_annotated))
        yield (
            f'<svg viewBox="0 0 {len(overlaps)} 1" preserveAspectRatio="none">{shaded}<polyline points="{points}" '
            'fill="none" stroke="#1f66b5" stroke-width="2" vector-effect="non-scaling-stroke"/></svg><br>'
        )
        yield cards((_loss_card(row, boxes, first, *loss) for loss in losses[:_FRAMES_PER_CLIP]), wide=True)


def _runs(flags: np.ndarray) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(start, stop) for start, stop in edges if stop - start >= _LOST_FRAMES]


def _loss_card(row: Row, boxes: np.ndarray, first: int, start: int, stop: int) -> str:
    steps, pictures = np.array([max(start - _LOST_FRAMES, 0), start, min(start + _LOST_FRAMES, stop - 1)]), []
    with suppress(VideoError):
        if row["video"] is not None:
            with opened(row["video"]) as reader:
                frames = zip(reader.frames_at(first + steps), steps, strict=True)
                pictures = [
                    image(draw_boxes(frame, boxes[:, step].tolist()), f"Frame {first + step}") for frame, step in frames
                ]
    return card(pictures, f"Frames {', '.join(map(str, first + steps))}: before, at and after the loss.")
