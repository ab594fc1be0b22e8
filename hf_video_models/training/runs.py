"""What `hf-video train` does: from a model's name and a data path to a trained folder."""

import math
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from datasets import Dataset
from huggingface_hub import dataset_info
from transformers import set_seed

from ..checkpoints.loading import checked_device, model_class_of, read_model
from ..data.annotations import CLASSIFICATION, DETECTION, TRACKING
from ..data.class_names import REGRESSION
from ..data.hub_data import find_shards
from ..data.leaks import UnseenRows
from ..data.loading import DATA_OPTIONS, hub_id, load_video_dataset
from ..data.readable import readable_rows
from ..data.rows import label_column
from ..data.splits import VALIDATION_FRACTION, with_validation
from ..data.text_files import DataError
from ..files.fingerprints import file_fingerprint, fingerprint
from ..files.jobs import one_job
from ..files.locks import locked
from ..files.messages import logger
from ..files.model_folders import card_place, check_model_folder
from ..files.ownership import refuse_inputs
from ..files.processes import is_first_process, wait_for_all
from ..video.damage import Span, damage_record
from .checkpoint_folders import last_whole_checkpoint, own_checkpoints, run_of
from .detection_windows import row_features
from .recipes import Recipe, recipe_for
from .run_fingerprints import RunFingerprint
from .trainer import VideoTrainer

_CONFIDENCE_SHARE = 0.1
_LEAST_DOUBTFUL_NUMBERS = 5


@one_job()
def train_model(
    model: str | os.PathLike,
    data: Any,
    output_dir: str | os.PathLike,
    *,
    recipe: str = "default",
    device: str | None = None,
    overwrite: bool = False,
    skip_unreadable: bool = False,
    validation_fraction: float = VALIDATION_FRACTION,
    **settings: Any,
) -> dict[str, Any]:
    """Fine-tune, and save the best weights in `output_dir`. The same call goes on with a run that was interrupted.

    `settings` are those of `TrainingArguments`, the recipe, the config and the processor, and the options of
    `load_video_dataset` such as `videos`, `columns` and `group_by`.
    """
    output = Path(output_dir).expanduser()
    check_model_folder(output, overwrite, [model])
    card_place(output)
    resume = settings.pop("resume_from_checkpoint", None)
    if device and ":" in device:
        raise ValueError(
            f"Trainer picks its own {device.partition(':')[0]} device. Choose it with CUDA_VISIBLE_DEVICES."
        )
    if device:
        checked_device(device)
    data_options = {name: settings.pop(name) for name in DATA_OPTIONS if name in settings}
    problem_type = settings.pop("problem_type", None)
    set_seed(settings.get("seed", 42))
    network, processor = _configured(model, settings)
    plan = recipe_for(network.task, recipe, **settings | ({"use_cpu": True} if device == "cpu" else {}))
    stages = _stages(plan, network.task, output)
    # The arguments join the other processes, of which only the first takes the lock.
    plan.training_arguments(output, has_validation=True)

    with locked(output):
        checkpoints = [path for _, folder in stages for path in own_checkpoints(folder)]
        for path in () if resume else checkpoints:
            refuse_inputs(path, [model])
        resumed = (resume if isinstance(resume, str) else last_whole_checkpoint(output)) if resume else None
        if resumed and run_of(resumed) is None:  # it may have been trained on any of the videos
            validation_fraction = 0
        train, validation, damaged = _training_data(
            data, network, problem_type, validation_fraction, skip_unreadable, data_options
        )
        if network.task == DETECTION and network.base_model.backbone is None and "features" in train.column_names:
            processor = _with_step(processor, train)
        if not hasattr(train, "__len__") and "max_steps" not in plan.arguments:
            stages = _stages(plan.updated(max_steps=_steps_for_stream(train, plan)), network.task, output)
        stream = None if hasattr(train, "__len__") else _stream_fingerprint(data, data_options, skip_unreadable)
        for stage, folder in stages:
            args = stage.training_arguments(folder, has_validation=validation is not None)
            trainer = VideoTrainer(
                network, args, None, train, validation, processor, recipe=stage, dataset_name=hub_id(data)
            )
            run = trainer.run_fingerprint(stream)
            if folder != output:
                _clear(_of_other_runs(own_checkpoints(folder), run))
            elif not resume and (others := _of_other_runs(own_checkpoints(folder), run)):
                _refuse_to_clear(others, run, overwrite)
                _clear([path for path in checkpoints if path in others or path.parent != output])
            trainer.train(resume_from_checkpoint=resume if isinstance(resume, str) and folder == output else True)
        trainer.save_model(str(output))
    found = [{"video": video, "times": damage_record(spans)["damaged"]} for video, spans in damaged.items()]
    return {"model": str(output), **trainer.validation_scores()} | ({"damaged": found} if found else {})


