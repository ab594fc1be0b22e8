"""Temporal action detection."""

import math
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ..checkpoints.initialisation import from_image_model
from ..data.action_rows import action_datasets
from ..data.data_source import DataSource
from ..data.hub_data import is_datasets_folder
from ..data.label_matching import fit_head
from ..data.rows import Splits, VideoDataset, label_column, rows_of, size_of, source_of
from ..data.text_files import DataError
from ..files.messages import logger
from ..jobs.journal import Work, one_by_one
from ..jobs.video_scores import clip_part
from ..metrics.detection_scores import against_chance, best_threshold, detection_scores
from ..metrics.task_scores import Evaluation, Units
from ..models.base.base_config import Settings, refuse_idle
from ..models.base.base_processor import VideoProcessor
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Record, Row, Scores
from ..models.self_detr.detector_settings import DetectorSettings
from ..recipes.detection_windows import draw_spliced_window, draw_window, row_features
from ..recipes.detector_features import add_features
from ..recipes.detector_recipes import DETECTOR_RECIPES, DetectorRecipe
from ..recipes.detector_sizing import action_seconds, steps_per_epoch, suit_to_features, suited_step
from ..recipes.recipe import recipe_named
from ..video.damage import damage_record
from .task import Batch, Batching, Fitted, Task, generator_for

_LEAST_SCORED = 1e-3
_NO_TARGET = -100
_VIDEOS_COMPARED = 50
_STEP_TOLERANCE = 0.05


