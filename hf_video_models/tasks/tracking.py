"""Single-object tracking."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch.utils.data import default_collate

from ..checkpoints.catalogue import release_of_weights
from ..data.data_source import DataSource
from ..data.object_tracks import track_format
from ..data.rows import Splits, VideoDataset, address_of, size_of, video_name
from ..data.sequences import checked_boxes, load_sequences, truth_files
from ..jobs.journal import Work, one_by_one
from ..metrics.task_scores import Units, tracking_scores
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Record, Row, Scores
from ..models.cswintt.video_processing_cswintt import CSWinTTVideoProcessor
from ..recipes.tracker_recipes import TRACKER_RECIPES, TrackerRecipe
from ..recipes.triplets import ROLES, draw_triplet
from ..video.damage import damage_record
from ..video.reader import opened
from .task import Batch, Batching, Fitted, Task, generator_for


class TrackingTask(Task[TrackerRecipe]):
    name = "object-tracking"
    recipes = TRACKER_RECIPES
    columns = ("boxes",)
    main_score = "success_auc"
    exported_outputs = ("pred_boxes", "confidence_logits")
    short_name = "tracking"
    app_tabs = ("Track",)
    always_draws = True

    def recognises(self, source: DataSource) -> bool:
        path = source.path
        if path.is_dir():
            return any(truth_files(path))
        return path.name.lower().startswith("groundtruth") or track_format(path) is not None

    def read(self, source: DataSource) -> Splits:
        source.refuse(("videos", "fold", "columns", "labels", "problem_type"), "a tracker's data")
        return load_sequences(source.path)

    def fit(
        self,
        model: VideoPreTrainedModel,
        processor: VideoProcessor,
        dataset: VideoDataset | None,
        recipe: TrackerRecipe,
        cache_dir: Path,
    ) -> Fitted:
        is_joint = recipe.stage == "joint"
        model.config.confidence_loss_weight = (model.config.confidence_loss_weight or 1.0) if is_joint else 0.0
        model.freeze_for_stage(recipe.stage, None if recipe.freeze_backbone else recipe.frozen_backbone_stages)
        return Fitted(model, processor, recipe)

    def epoch(self, dataset: VideoDataset, batching: Batching[TrackerRecipe]) -> tuple[np.ndarray, int]:
        return np.arange(size_of(dataset) or 0), batching.recipe.samples_per_epoch

    def collate(self, rows: Sequence[Row], seeds: Sequence[int | None], batching: Batching[TrackerRecipe]) -> Batch:
        processor, samples = cast(CSWinTTVideoProcessor, batching.processor), []
        for row, seed in zip(rows, seeds, strict=True):
            others = [one for one in rows if (video_name(one), address_of(one)) != (video_name(row), address_of(row))]
            samples.append(draw_triplet(row, others, processor, batching.recipe, generator_for(row, seed)))
        return default_collate(samples)

    def for_evaluation(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, given: Collection[str]
    ) -> VideoProcessor:
        """A released checkpoint is scored in its authors' loop."""
        is_released = release_of_weights(model.config) and "lost_threshold" not in given
        return processor.replace(lost_threshold=0.0) if is_released else processor

    def predict(self, model: VideoPreTrainedModel, batching: Batching[TrackerRecipe]) -> Work:
        def track(row: Row, record: Record) -> None:
            truth = np.nan_to_num(np.array(row["boxes"], dtype=float).reshape(-1, 4))
            record |= {"truth": truth, "boxes": np.full_like(truth, np.nan), "size": [2**31, 2**31]}
            with opened(row["video"]) as reader:
                checked_boxes(row, len(reader))
                first = int((truth[:, 2:] > 0).all(axis=1).argmax())
                frame = first + row.get("first_frame", 0)
                steps = batching.processor.iterate(model, reader, truth[first], start_frame=frame)
                boxes = [results[0]["box"] for _, results in islice(steps, len(truth) - first)]
                record |= {"truth": truth[first:], "boxes": boxes, "size": [reader.width, reader.height]}
            record |= damage_record(reader.damage)

        return lambda rows: one_by_one(track)(_with_answers(rows))

    def score(self, model: VideoPreTrainedModel, records: list[Record], units: Units, **settings: Any) -> Scores:
        return tracking_scores(records, units)

    def example_inputs(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, batch: int, random: torch.Generator
    ) -> Batch:
        config = model.config
        sides = dict(zip(ROLES, (config.template_size, config.template_size, config.search_size), strict=True))
        crops = {role: torch.randn(batch, 3, side, side, generator=random) for role, side in sides.items()}
        return crops | {
            f"{role}_mask": (torch.arange(side) < 0.7 * side).expand(batch, side, side).contiguous()
            for role, side in sides.items()
        }


def _with_answers(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        if len(row["boxes"]) < 2:
            raise ValueError(
                f"{row['name']} has only its first box, as in GOT-10k's test split, so it cannot be scored here. "
                "`hf-video track --format got10k` writes the files for GOT-10k's own server."
            )
        yield row