def _configured(model: Any, settings: dict[str, Any]) -> tuple[Any, Any]:
    """The model and its processor, with the settings that are theirs taken out of `settings`.

    It stays on the CPU: choosing a device would join the other processes before `ddp_timeout` is known.
    """
    model_class = model_class_of(model)
    names = model_class.config_class.setting_names() | set(model_class.video_processor_class.setting_names())
    own = {name: settings.pop(name) for name in names & settings.keys()}
    settings |= {name: own[name] for name in ("drop_path_rate", "label_smoothing") if name in own}
    return read_model(model, own, to_train=True)


def _training_data(
    data: Any, model: Any, problem_type: str | None, fraction: float, skip: bool, options: dict[str, Any]
) -> tuple[Any, Any, dict[str, list[Span]]]:
    """The videos to train on, those to validate on if there are any, and the damaged ones."""
    if problem_type and model.task != CLASSIFICATION:
        raise ValueError("problem_type is for classifiers. Leave it out.")
    options = options | {"task": model.task, "validation_fraction": 0}
    splits = load_video_dataset(data, problem_type=problem_type, **options)
    if "train" not in splits:
        raise DataError(f"{data} has no train split, only {', '.join(splits)}.")
    names = label_column(splits["train"])[0]
    if model.task == CLASSIFICATION and problem_type is None and names and all(map(str.isdecimal, names)):
        if model.config.problem_type == REGRESSION:
            splits = load_video_dataset(data, problem_type=REGRESSION, **options)
        elif hasattr(splits["train"], "__len__"):
            _refuse_doubtful_numbers(list(map(int, names)), len(splits["train"]))
    train, damaged = readable_rows(splits["train"], skip)
    if isinstance(train, Dataset) and not len(train):
        raise DataError("None of the training videos can be used.")
    if "validation" in splits:
        validation, more = readable_rows(splits["validation"], skip)
        if isinstance(validation, Dataset) and next(iter(UnseenRows(validation, model.trained_on)), None) is None:
            logger.warning("No validation video is both readable and new to the model, so there is no score.")
            validation = None
        return train, validation, damaged | more
    made = with_validation(train, fraction, trained_on=model.trained_on) if isinstance(train, Dataset) else {}
    return made.get("train", train), made.get("validation"), damaged


def _refuse_doubtful_numbers(numbers: list[int], videos: int) -> None:
    """Whole numbers that hardly repeat are more likely counts than classes."""
    if len(numbers) >= max(_LEAST_DOUBTFUL_NUMBERS, videos / 2 + 1):
        raise DataError(
            f"The labels are {len(numbers)} different numbers for {videos} videos. Say what they are: "
            "--set problem_type=regression for amounts, or --set problem_type=single_label_classification for classes."
        )


def _stream_fingerprint(data: Any, *options: object) -> str | None:
    """Of the shards' content, or of a Hub data set's commit."""
    if shards := isinstance(data, str | os.PathLike) and find_shards(str(Path(data).expanduser())):
        return fingerprint([file_fingerprint(path) for path in shards], options)
    return fingerprint(dataset_info(data).sha, options) if hub_id(data) else None


def _of_other_runs(checkpoints: list[Path], run: RunFingerprint) -> list[Path]:
    return [path for path in checkpoints if run_of(path) != run and any(path.glob("*.safetensors"))]


def _refuse_to_clear(checkpoints: list[Path], run: RunFingerprint, overwrite: bool) -> None:
    if not overwrite:
        stored = run_of(checkpoints[-1])
        differences = run.differences(stored) if stored else []
        can_go_on = stored is None or (stored.start, stored.data) == (run.start, run.data)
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


def _with_step(processor: Any, train: Any) -> Any:
    """Features without timestamps get their pace from the annotations; detection must find it in the folder."""
    if processor.step_seconds or processor.feature_stride:
        return processor
    features = row_features(train[0], processor.settings())
    assert features.timestamps is not None
    steps = features.timestamps.diff(prepend=-features.timestamps[:1])
    return processor.replace(step_seconds=round(float(steps.median()), 9))


def _steps_for_stream(train: Any, plan: Recipe) -> int:
    given = plan.arguments
    batch = (
        given["per_device_train_batch_size"]
        * given["gradient_accumulation_steps"]
        * int(os.environ.get("WORLD_SIZE", "1"))
    )
    return math.ceil(sum(1 for _ in train.select_columns("label")) * given["num_train_epochs"] / batch)


def _stages(plan: Recipe, task: str, output: Path) -> list[tuple[Recipe, Path]]:
    """A tracker learns boxes, and then for a tenth as long its confidence."""
    if task != TRACKING or plan.stage != "both":
        return [(plan, output)]
    lengths = {
        name: math.ceil(plan.arguments[name] * _CONFIDENCE_SHARE)
        for name in ("num_train_epochs", "max_steps")
        if name in plan.arguments
    }
    return [
        (replace(plan, stage="boxes"), output),
        (plan.updated(stage="confidence", **lengths), output / "_confidence-stage"),
    ]
