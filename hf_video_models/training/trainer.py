"""A `Trainer` for all five models."""

import copy
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import TrainingArguments

from ..checkpoints.model_card import UNNAMED_DATA, build_card, save_model_folder
from ..checkpoints.quiet import without_weight_bars
from ..data.annotations import CLASSIFICATION, DETECTION, TRACKING
from ..data.label_matching import fit_head, model_indices
from ..data.rows import label_column, labels_in, undecoded
from ..files.messages import logger
from ..files.model_folders import CARD_NAME, staged_model_folder
from ..models.base.classification import classification_loss
from ..models.base.weights import weights_identity
from ..models.self_detr.self_feedback import attention_diversity
from .cached_features import CachedClips, add_features
from .collator import VideoCollator
from .evaluation import evaluate_model, main_score
from .guarded_trainer import GuardedTrainer, RecordingCollator
from .optimisation import apply_regularisation, choose_what_learns, parameter_groups, stepped_schedule
from .recipes import Recipe, recipe_for
from .run_fingerprints import settings_fingerprint
from .seeded_draws import SeededDraws, SeededSteps

_SIDED_LABEL = re.compile(r"left|right|clockwise|\b(east|west)", re.IGNORECASE)
_DIVERSITY_EVERY_STEPS = 20
_INTERVALS = "intervals"


