"""Pictures of scores, timelines and feature collections."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..extras import require_extra
from ..files.outputs import output_file
from ..jobs.collections import VideoRecord
from ..models.base.feature_files import as_features
from ..models.base.results import Record, Segment
from .timed_results import segment_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOT_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")
_MOST_LABELS = 40


def check_picture_name(path: str | os.PathLike) -> None:
    """To be called before the long work whose result is drawn."""
    require_extra("demo", "matplotlib")
    if Path(path).suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"A picture's name ends in one of {', '.join(PLOT_SUFFIXES)}, unlike {path}.")


@contextmanager
def figure(path: str | os.PathLike, width: float, height: float) -> Iterator[Figure]:
    check_picture_name(path)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False}), output_file(path) as staged:  # labels stay text
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        drawing.savefig(staged, dpi=120)


def plot_scores(scores: Mapping, path: str | os.PathLike) -> None:
    """Draw what suits an evaluation: a confusion matrix, a scatter or success plot, or AP by label.

    Args:
        scores: from `evaluate_model` or `score_model`.
        path: a .png, .jpg, .svg or .pdf file.

    Example:
        >>> plot_scores(score_model("my_model", "my_videos"), "confusion.png")
    """
    if "confusion" in scores:
        _plot_confusion(scores["confusion"], path)
    elif "predictions" in scores:
        with figure(path, 5, 5) as drawing:
            axes = drawing.subplots()
            targets, answers = ([one[key] for one in scores["predictions"]] for key in ("target", "predicted"))
            axes.scatter(targets, answers, s=12)
            axes.axline((targets[0], targets[0]), slope=1, color="grey", linewidth=1)
            axes.set(xlabel="target", ylabel="predicted", title=f"Mean absolute error {scores['mae']:.3g}")
    elif "success_curve" in scores:
        with figure(path, 5, 4) as drawing:
            axes = drawing.subplots()
            axes.plot(np.linspace(0, 1, len(scores["success_curve"])), scores["success_curve"])
            axes.set(
                xlabel="IoU threshold",
                ylabel="share of frames",
                xlim=(0, 1),
                ylim=(0, 1),
                title=f"Success, AUC {scores['success_auc']:.3f}",
            )
            axes.grid(alpha=0.3)
    else:
        by_label = {name: np.mean(list(row.values())) for name, row in scores.get("ap_per_class", {}).items()}
        by_label = by_label or {name: row["average_precision"] for name, row in scores["per_class"].items()}
        worst = sorted(by_label, key=by_label.__getitem__)[:_MOST_LABELS]
        with figure(path, 6, 1.2 + 0.25 * len(worst)) as drawing:
            axes = drawing.subplots()
            axes.barh(worst, [by_label[name] for name in worst])
            axes.set(xlabel="average precision", xlim=(0, 1))


def confusion_counts(pairs: list[Record]) -> tuple[list[str], np.ndarray]:
    """Labels, and the counts (true, predicted). With many labels, those in the most frequent mistakes are kept."""
    ranked = sorted(pairs, key=lambda pair: (pair["label"] == pair["predicted"], -pair["videos"]))
    names = sorted(list(dict.fromkeys(pair[side] for pair in ranked for side in ("label", "predicted")))[:_MOST_LABELS])
    counts = np.zeros((len(names), len(names)), dtype=int)
    for pair in pairs:
        if pair["label"] in names and pair["predicted"] in names:
            counts[names.index(pair["label"]), names.index(pair["predicted"])] = pair["videos"]
    return names, counts


def _plot_confusion(pairs: list[Record], path: str | os.PathLike) -> None:
    names, counts = confusion_counts(pairs)
    with figure(path, 3.5 + 0.35 * len(names), 3 + 0.35 * len(names)) as drawing:
        axes = drawing.subplots()
        axes.imshow(counts, cmap="Blues")
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="predicted", ylabel="true label")
        for row, column in np.argwhere(counts):
            colour = "white" if counts[row, column] > counts.max() / 2 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)


def plot_timeline(segments: Sequence[Segment], path: str | os.PathLike, duration_seconds: float | None = None) -> None:
    """A row for each label, and a bar for each segment, darker the higher its score."""
    names = segment_labels(segments)[:_MOST_LABELS]
    with figure(path, 9, 1 + 0.4 * max(len(names), 1)) as drawing:
        from matplotlib.colors import to_rgba

        axes = drawing.subplots()
        for row, name in enumerate(names):
            own = [segment for segment in segments if segment["label"] == name]
            colours = [to_rgba(f"C{row}", 0.25 + 0.75 * min(max(segment["score"], 0), 1)) for segment in own]
            axes.broken_barh(
                [(one["start"], one["end"] - one["start"]) for one in own], (row - 0.35, 0.7), facecolors=colours
            )
        if not names:
            axes.text(0.5, 0.5, "Nothing was found", ha="center", va="center", transform=axes.transAxes)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="seconds", xlim=(0, duration_seconds), ylim=(max(len(names), 1) - 0.5, -0.5))


def plot_features(records: Iterable[VideoRecord], path: str | os.PathLike) -> None:
    """Draw a t-SNE of a collection, with a point for each video, labelled by its folder.

    Args:
        records: from `embed_videos`.
        path: a .png, .jpg, .svg or .pdf file.

    Example:
        >>> plot_features(embed_videos(*load_model("my_model"), "my_videos", "features"), "map.png")
    """
    embedded = [record for record in records if "features" in record]
    features = np.array([as_features(record["features"]).values.mean(0).numpy() for record in embedded])
    labels = [Path(record["video"]).absolute().parent.name for record in embedded]
    require_extra("demo", "sklearn")
    from sklearn.manifold import TSNE

    if len(labels) < 3:
        raise ValueError(f"A t-SNE plot needs at least 3 videos, got {len(labels)}.")
    xs, ys = TSNE(perplexity=min(30, max(1, (len(labels) - 1) / 3)), random_state=0).fit_transform(features).T
    with figure(path, 7, 5) as drawing:
        axes, names = drawing.subplots(), sorted(set(labels))
        marks = [
            axes.scatter(xs[np.equal(labels, name)], ys[np.equal(labels, name)], s=18, marker="os^D"[row // 10 % 4])
            for row, name in enumerate(names)
        ]
        axes.set(xticks=[], yticks=[])
        drawing.legend(marks[:_MOST_LABELS], names[:_MOST_LABELS], loc="outside right upper")
