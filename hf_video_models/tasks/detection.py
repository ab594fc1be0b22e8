"""Temporal action detection."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ..data.action_rows import action_datasets
from ..data.data_source import DataSource
from ..data.hub_data import is_datasets_folder
from ..data.label_matching import fit_head
from ..data.rows import Splits, VideoDataset, label_column, rows_of, source_of
from ..data.text_files import DataError
from ..jobs.journal import Work, one_by_one
from ..jobs.video_scores import clip_part
from ..metrics.task_scores import Units, detection_scores
from ..models.base.base_config import refuse_idle
from ..models.base.base_processor import VideoProcessor
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Record, Row, Scores
from ..recipes.detection_windows import draw_window, row_features
from ..recipes.detector_features import add_features
from ..recipes.detector_recipes import DETECTOR_RECIPES, DetectorRecipe
from ..video.damage import damage_record
from .task import Batch, Batching, Fitted, Task, generator_for

_LEAST_SCORED = 1e-3
_NO_TARGET = -100


class DetectionTask(Task[DetectorRecipe]):
    name = "temporal-action-detection"
    recipes = DETECTOR_RECIPES
    columns = ("segments",)
    main_score = "average_map"
    score_options = ("thresholds",)
    exported_outputs = ("logits", "pred_segments")
    app_tabs = ("Detect",)
    always_draws = True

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

    def fit(
        self,
        model: VideoPreTrainedModel,
        processor: VideoProcessor,
        dataset: VideoDataset | None,
        recipe: DetectorRecipe,
    ) -> Fitted:
        if dataset is None:
            return Fitted(model, processor, recipe)
        if (names := label_column(dataset)[0]) is not None:
            if not names:
                raise DataError("The data has no annotated action to learn from.")
            fit_head(model, names)
        if model.encoder_module() is None and not (processor.step_seconds or processor.feature_stride):
            processor = _with_step_of(next(rows_of(dataset)), processor)
        return Fitted(model, processor, recipe)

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
        return rows, len(rows)

    def collate(self, rows: Sequence[Row], seeds: Sequence[int | None], batching: Batching[DetectorRecipe]) -> Batch:
        settings, windows, labels = batching.processor.settings(), [], []
        for row, seed in zip(rows, seeds, strict=True):
            window, segments, kept = draw_window(row, settings, batching.recipe, generator_for(row, seed))
            classes = [batching.index(row["labels"][index]) for index in kept]
            windows.append(window)
            labels.append(torch.tensor(np.column_stack([classes, segments]), dtype=torch.float32))
        # One tensor, because DataParallel would cut each window's own tensors apart.
        return {"features": torch.stack(windows), "labels": pad_sequence(labels, True, _NO_TARGET)}

    def for_evaluation(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, given: Collection[str]
    ) -> VideoProcessor:
        refuse_idle(given, ("threshold", *WHOLE_VIDEO_SETTINGS), "a detector's evaluation")
        return processor

    def predict(self, model: VideoPreTrainedModel, batching: Batching[DetectorRecipe]) -> Work:
        processor = batching.processor
        encoder = processor.encoder(model)

        def detect(row: Row, record: Record) -> None:
            settings = processor.settings(threshold=_LEAST_SCORED, **clip_part(row))
            names = [model.config.id2label[batching.index(label)] for label in row["labels"]]
            truth = [(*segment, name) for segment, name in zip(row["segments"], names, strict=True)]
            record |= {"truth": truth, "detections": []}
            if row.get("features") is None:
                features = processor.features(model, source_of(row), **clip_part(row))
            else:
                features = row_features(row, settings)
                processor.check_features(model, features, encoder)
            record["detections"] = processor.detect_in(model, features, settings)
            record |= {"duration": features.duration_seconds} | damage_record(features.damage)

        return one_by_one(detect)

    def score(self, model: VideoPreTrainedModel, records: list[Record], units: Units, **settings: Any) -> Scores:
        return detection_scores(records, units, **settings)

    def example_inputs(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, batch: int, random: torch.Generator
    ) -> Batch:
        """Features: the backbone is exported from its classifier."""
        steps = processor.resize_steps or processor.window_steps
        return {"features": torch.randn(batch, steps, model.config.feature_size, generator=random)}


def _with_step_of(row: Row, processor: VideoProcessor) -> VideoProcessor:
    """Features without timestamps get their pace from the annotations; detection must find it in the folder."""
    if row.get("features") is None:
        return processor
    timestamps = row_features(row, processor.settings()).timestamps
    assert timestamps is not None
    return processor.replace(step_seconds=round(float(timestamps.diff(prepend=-timestamps[:1]).median()), 9))
