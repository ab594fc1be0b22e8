"""A `Trainer` for all five models."""

import copy
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from torch.utils.data import DataLoader
from transformers import PrinterCallback, ProgressCallback, TrainerControl, TrainingArguments
from transformers.utils import ModelOutput

from ..checkpoints.model_card import UNNAMED_DATA, build_card, save_model_folder
from ..checkpoints.quiet import without_weight_bars
from ..data.label_matching import model_indices
from ..data.rows import VideoDataset, label_column, size_of, undecoded
from ..files.messages import logger
from ..files.model_folders import CARD_NAME, staged_model_folder
from ..metrics.task_scores import Evaluation
from ..models.auto import TASK_MODELS
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Scores
from ..models.base.weights import weights_identity
from ..recipes.recipe import Recipe
from ..tasks.known_tasks import recipe_for, task_named
from ..tasks.task import Batch
from .collator import VideoCollator
from .curves import Curve, curves_of
from .epoch_lines import EpochLines, validation_scores_in
from .evaluation import evaluate_model
from .guarded_trainer import GuardedTrainer, RecordingCollator
from .optimisation import parameter_groups, stepped_schedule
from .run_fingerprints import settings_fingerprints
from .seeded_draws import SeededDraws, SeededSteps
from .stopping import INTERVALS, StopsWithValidation

FEATURES_FOLDER = "_features"  # Trainer uploads no name with an underscore first

_STATISTICS_EVERY_STEPS = 20


