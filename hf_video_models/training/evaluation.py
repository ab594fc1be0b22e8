"""Scoring a model on the videos that it has not seen. Processes share them, and each counts exactly once."""

import os
from collections.abc import Hashable, Iterator
from typing import Any

from datasets import Dataset
from tqdm.auto import tqdm

from ..checkpoints.cache import resolve_model
from ..checkpoints.catalogue import CATALOGUE
from ..checkpoints.labels import label_settings
from ..checkpoints.loading import load_model
from ..checkpoints.model_card import is_fine_tuned
from ..data.data_source import Data
from ..data.label_matching import model_indices
from ..data.leaks import UnseenRows
from ..data.rows import (
    Splits,
    VideoDataset,
    address_of,
    label_column,
    row_fingerprint,
    row_groups,
    row_span,
    rows_of,
    size_of,
    with_distinct_names,
)
from ..data.splits import VALIDATION_FRACTION, with_validation
from ..data.text_files import DataError, split_named
from ..encoders.adapters import reads_words
from ..files.jobs import one_job
from ..files.messages import logger
from ..files.processes import is_first_process
from ..jobs.journal import Journal, journalled
from ..jobs.video_scores import clip_part
from ..metrics.task_scores import Evaluation
from ..models.base.base_config import refuse_idle
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Row
from ..models.base.training_record import TrainingRecord
from ..tasks.dataset_loading import given_splits, take_data_options
from ..tasks.known_tasks import task_named
from ..tasks.task import TASKS, Batching
from .run_fingerprints import row_description


@one_job()
def evaluate_model(
    model: VideoPreTrainedModel,
    processor: VideoProcessor,
    dataset: VideoDataset,
    *,
    include_trained: bool = False,
    results: str | os.PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Evaluation:
    """Score a loaded model on one split, with the processor's settings as they are.

    Each score has a 95% confidence interval under `<name>_interval`, and `videos` counts the rows that were scored.
    A video that cannot be read is listed under `unreadable` and counts as wrong.

    Args:
        dataset: a split from `load_video_dataset`.
        include_trained: also score the videos that the model was trained on, instead of counting them as `left_out`.
        results: a JSON Lines file that gets each video's result as it comes. A second call resumes from it.
        progress: show a bar.
        settings: the metric's, such as a detector's `thresholds`.

    Example:
        >>> model, processor = load_model("my_model")
        >>> scores = evaluate_model(model, processor, load_video_dataset("my_videos")["validation"])
        >>> scores["accuracy_interval"][0] <= scores["accuracy"]
        True
    """
    task, names = task_named(model.task), label_column(dataset)[0]
    refuse_idle(
        settings, sorted(settings.keys() - set(task.score_options)), f"the scores of {model.task.replace('-', ' ')}"
    )
    indices = model_indices(names, model.config) if model.has_labels else None
    batching = Batching(processor, task.recipes["default"], model.config.num_labels, indices)
    journal = Journal(results, model, processor, "evaluate") if results else None
    unseen = UnseenRows(dataset, TrainingRecord() if include_trained else model.trained_on)
    units: list[Hashable] = []
    places: list[Row] = []

    def rows() -> Iterator[Row]:
        for row in with_distinct_names(unseen):
            units.append(next(iter(row_groups(row)), None) or address_of(row) or row["name"])
            # Not the video itself, which in a stream is all its bytes.
            address = None if row.get("video") is None else address_of(row)
            places.append(clip_part(row) | {"video": address, "last_frame": row_span(row)[1]})
            yield row

    was_training = model.training
    model.eval()
    try:
        found = journalled(
            rows(), lambda row: [row["name"], row_description(row), names], task.predict(model, batching), journal
        )
        is_quiet = not (progress and is_first_process())
        records = list(tqdm(found, "Evaluating", size_of(dataset), leave=False, unit="video", disable=is_quiet or None))
    finally:
        model.train(was_training)
    unreadable = [record["error"] for record in records if "error" in record]
    _require_something_to_score(len(records), unseen.left_out, unreadable)
    damaged = [{"video": record["video"], "times": record["damaged"]} for record in records if "damaged" in record]
    counts = {"videos": len(records), "left_out": unseen.left_out, "unreadable": unreadable, "damaged": damaged}
    return Evaluation(task.score(model, records, units, **settings) | counts, records, places, model.config.id2label)


@one_job()
def score_model(
    model: str | os.PathLike,
    data: Data,
    *,
    split: str | None = None,
    include_trained: bool = False,
    results: str | os.PathLike | None = None,
    **settings: Any,
) -> Evaluation:
    """Load a model and its data, and score it, as `hf-video evaluate` does. The scores are `evaluate_model`'s.

    Args:
        model: a folder, a Hub id or a catalogue name.
        data: whatever `load_video_dataset` reads.
        split: by default test, else validation, else all the videos that the model has not seen.
        settings: those of `load_model`, `load_video_dataset` and the metric.

    Example:
        >>> score_model("my_model", "my_videos", protocol="single")["videos"]
        12
    """
    data_options = take_data_options(settings)
    known = {name for task in TASKS.values() for name in task.score_options}
    options = {name: settings.pop(name) for name in known & settings.keys()}
    network, processor = load_model(model, **settings)
    processor = task_named(network.task).for_evaluation(network, processor, settings)
    trained_on = None if not network.trained_on and is_fine_tuned(resolve_model(model)) else network.trained_on
    name, dataset = _split_to_score(given_splits(network, data, data_options, to_train=False), split, trained_on)
    if reads_words(network) and (names := label_column(dataset)[0]):
        network.config.update(label_settings(names))
    if trained_on is None and not include_trained:
        logger.warning(
            "This model has no record of its training videos, so none can be left out. Give it only new ones."
        )
    scores = {"split": name} | ({"protocol": processor.protocol} if hasattr(processor, "protocol") else {})
    found = evaluate_model(network, processor, dataset, include_trained=include_trained, results=results, **options)
    scores |= found
    if release := CATALOGUE.get(os.fspath(model)):
        published = {name: round(value / 100, 4) for name, value in release.published.items()}
        scores["published"] = {"dataset": release.dataset} | published
    return Evaluation(scores, found.records, found.rows, found.labels)


def _split_to_score(splits: Splits, split: str | None, trained_on: TrainingRecord | None) -> tuple[str, VideoDataset]:
    """Where the data has no validation split, a model that was trained on it has one: the videos that it has not seen.

    `trained_on` is None for a model that was fine-tuned and does not know on what.
    """
    wanted = split and (split_named(split) or split)
    if wanted == "validation" and wanted not in splits and isinstance(train := splits.get("train"), Dataset):
        if trained_on is None:
            raise DataError(
                "This model was trained before model folders recorded their videos, so its validation videos are not "
                "known. Its card has their scores. Score it on new videos, or train it again."
            )
        if trained_on and any(row_fingerprint(row) in trained_on for row in rows_of(train)):
            return wanted, train
        splits.update(with_validation(train, VALIDATION_FRACTION))
    name = wanted or next((name for name in ("test", "validation") if name in splits), next(iter(splits)))
    if name not in splits:
        raise ValueError(f"The data has no split {split!r}, only {', '.join(splits)}.")
    return name, splits[name]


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