class VideoTrainer(GuardedTrainer):
    """Takes the rows of `load_video_dataset`, and the model's processor as `processing_class`.

    It adds the recipe's augmentation, optimiser and schedule, and each task's own metrics. `eval_score` is the main
    metric, with ties broken by the loss. Without `args`, the recipe's are used.
    """

    control: Any
    data_collator: Any
    lr_scheduler: Any
    optimizer: Any

    def __init__(
        self,
        model: Any,
        args: TrainingArguments | None = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        *,
        recipe: Recipe | str = "default",
        dataset_name: str | None = None,
        **kwargs: Any,
    ) -> None:
        processor = processing_class or getattr(data_collator, "processor", None)
        if processor is None:
            raise ValueError("Pass the model's video processor as processing_class.")
        self.task, self.dataset_name = model.task, dataset_name
        self.video_model, self._start_fingerprint = model, weights_identity(model)
        self._label_indices = []
        if self.task != TRACKING:
            if train_dataset is not None:
                fit_head(model, train_dataset, is_classifier=self.task == CLASSIFICATION)
            names = label_column(eval_dataset if train_dataset is None else train_dataset)[0]
            self._label_indices = model_indices(names, model.config)
        self.recipe = _safe_for_labels(recipe_for(self.task, recipe), model.config)
        args = copy.copy(
            args or self.recipe.training_arguments("trainer_output", has_validation=eval_dataset is not None)
        )
        args.remove_unused_columns, args.label_names = False, ["labels"]
        if self.task == CLASSIFICATION:  # the stock pipeline will ask for the model's frame count
            processor = processor.replace(num_frames=model.config.num_frames)
        if args.label_smoothing_factor:  # Trainer's own smoothing knows neither soft labels nor several per clip
            self.recipe = recipe_for(self.task, self.recipe, label_smoothing=args.label_smoothing_factor)
            args.label_smoothing_factor = 0.0
        collator = VideoCollator(
            processor,
            training=False,
            recipe=self.recipe,
            num_labels=model.config.num_labels,
            label_indices=self._label_indices,
        )
        if self.task == CLASSIFICATION:
            apply_regularisation(model, self.recipe)
        self._class_weights = self._weights_for(train_dataset, model.config)
        self._diversities: dict[str, list[float]] = defaultdict(list)
        self._uses_own_metrics = kwargs.get("compute_metrics") is None and isinstance(
            data_collator or collator, VideoCollator
        )
        self._collator = collator
        if train_dataset is not None and not hasattr(train_dataset, "__len__"):
            args.accelerator_config = replace(args.accelerator_config, dispatch_batches=False)
        super().__init__(
            choose_what_learns(model, self.recipe),
            args,
            data_collator or collator,
            train_dataset,
            eval_dataset,
            processor,
            **kwargs,
        )
        self.add_callback(SeededSteps)
        self._settings_fingerprint = settings_fingerprint(self.args, self.recipe, model.config, processor)
        self._prepared: dict[int, Any] = {}

    def _weights_for(self, dataset: Any, config: Any) -> torch.Tensor | None:
        weights = self.recipe.class_weights
        if weights is not None and config.problem_type == "regression":
            raise ValueError("class_weights is for classes, but this model does regression.")
        if weights != "balanced":
            return None if weights is None else torch.tensor(weights, dtype=torch.float32)
        labels = [np.atleast_1d(label).astype(int) for label in labels_in(dataset)]
        counts = np.bincount(np.take(self._label_indices, np.concatenate(labels)), minlength=config.num_labels)
        if config.problem_type == "multi_label_classification":
            return torch.tensor((len(labels) - counts).clip(1) / counts.clip(1), dtype=torch.float32)
        return torch.tensor(len(labels) / np.count_nonzero(counts) / counts.clip(1), dtype=torch.float32)

    def _ready(self, dataset: Any, *, training: bool) -> Any:
        """The data set with whatever a frozen backbone makes of it."""
        key = 2 * id(dataset) + training
        if key not in self._prepared:
            # Trainer uploads no name that starts with an underscore.
            ready, cache_dir = undecoded(dataset), Path(self.args.output_dir, "_features")
            if self.task == DETECTION:
                ready = add_features(ready, self.model, self.processing_class, cache_dir)
            elif self.task == CLASSIFICATION and self.recipe.freeze_backbone and hasattr(dataset, "__len__"):
                count = max(self.recipe.cached_clips, 1) if training else None
                ready = CachedClips(ready, self.model, self._collator, count, cache_dir)
            self._prepared[key] = dataset, ready  # holding the original keeps its id from being reused
        return self._prepared[key][1]

    def get_train_dataloader(self) -> Any:
        dataset = self._ready(self.train_dataset, training=True)
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        if not hasattr(dataset, "__len__"):
            streaming_collator = copy.copy(self.data_collator)
            streaming_collator.training = True
            shuffled = dataset.shuffle(seed=seed) if hasattr(dataset, "shuffle") else dataset
            return self._loader(shuffled, RecordingCollator(streaming_collator))
        rows = np.arange(len(dataset))
        if self.task == DETECTION:
            settings = self.processing_class.settings()
            hop = settings.window_steps * (1 - self.recipe.training_overlap)
            spare = [
                0 if settings.resize_steps else max(row["num_steps"] - settings.window_steps, 0) for row in dataset
            ]
            rows = np.repeat(rows, 1 + np.ceil(np.divide(spare, max(hop, 1))).astype(int))
        self.remove_callback(SeededDraws)
        draws = SeededDraws(dataset, rows, self.recipe.samples_per_epoch if self.task == TRACKING else len(rows), seed)
        self.add_callback(draws)
        return self._loader(draws, self.data_collator)

    def _loader(self, dataset: Any, collator: Any) -> Any:
        own_collator, self.data_collator = self.data_collator, collator
        try:
            return self._get_dataloader(
                dataset, "Training", self._train_batch_size, torch.utils.data.SequentialSampler, is_training=True
            )
        finally:
            self.data_collator = own_collator

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        return super().get_eval_dataloader(self._ready(self._chosen(eval_dataset), training=False))

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        return super().get_test_dataloader(self._ready(test_dataset, training=False))

    def _chosen(self, eval_dataset: Any) -> Any:
        if isinstance(eval_dataset, str):
            return self.eval_dataset[eval_dataset]
        return self.eval_dataset if eval_dataset is None else eval_dataset

    def create_optimizer(self, model: Any = None) -> Any:
        if self.optimizer is None:
            model = self.model if model is None else model
            optimizer_class, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(
                self.args, model
            )
            if optimizer_class is torch.optim.SGD:
                options = {"momentum": self.recipe.momentum, "nesterov": self.recipe.nesterov} | options
            groups = parameter_groups(model, self.task, self.recipe, self.args.learning_rate, self.args.weight_decay)
            self.optimizer = optimizer_class(groups, **options)
        return self.optimizer

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if self.lr_scheduler is None and self.recipe.rate_drops:
            drops = [round(share * num_training_steps) for share in self.recipe.rate_drops]
            self.lr_scheduler = stepped_schedule(
                optimizer or self.optimizer, drops, self.args.get_warmup_steps(num_training_steps)
            )
            self._created_lr_scheduler = True
        return super().create_scheduler(num_training_steps, optimizer)

    def compute_loss(self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, **kwargs: Any) -> Any:
        if self._class_weights is not None:
            outputs = model(**{name: value for name, value in inputs.items() if name != "labels"})
            weights = self._class_weights.to(outputs.logits.device)
            loss = classification_loss(outputs.logits, inputs["labels"], self.model.config, weights)
        elif self.task == DETECTION and model.training and self.state.global_step % _DIVERSITY_EVERY_STEPS == 0:
            loss, outputs = super().compute_loss(model, inputs | {"output_attentions": True}, True, **kwargs)
            for stack, maps in (("encoder", outputs.attentions), ("decoder", outputs.decoder_attentions)):
                diversity = attention_diversity(maps[-1].detach().float().mean(1))
                self._diversities[f"{stack}_diversity"].append(float(diversity.mean()))
        else:
            loss, outputs = super().compute_loss(model, inputs, True, **kwargs)
        return (loss, outputs) if return_outputs else loss

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs:
            logs |= {name: float(np.mean(values)) for name, values in self._diversities.items()}
            self._diversities.clear()
        super().log(logs, *args, **kwargs)

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        dataset = self._chosen(eval_dataset)
        if isinstance(dataset, dict) or dataset is None or not self._uses_own_metrics:
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix)
        if self.is_in_train:
            self._require_finite(with_outputs=True)
        ready, is_training_data = self._ready(dataset, training=False), dataset is self.train_dataset
        with self.accelerator.autocast():
            result = evaluate_model(
                self._whole_model(),
                self.processing_class,
                ready,
                include_trained=is_training_data,
                progress=not self.args.disable_tqdm and self.is_world_process_zero(),
            )
        for error in result["unreadable"]:
            logger.warning(f"Counted as wrong: {error}")
        scores = {name: value for name, value in result.items() if isinstance(value, float)}
        scores |= {"videos": result["videos"], "score": main_score(result)}
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        self.log(metrics)
        if metric_key_prefix == "eval" and not is_training_data:  # kept with the state, so that a resumed run has them
            self.state.log_history[-1][_INTERVALS] = {name: result.get(f"{name}_interval") for name in scores}
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def _whole_model(self) -> Any:
        """Sharded processes must all run in step, which videos of unequal length do not, so each gets a full copy."""
        if not any(hasattr(parameter, "full_tensor") for parameter in self.model.parameters()):
            return self.model
        weights = {
            name: getattr(tensor, "full_tensor", tensor.clone)() for name, tensor in self.model.state_dict().items()
        }
        with torch.device("meta"):
            whole = self.model.library_class()(copy.deepcopy(self.model.config))
        whole.load_state_dict(weights, assign=True)
        whole.trained_on = self.video_model.trained_on
        return whole

    def validation_scores(self) -> dict[str, Any]:
        """The validation scores and intervals of the weights that the model holds now, if they were measured."""
        is_best = self.args.load_best_model_at_end and self.state.best_global_step and not self.is_in_train
        step = self.state.best_global_step if is_best else self.state.global_step
        logged: dict[str, Any] = next(
            (entry for entry in self.state.log_history if entry["step"] == step and _INTERVALS in entry), {}
        )
        measured = {name.removeprefix("eval_"): value for name, value in logged.items() if name.startswith("eval_")}
        intervals = {f"{name}_interval": bounds for name, bounds in logged.get(_INTERVALS, {}).items() if bounds}
        return {name: value for name, value in measured.items() if name != "score"} | intervals

    def _card_facts(self) -> dict[str, Any]:
        return {"dataset": self.dataset_name or UNNAMED_DATA, "measured": self.validation_scores()}

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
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
            model = copy.deepcopy(model).merge_and_unload() if self.recipe.lora_rank else model
            save_model_folder(model, self.processing_class, output_dir or self.args.output_dir, **self._card_facts())
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub(commit_message="Model save", revision=self.args.hub_revision)


def _safe_for_labels(recipe: Recipe, config: Any) -> Recipe:
    sided = next((name for name in config.id2label.values() if _SIDED_LABEL.search(str(name))), None)
    if recipe.mirror and sided:
        logger.warning(f"Mirroring is off, because it would change the meaning of labels such as {sided!r}.")
        return replace(recipe, mirror=0.0)
    return recipe
