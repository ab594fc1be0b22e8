"""What `hf-video train` does: from a model's name and a data path to a trained folder."""

import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from datasets import Dataset, IterableDataset
from huggingface_hub import dataset_info
from transformers import set_seed

from ..checkpoints.loading import checked_device, model_class_of, read_model
from ..data.data_source import Data, hub_id
from ..data.hub_data import find_shards
from ..data.leaks import UnseenRows
from ..data.readable import readable_rows
from ..data.rows import Splits, VideoDataset
from ..data.splits import VALIDATION_FRACTION, with_validation
from ..data.text_files import DataError
from ..files.fingerprints import file_fingerprint, fingerprint
from ..files.jobs import one_job
from ..files.locks import locked
from ..files.messages import logger
from ..files.model_folders import card_path, check_model_folder
from ..files.ownership import refuse_inputs
from ..files.processes import is_first_process, wait_for_all
from ..models.auto import TASK_MODELS
from ..models.base.base_config import Settings, refuse_unknown
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..recipes.recipe import Recipe
from ..tasks.dataset_loading import DATA_OPTIONS, given_splits, take_data_options
from ..tasks.known_tasks import recipe_for, task_named, training_setting_names
from ..video.damage import Span, damage_record
from .checkpoint_folders import last_whole_checkpoint, own_checkpoints, run_of
from .curves import Curve, save_curves
from .run_fingerprints import RunFingerprint
from .trainer import FEATURES_FOLDER, VideoTrainer

_REFIT_FOLDER = "_all-videos"


class _TrainingData(NamedTuple):
    train: VideoDataset
    validation: VideoDataset | None
    damaged: dict[str, list[Span]]
    whole: Dataset | None = None  # the given train split, if the validation data was cut from it


class _Fit(NamedTuple):
    trainer: VideoTrainer
    curves: list[Curve]


@dataclass
class _Run:
    """What the stages of one call of `train_model` share."""

    plan: Recipe
    output: Path
    dataset_name: str | None
    stream: str | None
    resume: str | bool | None
    overwrite: bool

    def fit(
        self,
        model: VideoPreTrainedModel,
        processor: VideoProcessor,
        train: VideoDataset,
        validation: VideoDataset | None,
        root: Path,
    ) -> _Fit:
        curves = []
        for stage, folder in self.plan.stages(root):
            args = stage.training_arguments(
                folder, has_validation=validation is not None, is_stream=isinstance(train, IterableDataset)
            )
            trainer = VideoTrainer(
                *(model, args, None, train, validation, processor),
                recipe=stage,
                dataset_name=self.dataset_name,
                cache_dir=self.output / FEATURES_FOLDER,
            )
            run, is_first_stage = trainer.run_fingerprint(self.stream), folder == self.output
            resume = self.resume if is_first_stage else None
            if not resume and (others := _of_other_runs(own_checkpoints(folder), run)):
                _refuse_to_clear(others, run, self.overwrite or not is_first_stage)
                _clear(others)
            trainer.train(resume_from_checkpoint=resume if isinstance(resume, str) else True)
            curves += trainer.curves()
        return _Fit(trainer, curves)


