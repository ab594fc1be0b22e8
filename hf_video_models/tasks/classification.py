"""Video classification, with one label, several, or an amount to predict."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from ..checkpoints.catalogue import release_of_weights
from ..data.class_names import MULTI_LABEL, REGRESSION, SINGLE_LABEL
from ..data.clip_rows import clip_datasets
from ..data.data_source import DataSource
from ..data.hub_data import from_datasets, standardised
from ..data.label_matching import fit_head, fit_regression
from ..data.rows import Splits, VideoDataset, has_targets, label_column, label_of, labels_in, size_of
from ..data.text_files import DataError
from ..encoders.adapters import encoder_for_head, head_of, reads_words
from ..files.messages import logger
from ..jobs.journal import Work
from ..jobs.video_scores import video_scores
from ..metrics.task_scores import Units, classification_scores
from ..models.base.base_config import Settings, refuse_idle
from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import VideoClassifier, classification_loss
from ..models.base.clip_processor import ClipProcessor, normalise
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Record, Row, Scores
from ..models.base.view_batches import stack_views
from ..recipes.adaptation import apply_regularisation, with_lora
from ..recipes.augmentation import mixed_batch
from ..recipes.classifier_recipes import CLASSIFIER_RECIPES, ClassifierRecipe
from ..recipes.clip_batches import CachedClips, flags, label_tensor, row_views
from ..recipes.head_solver import Samples, fit_linear_head
from ..recipes.recipe_choice import suited_recipe
from .task import Batch, Batching, Fitted, Loss, Task

_SIDED_LABEL = re.compile(r"left|right|clockwise|\b(east|west)", re.IGNORECASE)
_LEAST_DOUBTFUL_NUMBERS = 5


class ClassificationTask(Task[ClassifierRecipe]):
    name = "video-classification"
    recipes = CLASSIFIER_RECIPES
    columns = ("video", "features")
    main_score = "accuracy"
    short_name = "classification"
    app_tabs = ("Classify", "Timeline")

    def read(self, source: DataSource) -> Splits:
        if (tables := from_datasets(source)) is not None:
            source.refuse(("videos", "fold"), "data that holds its own videos")
            return standardised(tables, source.columns or {}, source.labels, source.problem_type)
        found = source.annotations(wants_actions=False)
        if not found.rows:
            raise DataError(
                f"Found no labelled videos in {source.path}. Expected <label>/<video>, <split>/<label>/<video>, a "
                "metadata.csv with file_name and label, or train.txt with a path and a label on each line."
            )
        return clip_datasets(found, source.labels, source.problem_type)

    def read_for(self, model: VideoPreTrainedModel, source: DataSource, *, to_train: bool) -> Splits:
        """Whole numbers are amounts for a model that predicts amounts, and otherwise classes."""
        splits = self.read(source)
        names = label_column(next(iter(splits.values())))[0]
        if source.problem_type or not names or not all(name.lstrip("-").isdecimal() for name in names):
            return splits
        if model.config.problem_type == REGRESSION:
            return self.read(replace(source, problem_type=REGRESSION))
        videos = size_of(splits.get("train", ())) if to_train else None
        if videos and len(names) >= max(_LEAST_DOUBTFUL_NUMBERS, videos / 2 + 1):
            raise DataError(
                f"The labels are {len(names)} different numbers for {videos} videos. Say what they are: "
                f"--set problem_type={REGRESSION} for amounts, or --set problem_type={SINGLE_LABEL} for classes."
            )
        return splits

    def choose_recipe(
        self, model: VideoPreTrainedModel, dataset: VideoDataset | None, name: str, given: Settings
    ) -> tuple[ClassifierRecipe, str]:
        if name != "default":
            return super().choose_recipe(model, dataset, name, given)
        return suited_recipe(cast(VideoClassifier, model), None if dataset is None else size_of(dataset), given)

    def is_quick(self, model: VideoPreTrainedModel, recipe: ClassifierRecipe) -> bool:
        return recipe.freeze_backbone

    def fit(
        self,
        model: VideoPreTrainedModel,
        processor: VideoProcessor,
        dataset: VideoDataset | None,
        recipe: ClassifierRecipe,
        cache_dir: Path,
    ) -> Fitted:
        if dataset is not None:
            cast(VideoClassifier, model).prepare_to_learn_labels()
            _fit_labels(model, dataset)
            if not (recipe.freeze_backbone or recipe.lora_rank):
                model.base_model.adapt_image_weights(recipe.time_asymmetry, recipe.reset_last_stage)
        sided = next((name for name in model.config.id2label.values() if _SIDED_LABEL.search(str(name))), None)
        if recipe.mirror and sided:
            logger.warning(f"Mirroring is off, because it would change the meaning of labels such as {sided!r}.")
            recipe = replace(recipe, mirror=0.0)
        apply_regularisation(model, recipe)
        if recipe.freeze_backbone:
            model.base_model.requires_grad_(False)
        # The stock pipeline will ask for the model's frame count.
        processor = processor.replace(num_frames=model.config.num_frames)
        return Fitted(with_lora(model, recipe.lora_rank) if recipe.lora_rank else model, processor, recipe)

    def prepare(
        self,
        model: VideoPreTrainedModel,
        dataset: VideoDataset,
        batching: Batching[ClassifierRecipe],
        cache_dir: Path,
        *,
        training: bool,
    ) -> VideoDataset:
        if not batching.recipe.freeze_backbone or size_of(dataset) is None:
            return dataset
        return _with_features(model, dataset, batching, cache_dir, training=training)

    def warm_start(
        self, model: VideoPreTrainedModel, dataset: VideoDataset, batching: Batching[ClassifierRecipe], cache_dir: Path
    ) -> list[float]:
        if not batching.recipe.solve_head or size_of(dataset) is None:
            return []
        if not isinstance(dataset, CachedClips):
            dataset = _with_features(model, dataset, batching, cache_dir, training=True)
        batches = [self.collate([dataset[index]], [None], batching) for index in range(len(dataset))]
        videos = torch.cat([torch.full(one["features"].shape[1:2], index) for index, one in enumerate(batches)])
        labels = torch.cat([one["labels"] for one in batches])[videos]
        samples = torch.cat([one["features"][0] for one in batches]), labels, videos
        loss = self.loss(model, dataset, batching) or partial(classification_loss, config=model.config)
        return fit_linear_head(cast(VideoClassifier, model), Samples(*samples), loss)

    def collate(self, rows: Sequence[Row], seeds: Sequence[int | None], batching: Batching[ClassifierRecipe]) -> Batch:
        recipe, name = batching.recipe, "features" if "features" in rows[0] else "pixel_values"
        normalised = not batching.sends_grey_levels or bool(recipe.erasing or recipe.mixup or recipe.cutmix)
        views = [
            row_views(row, seed, batching.processor, recipe, normalised) for row, seed in zip(rows, seeds, strict=True)
        ]
        batch = stack_views(views, name)
        if name == "pixel_values":
            batch[name] = batch[name].squeeze(1)
        if label_of(rows[0]) is None:
            return batch
        labels = torch.stack([label_tensor(label_of(row), batching.index, batching.num_labels) for row in rows])
        if name == "pixel_values" and seeds[0] is not None and (recipe.mixup or recipe.cutmix):
            if labels.ndim == 1:
                labels = torch.stack([flags([label], batching.num_labels) for label in labels.tolist()])
            batch[name], labels = mixed_batch(batch[name], labels, recipe, seeds[0])
        return batch | {"labels": labels}

    def on_device(self, batch: Batch, batching: Batching[ClassifierRecipe]) -> Batch:
        if batching.sends_grey_levels and "pixel_values" in batch and batch["pixel_values"].dtype == torch.uint8:
            return {**batch, "pixel_values": normalise(batch["pixel_values"], batching.processor.settings())}
        return batch

    def loss(
        self, model: VideoPreTrainedModel, dataset: VideoDataset, batching: Batching[ClassifierRecipe]
    ) -> Loss | None:
        config, chosen = model.config, batching.recipe.class_weights
        if chosen is None:
            return None
        if config.problem_type == REGRESSION:
            raise ValueError("class_weights is for classes, but this model does regression.")
        weights = np.array(chosen)
        if chosen == "balanced":
            labels = [np.atleast_1d(label).astype(int) for label in labels_in(dataset)]
            counts = np.bincount(list(map(batching.index, np.concatenate(labels))), minlength=config.num_labels)
            others = (
                (len(labels) - counts).clip(1)
                if config.problem_type == MULTI_LABEL
                else len(labels) / np.count_nonzero(counts)
            )
            weights = others / counts.clip(1)
        return partial(classification_loss, config=config, class_weights=torch.tensor(weights, dtype=torch.float32))

    def for_evaluation(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, given: Collection[str]
    ) -> VideoProcessor:
        if "protocol" not in given and release_of_weights(model.config):
            processor = processor.replace(protocol="paper")
        unused_counts = () if processor.protocol == "paper" else ("paper_clips", "paper_crops")
        unused_stride = ("frame_stride",) if processor.sampling != "strided" else ()
        training_only = ("drop_path_rate", "classifier_dropout", "label_smoothing")
        refuse_idle(given, ("step_seconds", *unused_counts, *unused_stride, *training_only), "this evaluation")
        return processor

    def predict(self, model: VideoPreTrainedModel, batching: Batching[ClassifierRecipe]) -> Work:
        is_amount, head = model.config.problem_type == REGRESSION, head_of(model)

        def truth_of(row: Row) -> object:
            label = np.asarray(np.nan if label_of(row) is None else label_of(row))
            if not np.isfinite(label).all() or (not is_amount and label.min(initial=0) < 0):
                raise ValueError(f"{row['name']} has no label, so this split cannot be scored.")
            if is_amount:
                return label.tolist()
            if label.dtype.kind == "f" and not label.ndim:
                raise ValueError("The labels of this data are amounts, but the model gives classes. Train it on them.")
            return list(map(batching.index, label.tolist())) if label.ndim else batching.index(label.item())

        def work(rows: Iterable[Row]) -> Iterator[Record]:
            for result in video_scores(model, cast(ClipProcessor, batching.processor), rows, head):
                record = {"video": result.row["name"], "label": truth_of(result.row)}
                yield record | ({} if result.scores is None else {"scores": result.scores.numpy()}) | result.notes

        return work

    def score(self, model: VideoPreTrainedModel, records: list[Record], units: Units, **settings: Any) -> Scores:
        return classification_scores(records, units, model.config)

    def headline(self, scores: Scores) -> str:
        return next(name for name in ("mae", "map", "accuracy") if name in scores)

    def merit(self, scores: Scores) -> float:
        """Ties are broken by the loss."""
        return -scores["mae"] if "mae" in scores else scores.get("map", scores["accuracy"]) - 1e-6 * scores["loss"]

    def example_inputs(
        self, model: VideoPreTrainedModel, processor: VideoProcessor, batch: int, random: torch.Generator
    ) -> Batch:
        config = model.config
        cast(VideoClassifier, model).require_head()
        if reads_words(model):
            raise ValueError("A video-text model has no fixed labels to export. Train it first.")
        shape = batch, config.num_frames, config.num_channels, *config.picture_size
        return {"pixel_values": torch.randn(shape, generator=random)}


def _with_features(
    model: VideoPreTrainedModel,
    dataset: VideoDataset,
    batching: Batching[ClassifierRecipe],
    cache_dir: Path,
    *,
    training: bool,
) -> CachedClips:
    model.base_model.eval()
    encoder = encoder_for_head(model, batching.processor)
    return CachedClips(dataset, encoder, batching.processor, batching.recipe, cache_dir, training=training)


def _fit_labels(model: VideoPreTrainedModel, dataset: VideoDataset) -> None:
    names, has_lists = label_column(dataset)
    if has_targets(dataset):
        fit_regression(model, np.array(labels_in(dataset), dtype=float))
    elif names is not None:
        if len(names) < (1 if has_lists else 2):
            raise DataError(f"The data has too few labels to learn from: {names}. Is each label a folder of its own?")
        fit_head(model, names)
        problem_type = MULTI_LABEL if has_lists else SINGLE_LABEL
        model.config.update({"problem_type": problem_type, "target_mean": 0.0, "target_std": 1.0})