class DetectionTask(Task[DetectorRecipe]):
    name = "temporal-action-detection"
    recipes = DETECTOR_RECIPES
    columns = ("segments",)
    main_score = "average_map"
    score_options = ("thresholds",)
    exported_outputs = ("logits", "pred_segments")
    short_name = "detection"
    app_tabs = ("Detect",)
    always_draws = True

    def initial_model(self, name: str | os.PathLike, settings: Settings) -> tuple[VideoPreTrainedModel, VideoProcessor]:
        return from_image_model("self_detr", name, **settings)

    def recognises(self, source: DataSource) -> bool:
        return not is_datasets_folder(source.path) and source.annotations(wants_actions=None).has_actions

    def read(self, source: DataSource) -> Splits:
        source.refuse(("problem_type",), "a detector's data")
        found = source.annotations(wants_actions=True)
        if not found.rows:
            raise DataError(
                f"Found no annotations in {source.path}: ActivityNet-style JSON, or a table with video, start, end "
                "and label."
            )
        return action_datasets(found, source.labels)

    def choose_recipe(
        self, model: VideoPreTrainedModel, dataset: VideoDataset | None, name: str, given: Settings
    ) -> tuple[DetectorRecipe, str]:
        is_dense = model.config.dense_proposals
        recipe = replace(
            recipe_named(self.recipes, "dense" if is_dense and name == "default" else name),
            fixed_settings=tuple(sorted(given.keys() & {"threshold", "window_steps"})),
            must_learn=given.keys().isdisjoint({"max_steps", "num_train_epochs"}),  # which mark a trial run
        )
        if not is_dense or dataset is None or size_of(dataset) is None:
            return recipe, ""
        count = len(action_seconds(dataset))
        return (
            recipe,
            f"For {count} actions, an epoch has {given.get('steps_per_epoch') or steps_per_epoch(count)} steps.",
        )

    def fit(
        self,
        model: VideoPreTrainedModel,
        processor: VideoProcessor,
        dataset: VideoDataset | None,
        recipe: DetectorRecipe,
        cache_dir: Path,
    ) -> Fitted:
        if dataset is None:
            return Fitted(model, processor, recipe)
        if (names := label_column(dataset)[0]) is not None:
            if not names:
                raise DataError("The data has no annotated action to learn from.")
            fit_head(model, names)
        dense = model.base_model.dense
        if model.encoder_module() is None:
            processor = _with_common_step(dataset, processor)
        elif dense is not None and processor.step_seconds is None and len(seconds := action_seconds(dataset)):
            processor = processor.replace(step_seconds=suited_step(seconds))
        if dense is not None and dense.is_untrained:
            suited = suit_to_features(model, add_features(dataset, model, processor, cache_dir), processor.settings())
            if "window_steps" not in recipe.fixed_settings and processor.window_steps == DetectorSettings.window_steps:
                processor = processor.replace(**suited)
        return Fitted(model, processor.replace(dense_windows=dense is not None), recipe)

    def prepare(
        self,
        model: VideoPreTrainedModel,
        dataset: VideoDataset,
        batching: Batching[DetectorRecipe],
        cache_dir: Path,
        *,
        training: bool,
    ) -> VideoDataset:
        return add_features(dataset, model, batching.processor, cache_dir)

    def epoch(self, dataset: VideoDataset, batching: Batching[DetectorRecipe]) -> tuple[np.ndarray, int]:
        """A video is drawn as often as overlapping windows fit into it."""
        settings = batching.processor.settings()
        hop = max(settings.window_steps * (1 - batching.recipe.training_overlap), 1)
        spare = [
            0 if settings.resize_steps else max(row["num_steps"] - settings.window_steps, 0) for row in rows_of(dataset)
        ]
        rows = np.repeat(np.arange(len(spare)), 1 + np.ceil(np.divide(spare, hop)).astype(int))
        steps, batch = batching.recipe.steps_per_epoch, batching.recipe.arguments.get("per_device_train_batch_size", 8)
        if settings.dense_windows:
            steps = steps or steps_per_epoch(len(action_seconds(dataset)))
        return rows, len(rows) if steps is None else steps * batch

    def collate(self, rows: Sequence[Row], seeds: Sequence[int | None], batching: Batching[DetectorRecipe]) -> Batch:
        settings, windows, labels = batching.processor.settings(), [], []
        for number, (row, seed) in enumerate(zip(rows, seeds, strict=True)):
            random = generator_for(row, seed)
            if settings.dense_windows:
                own_first = [*rows[number:], *rows[:number]]
                window, actions = draw_spliced_window(own_first, batching.index, settings, batching.recipe, random)
            else:
                window, segments, kept = draw_window(row, settings, batching.recipe, random)
                actions = np.column_stack([[batching.index(row["labels"][index]) for index in kept], segments])
            windows.append(window)
            labels.append(torch.tensor(actions, dtype=torch.float32))
        # One tensor, because DataParallel would cut each window's own tensors apart.
        batch = {"features": pad_sequence(windows, True), "labels": pad_sequence(labels, True, _NO_TARGET)}
        mask = pad_sequence([torch.ones(len(window), dtype=torch.long) for window in windows], True)
        return batch | ({"attention_mask": mask} if settings.dense_windows else {})

    def conclude(
        self, evaluate: Callable[[], Evaluation], batching: Batching[DetectorRecipe], is_held_out: bool
    ) -> Settings:
        records, recipe = evaluate().records, batching.recipe
        own, by_chance = against_chance(records)
        if own <= by_chance:
            verdict = (
                f"The detector learned nothing: its average mAP on the {'validation' if is_held_out else 'training'} "
                f"data is {own:.3f}, and the same detections at random times reach {by_chance:.3f}."
            )
            if recipe.must_learn:
                raise ValueError(f"{verdict} No model was saved. Check the annotations' times, or try another encoder.")
            logger.warning(f"{verdict} Train it for longer.")
        elif is_held_out and "threshold" not in recipe.fixed_settings:
            return {"threshold": best_threshold(records)}
        return {}

    def for_evaluation(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, given: Collection[str]
    ) -> VideoProcessor:
        refuse_idle(given, WHOLE_VIDEO_SETTINGS, "a detector's evaluation")
        return processor

    def predict(self, model: VideoPreTrainedModel, batching: Batching[DetectorRecipe]) -> Work:
        processor = batching.processor
        encoder = processor.encoder(model)

        def detect(row: Row, record: Record) -> None:
            settings = processor.settings(threshold=_LEAST_SCORED, **clip_part(row))
            names = [model.config.id2label[batching.index(label)] for label in row["labels"]]
            truth = [(*segment, name) for segment, name in zip(row["segments"], names, strict=True)]
            record |= {"truth": truth, "detections": [], "threshold": processor.threshold}
            record |= {"ambiguous": row["ambiguous"]} if row.get("ambiguous") else {}
            if row.get("features") is None:
                features = processor.features(model, source_of(row), **clip_part(row))
            else:
                features = row_features(row, settings)
                processor.check_features(model, features, encoder)
            record["detections"] = processor.detect_in(model, features, settings)
            span = settings.start_seconds or 0.0, min(settings.end_seconds or math.inf, features.duration_seconds)
            record |= {"duration": features.duration_seconds, "span": span} | damage_record(features.damage)

        return one_by_one(detect)

    def score(self, model: VideoPreTrainedModel, records: list[Record], units: Units, **settings: Any) -> Scores:
        return detection_scores(records, units, **settings)

    def example_inputs(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, batch: int, random: torch.Generator
    ) -> Batch:
        """Features: the backbone is exported from its classifier."""
        steps = processor.resize_steps or processor.window_steps
        return {"features": torch.randn(batch, steps, model.config.feature_size, generator=random)}


def _with_common_step(dataset: VideoDataset, processor: VideoProcessor) -> VideoProcessor:
    """Features without timestamps get their pace from the annotations, and detection must find it in the folder.

    Where the pace differs between videos, as when all have one number of features, no step is right for a new video.
    """
    rows = [row for row in islice(rows_of(dataset), _VIDEOS_COMPARED) if row.get("features") is not None]
    if processor.feature_stride or not rows:
        return processor
    features = [row_features({**row, "start_seconds": None, "end_seconds": None}, processor.settings()) for row in rows]
    times = [cast(torch.Tensor, one.timestamps) for one in features]
    steps = np.array([float(own.diff(prepend=-own[:1]).median()) for own in times])
    step, counts = float(np.median(steps)), np.array([len(own) for own in times])
    # Rounding alone leaves a video's end off by a clip or so.
    is_common = (np.abs(steps / step - 1) * counts <= np.maximum(2, _STEP_TOLERANCE * counts)).all()
    return processor.replace(step_seconds=(processor.step_seconds or round(step, 9)) if is_common else None)