@one_job()
def train_model(
    model: str | os.PathLike,
    data: Data,
    output_dir: str | os.PathLike,
    *,
    task: str | None = None,
    recipe: str = "default",
    device: str | None = None,
    overwrite: bool = False,
    skip_unreadable: bool = False,
    validation_fraction: float = VALIDATION_FRACTION,
    refit: bool | None = None,
    **settings: Any,
) -> dict:
    """Fine-tune a model and save its best weights, as `hf-video train` does. Returns their validation scores.

    The same call goes on with a run that was interrupted.

    Args:
        model: a folder, a Hub id or a catalogue name.
        data: whatever `load_video_dataset` reads.
        task: with `"detection"`, any clip encoder becomes the frozen backbone of a new detector.
        recipe: by default the one that suits the model, the data and the device. Others are `"head"`, `"gentle"`,
            and the papers', such as `"video-swin-tiny"`.
        overwrite: replace a model, or the checkpoints of another run, in `output_dir`.
        skip_unreadable: train without the videos that cannot be read.
        refit: after validating, train again with the held-out videos too. By default this is done for a head on
            cached features, if the data has a test split and the run's length is not given.
        settings: those of `TrainingArguments`, the recipe, the config, the processor and `load_video_dataset`.

    Example:
        >>> train_model("my_model", "my_videos", "tuned", max_steps=1, disable_tqdm=True)["videos"]
        3
    """
    output = Path(output_dir).expanduser()
    check_model_folder(output, overwrite, [model])
    card_path(output)
    resume, data_options = settings.pop("resume_from_checkpoint", None), take_data_options(settings)
    set_seed(settings.get("seed", 42))
    own_settings, given = dict(settings), settings | _device_settings(device)
    network, processor = _configured(model, task, settings)
    settings |= _device_settings(device)
    plan, _ = _planned(network, None, recipe, given, settings)
    plan.training_arguments(output)  # which joins the other processes, of which only the first takes the lock

    with locked(output):
        stages = [*plan.stages(output), *plan.stages(output / _REFIT_FOLDER)]
        checkpoints = [path for _, folder in stages for path in own_checkpoints(folder)]
        for path in () if resume else checkpoints:
            refuse_inputs(path, [model])
        resumed = (resume if isinstance(resume, str) else last_whole_checkpoint(output)) if resume else None
        if resumed and run_of(resumed) is None:  # it may have been trained on any of the videos
            validation_fraction = 0
        splits = given_splits(network, data, data_options, to_train=True)
        train, validation, damaged, whole = _training_data(splits, network, validation_fraction, skip_unreadable)
        (plan, reason), stream = _planned(network, train, recipe, given, settings), None
        if reason and is_first_process():
            logger.warning(reason)
        if isinstance(train, IterableDataset):
            stream = _stream_fingerprint(data, data_options, skip_unreadable)
            plan = plan if "max_steps" in plan.arguments else plan.updated(max_steps=_steps_for_stream(train, plan))
        run = _Run(plan, output, hub_id(data), stream, resume, overwrite)
        trainer, curves = run.fit(network, processor, train, validation, output)
        if refit is None:
            # Without a test split, the held-out videos are all that `evaluate` can score.
            has_own_length = not given.keys().isdisjoint({"max_steps", "num_train_epochs"})
            refit = "test" in splits and not has_own_length and task_named(network.task).is_quick(network, plan)
        if refit and whole is not None:
            logger.warning("Training again, with the validation videos too. --set refit=false leaves this out.")
            scores, processor = trainer.validation_scores(), trainer.processing_class
            del trainer, network  # with their optimiser
            set_seed(settings.get("seed", 42))
            network, _ = _configured(model, task, own_settings)
            trainer, _ = run.fit(network, processor, whole, None, output / _REFIT_FOLDER)
            trainer.scores_before_refit = scores
        trainer.save_model(str(output))
        save_curves(curves, output)
    found = [{"video": video, "times": damage_record(spans)["damaged"]} for video, spans in damaged.items()]
    return {"model": str(output), **trainer.validation_scores()} | ({"damaged": found} if found else {})


def _planned(
    model: VideoPreTrainedModel, train: VideoDataset | None, name: str, given: Settings, settings: Settings
) -> tuple[Recipe, str]:
    """`given` is all that the user set, and `settings` the part of it that is for training."""
    recipe, reason = task_named(model.task).choose_recipe(model, train, name, given)
    return recipe_for(model.task, recipe, **settings), reason


def _device_settings(device: str | None) -> Settings:
    if device and ":" in device:
        raise ValueError(
            f"Trainer picks its own {device.partition(':')[0]} device. Choose it with CUDA_VISIBLE_DEVICES."
        )
    return {"use_cpu": True} if device and checked_device(device).type == "cpu" else {}