class VideoTrainer(GuardedTrainer):
    """A `Trainer` for any of our models, on the splits of `load_video_dataset`.

    It gives the model a head for the data's labels, and adds the recipe's augmentation, optimiser and schedule and the
    task's own scores. The last epoch is kept, unless an earlier one had a clearly higher `eval_score`.

    Args:
        args: by default the recipe's.
        data_collator: by default a `VideoCollator` with the recipe's augmentation.
        processing_class: the model's video processor.
        recipe: from `recipe_for`, or a recipe's name. Without `args`, the default suits the model and the data.
        dataset_name: what the model card calls the data.
        cache_dir: where a frozen encoder's features are kept. By default in the output folder.
        settings: the other arguments of `Trainer`.

    Example:
        >>> model, processor = load_model("my_model")
        >>> data = load_video_dataset("my_videos")
        >>> recipe = recipe_for(model.task, max_steps=1, disable_tqdm=True)
        >>> args = recipe.training_arguments("tuned")
        >>> trainer = VideoTrainer(model, args, None, data["train"], data["validation"], processor, recipe=recipe)
        >>> trainer.train().global_step
        1
        >>> trainer.save_model()
    """

    control: TrainerControl
    data_collator: Callable
    lr_scheduler: LRScheduler | None
    optimizer: Optimizer | None
    processing_class: VideoProcessor
    # Of the same training without the validation videos, where this one has them too.
    scores_before_refit: Scores | None = None

    def __init__(
        self,
        model: VideoPreTrainedModel,
        args: TrainingArguments | None = None,
        data_collator: Callable | None = None,
        train_dataset: VideoDataset | None = None,
        eval_dataset: VideoDataset | dict[str, VideoDataset] | None = None,
        processing_class: VideoProcessor | None = None,
        *,
        recipe: Recipe | str = "default",
        dataset_name: str | None = None,
        cache_dir: Path | None = None,
        **settings: Any,
    ) -> None:
        processor = processing_class or getattr(data_collator, "processor", None)
        if processor is None:
            raise ValueError("Pass the model's video processor as processing_class.")
        self._task, self.dataset_name = task_named(model.task), dataset_name
        self.video_model, self._initial_fingerprint = model, weights_identity(model)
        if isinstance(recipe, str) and args is None:
            recipe, _ = self._task.choose_recipe(model, train_dataset, recipe, {})
        recipe = recipe_for(model.task, recipe)
        is_stream = train_dataset is not None and size_of(train_dataset) is None
        args = copy.copy(
            args
            or recipe.training_arguments("trainer_output", has_validation=eval_dataset is not None, is_stream=is_stream)
        )
        args.remove_unused_columns, args.label_names = False, ["labels"]
        if args.label_smoothing_factor:  # Trainer's own smoothing knows neither soft labels nor several per clip
            recipe = recipe_for(model.task, recipe, label_smoothing=args.label_smoothing_factor)
            args.label_smoothing_factor = 0.0
        if is_stream:
            args.accelerator_config = replace(args.accelerator_config, dispatch_batches=False)

        self._cache_dir = cache_dir or Path(args.output_dir, FEATURES_FOLDER)
        learner, processor, self.recipe = self._task.fit(model, processor, train_dataset, recipe, self._cache_dir)
        names = label_column(eval_dataset if train_dataset is None else train_dataset)[0]
        indices = model_indices(names, model.config) if model.has_labels else None
        collator = VideoCollator(
            processor, training=False, recipe=self.recipe, num_labels=model.config.num_labels, label_indices=indices
        )
        self._batching = collator.batching = replace(collator.batching, sends_grey_levels=args.device.type != "cpu")
        self._loss = None if train_dataset is None else self._task.loss(model, train_dataset, self._batching)
        self._uses_own_scores = settings.get("compute_metrics") is None and isinstance(
            data_collator or collator, VideoCollator
        )
        super().__init__(learner, args, data_collator or collator, train_dataset, eval_dataset, processor, **settings)
        self.add_callback(SeededSteps)
        # In a notebook, transformers' own table stays.
        if self.pop_callback(PrinterCallback) or self.pop_callback(ProgressCallback):
            self.add_callback(EpochLines(self._task.headline))
        if self.recipe.patience:
            self.add_callback(StopsWithValidation(self.recipe.patience))
        self._warm_start_losses: list[float] = []
        self._settings_fingerprints = settings_fingerprints(self.args, self.recipe, model.config, processor)
        self._final_scores: Scores = {}
        self._statistics: dict[str, list[float]] = defaultdict(list)
        self._prepared: dict[tuple[int, bool], tuple[VideoDataset, VideoDataset]] = {}

    def before_first_step(self) -> None:
        dataset = self._ready(self.train_dataset, training=True)
        self._warm_start_losses = self._task.warm_start(self.video_model, dataset, self._batching, self._cache_dir)

    def after_last_step(self) -> None:
        is_held_out = self.eval_dataset is not None and not isinstance(self.eval_dataset, dict)
        dataset = self.eval_dataset if is_held_out else self.train_dataset
        if self._uses_own_scores and (
            chosen := self._task.conclude(partial(self._scores, dataset), self._batching, is_held_out)
        ):
            self.processing_class = self.processing_class.replace(**chosen)
            self._final_scores = self._scores(dataset)

    def _scores(self, dataset: VideoDataset) -> Evaluation:
        with self.accelerator.autocast():
            return evaluate_model(
                self._whole_model() if self.model is self.video_model else self.video_model,
                self.processing_class,
                self._ready(dataset, training=False),
                include_trained=dataset is self.train_dataset,
                progress=not self.args.disable_tqdm,
            )

    def curves(self) -> list[Curve]:
        """The losses and the validation scores of the run so far."""
        return curves_of(self.state.log_history, self._warm_start_losses, self._task.headline)

    def _ready(self, dataset: VideoDataset, *, training: bool) -> VideoDataset:
        key = id(dataset), training
        if key not in self._prepared:
            ready = self._task.prepare(
                self.video_model, undecoded(dataset), self._batching, self._cache_dir, training=training
            )
            self._prepared[key] = dataset, ready  # holding the original keeps its id from being reused
        return self._prepared[key][1]

    def get_train_dataloader(self) -> DataLoader:
        dataset = self._ready(self.train_dataset, training=True)
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        if size_of(dataset) is None:
            collator = copy.copy(self.data_collator)
            if isinstance(collator, VideoCollator):
                collator.training = True
            shuffled = dataset.shuffle(seed=seed) if hasattr(dataset, "shuffle") else dataset
            return self._loader(shuffled, RecordingCollator(collator))
        self.remove_callback(SeededDraws)
        draws = SeededDraws(dataset, *self._task.epoch(dataset, self._batching), seed)
        self.add_callback(draws)
        return self._loader(draws, self.data_collator)

    def _loader(self, dataset: VideoDataset, collator: Callable) -> DataLoader:
        own_collator, self.data_collator = self.data_collator, collator
        try:
            return self._get_dataloader(
                dataset, "Training", self._train_batch_size, torch.utils.data.SequentialSampler, is_training=True
            )
        finally:
            self.data_collator = own_collator

    def get_eval_dataloader(self, eval_dataset: VideoDataset | str | None = None) -> DataLoader:
        return super().get_eval_dataloader(self._ready(self._chosen(eval_dataset), training=False))

    def get_test_dataloader(self, test_dataset: VideoDataset) -> DataLoader:
        return super().get_test_dataloader(self._ready(test_dataset, training=False))

    def _chosen(self, eval_dataset: VideoDataset | str | None) -> VideoDataset:
        if isinstance(eval_dataset, str):
            return self.eval_dataset[eval_dataset]
        return self.eval_dataset if eval_dataset is None else eval_dataset

    def resuming_version_1(self) -> None:
        self.recipe = self.recipe.for_version_1()

    def create_optimizer(self, model: nn.Module | None = None) -> Optimizer:
        if self.optimizer is None:
            model = self.model if model is None else model
            optimizer_class, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(
                self.args, model
            )
            if optimizer_class is torch.optim.SGD:
                options = {"momentum": self.recipe.momentum, "nesterov": self.recipe.nesterov} | options
            groups = parameter_groups(
                model, self.video_model.parameter_roles, self.recipe, self.args.learning_rate, self.args.weight_decay
            )
            self.optimizer = optimizer_class(groups, **options)
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Optimizer | None = None) -> LRScheduler:
        if self.lr_scheduler is None and self.recipe.rate_drops:
            drops = [round(share * num_training_steps) for share in self.recipe.rate_drops]
            self.lr_scheduler = stepped_schedule(
                optimizer or self.create_optimizer(), drops, self.args.get_warmup_steps(num_training_steps)
            )
            self._created_lr_scheduler = True
        return super().create_scheduler(num_training_steps, optimizer)

    def _prepare_inputs(self, inputs: Batch) -> Batch:
        return self._task.on_device(super()._prepare_inputs(inputs), self._batching)

    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, **kwargs: object
    ) -> torch.Tensor | tuple[torch.Tensor, ModelOutput]:
        is_due = model.training and self.state.global_step % _STATISTICS_EVERY_STEPS == 0
        if self._loss is not None:
            outputs = model(**{name: value for name, value in inputs.items() if name != "labels"})
            loss = self._loss(outputs.logits, inputs["labels"])
        elif is_due and self.video_model.has_attention_statistics:
            loss, outputs = super().compute_loss(model, {**inputs, "output_attentions": True}, True, **kwargs)
            for name, value in self.video_model.attention_statistics(outputs).items():
                self._statistics[name].append(value)
        else:
            loss, outputs = super().compute_loss(model, inputs, True, **kwargs)
        return (loss, outputs) if return_outputs else loss

    def log(self, logs: dict[str, float], *args: object, **kwargs: object) -> None:
        if "loss" in logs:
            logs |= {name: float(np.mean(values)) for name, values in self._statistics.items()}
            self._statistics.clear()
        super().log(logs, *args, **kwargs)

    def evaluate(
        self,
        eval_dataset: VideoDataset | str | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> dict[str, float]:
        dataset = self._chosen(eval_dataset)
        if isinstance(dataset, dict) or dataset is None or not self._uses_own_scores:
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix)
        if self.is_in_train:
            self._require_finite(with_outputs=True)
        result, is_training_data = self._scores(dataset), dataset is self.train_dataset
        for error in result["unreadable"]:
            logger.warning(f"Counted as wrong: {error}")
        scores = {name: value for name, value in result.items() if isinstance(value, float)}
        scores |= {"videos": result["videos"], "score": self._task.merit(result)}
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        self.log(metrics)
        if metric_key_prefix == "eval" and not is_training_data:  # kept with the state, so that a resumed run has them
            self.state.log_history[-1][INTERVALS] = {name: result.get(f"{name}_interval") for name in scores}
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _determine_best_metric(self, metrics: dict[str, float], trial: object) -> bool:
        """The latest epoch is kept unless an earlier one beat its whole confidence interval.

        On a few validation videos, the highest score often falls to a half-trained epoch by chance.
        """
        is_best = super()._determine_best_metric(metrics, trial)
        entry = self.state.log_history[-1] if self.state.log_history else {}
        if is_best or self.args.metric_for_best_model != "score" or INTERVALS not in entry:
            return is_best
        scores = validation_scores_in(entry)
        bounds = [
            scores | {name: interval[side] for name, interval in entry[INTERVALS].items() if interval}
            for side in (0, 1)
        ]
        if max(map(self._task.merit, bounds)) < self.state.best_metric:
            return False
        self.state.best_global_step = self.state.global_step
        return True

    def _whole_model(self) -> VideoPreTrainedModel:
        """Sharded processes must all run in step, which videos of unequal length do not, so each gets a full copy."""
        if not any(hasattr(parameter, "full_tensor") for parameter in self.model.parameters()):
            return self.model
        weights = {
            name: getattr(tensor, "full_tensor", tensor.clone)() for name, tensor in self.model.state_dict().items()
        }
        with torch.device("meta"):
            whole = TASK_MODELS[self.model.config.model_type](copy.deepcopy(self.model.config))
        whole.load_state_dict(weights, assign=True)
        whole.trained_on = self.video_model.trained_on
        return whole

    def validation_scores(self) -> dict:
        """The validation scores and intervals of the weights that the model holds now, if they were measured."""
        if self.scores_before_refit is not None:
            return self.scores_before_refit | {"refitted": True}
        is_best = self.args.load_best_model_at_end and self.state.best_global_step and not self.is_in_train
        step = self.state.best_global_step if is_best else self.state.global_step
        logged: dict = next(
            (entry for entry in self.state.log_history if entry["step"] == step and INTERVALS in entry), {}
        )
        measured = validation_scores_in(logged)
        intervals = {f"{name}_interval": bounds for name, bounds in logged.get(INTERVALS, {}).items() if bounds}
        scores = {name: value for name, value in measured.items() if name != "score"} | intervals
        return {name: self._final_scores.get(name, value) for name, value in scores.items()}

    def _card_facts(self) -> dict:
        return {"dataset": self.dataset_name or UNNAMED_DATA, "measured": self.validation_scores()}

    def create_model_card(self, *args: object, **kwargs: object) -> None:
        if self.is_world_process_zero():
            with staged_model_folder(self.args.output_dir) as staged:
                card = build_card(self.video_model, self.processing_class, **self._card_facts())
                (staged / CARD_NAME).write_text(card, encoding="utf-8")

    @without_weight_bars()
    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Outside a checkpoint, this writes a whole folder with its card, all or nothing, with any LoRA merged."""
        if _internal_call and output_dir is not None:
            super().save_model(output_dir, _internal_call)
            if self.args.should_save and self.model is not self.video_model:  # an adapter saves no record
                self.video_model.trained_on.save(output_dir)
            return
        model = self._whole_model()
        if self.args.should_save:
            model = copy.deepcopy(model).merge_and_unload() if self.model is not self.video_model else model
            save_model_folder(model, self.processing_class, output_dir or self.args.output_dir, **self._card_facts())
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub(commit_message="Model save", revision=self.args.hub_revision)