def _configured(
    model: str | os.PathLike, task: str | None, settings: Settings
) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    """The model and its processor, with the settings that are theirs taken out of `settings`.

    It stays on the CPU: choosing a device would join the other processes before `ddp_timeout` is known.
    """
    model_class = model_class_of(model)
    new_task = None if task is None or task_named(task).name == model_class.task else task_named(task)
    if new_task is not None:
        model_class = {other.task: other for other in TASK_MODELS.values()}[new_task.name]
    names = model_class.config_class.setting_names() | set(model_class.video_processor_class.setting_names())
    refuse_unknown(
        settings, names | training_setting_names() | {*DATA_OPTIONS, "validation_fraction", "refit"}, "setting"
    )
    own = {name: settings.pop(name) for name in names & settings.keys()}
    settings |= {name: own[name] for name in ("drop_path_rate", "label_smoothing") if name in own}
    return read_model(model, own, to_train=True) if new_task is None else new_task.initial_model(model, own)


def _training_data(splits: Splits, model: VideoPreTrainedModel, fraction: float, skip: bool) -> _TrainingData:
    if "train" not in splits:
        raise DataError(f"The data has no train split, only {', '.join(splits)}.")
    train, damaged = readable_rows(splits["train"], skip)
    if isinstance(train, Dataset) and not len(train):
        raise DataError("None of the training videos can be used.")
    if "validation" not in splits:
        made = with_validation(train, fraction, trained_on=model.trained_on) if isinstance(train, Dataset) else {}
        if "validation" in made:
            return _TrainingData(made["train"], made["validation"], damaged, train)
        return _TrainingData(train, None, damaged)
    validation, more = readable_rows(splits["validation"], skip)
    if isinstance(validation, Dataset) and next(iter(UnseenRows(validation, model.trained_on)), None) is None:
        logger.warning("No validation video is both readable and new to the model, so there is no score.")
        return _TrainingData(train, None, damaged)
    return _TrainingData(train, validation, damaged | more)


def _stream_fingerprint(data: Data, *options: object) -> str | None:
    """Of the shards' content, or of a Hub data set's commit."""
    if shards := isinstance(data, str | os.PathLike) and find_shards(str(Path(data).expanduser())):
        return fingerprint([file_fingerprint(path) for path in shards], options)
    return fingerprint(dataset_info(name).sha, options) if (name := hub_id(data)) else None


def _of_other_runs(checkpoints: list[Path], run: RunFingerprint) -> list[Path]:
    with_weights = [path for path in checkpoints if any(path.glob("*.safetensors"))]
    return [path for path in with_weights if (stored := run_of(path)) is None or run.differences(stored)]


def _refuse_to_clear(checkpoints: list[Path], run: RunFingerprint, overwrite: bool) -> None:
    if not overwrite:
        stored = run_of(checkpoints[-1])
        differences = run.differences(stored) if stored else []
        can_go_on = stored is None or (stored.initial_model, stored.data) == (run.initial_model, run.data)
        raise FileExistsError(
            f"{checkpoints[-1].parent} holds checkpoints of "
            + (f"a run with {' and '.join(differences)}. " if stored else "an earlier release. ")
            + ("Pass --set resume_from_checkpoint=true to go on from them, or " if can_go_on else "Pass ")
            + "--overwrite to start again."
        )


def _clear(checkpoints: list[Path]) -> None:
    wait_for_all()
    if is_first_process():
        for path in checkpoints:
            shutil.rmtree(path)
    wait_for_all()


def _steps_for_stream(train: IterableDataset, plan: Recipe) -> int:
    given = plan.arguments
    batch = (
        given["per_device_train_batch_size"]
        * given["gradient_accumulation_steps"]
        * int(os.environ.get("WORLD_SIZE", "1"))
    )
    return math.ceil(sum(1 for _ in train.select_columns("label")) * given["num_train_epochs"] / batch)
