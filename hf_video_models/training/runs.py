"""What `hf-video train` does: from a model's name and a data path to a trained folder."""

import hashlib
import json
import math
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import set_seed

from ..checkpoints.loading import checked_device, model_class_of, read_model, replace_labels
from ..files.background import in_background
from ..files.local_copies import reusing_downloads
from ..files.messages import each_warning_once, logger
from ..files.outputs import refuse_existing_model, staged_file
from ..pipelines.video_collections import process_place, wait_for_all
from ..video.damage import damage_record
from ..video.reader import opened
from .checkpoint_folders import checkpoint_folders
from .data import CLASSIFICATION, DETECTION, TRACKING, label_column, load_video_dataset
from .detection_windows import row_features
from .recipes import Recipe, recipe_for
from .text_files import DataError
from .tracking_data import checked_boxes
from .trainer import VideoTrainer

_UNFINISHED = ".unfinished-run"
_MOST_VIDEOS_OPENED = 5000
_ERRORS_LISTED = 50
_CONFIDENCE_SHARE = 0.1
_DATA_OPTIONS = ("fps", "streaming", "validation_fraction")


@each_warning_once()
@reusing_downloads()
def train_model(
    model: str | os.PathLike,
    data: Any,
    output_dir: str | os.PathLike,
    *,
    recipe: str = "default",
    videos: str | os.PathLike | None = None,
    device: str | None = None,
    overwrite: bool = False,
    skip_unreadable: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Fine-tune, and save the best weights in `output_dir`. The same call goes on with a run that was interrupted.

    `settings` are those of `TrainingArguments`, the recipe, the config and the processor.
    """
    output = Path(output_dir)
    refuse_existing_model(output, overwrite)
    resume = settings.pop("resume_from_checkpoint", None)
    run = json.dumps([model, data, videos, recipe, settings], sort_keys=True, default=str)
    if device and ":" in device:
        raise ValueError(
            f"Trainer picks its own {device.partition(':')[0]} device. Choose it with CUDA_VISIBLE_DEVICES."
        )
    if device:
        checked_device(device)
    data_options = {name: settings.pop(name) for name in _DATA_OPTIONS if name in settings}
    set_seed(settings.get("seed", 42))
    network, processor = _configured(model, settings)
    plan = recipe_for(network.task, recipe, **settings | ({"use_cpu": True} if device == "cpu" else {}))
    splits = load_video_dataset(data, task=network.task, videos=videos, **data_options)
    if "train" not in splits:
        raise DataError(f"{data} has no train split, only {', '.join(splits)}.")
    damaged: dict[str, Any] = {}
    train, validation = _readable(splits["train"], skip_unreadable, damaged), splits.get("validation")
    validation = validation and _readable(validation, skip_unreadable, damaged, keep=True)
    if network.task != TRACKING:
        _fit_head(network, train)
    if network.task == DETECTION and network.base_model.backbone is None and "features" in train.column_names:
        processor = _with_step(processor, train)
    if not hasattr(train, "__len__") and "max_steps" not in plan.arguments:
        plan = plan.updated(max_steps=_steps_for_stream(train, plan))

    stages = _stages(plan, network.task, output)
    arguments = [stage.training_arguments(folder, has_validation=bool(validation)) for stage, folder in stages]
    run += str([network.config.id2label, len(train) if hasattr(train, "__len__") else None])
    _claim(output, run, [folder for _, folder in stages], overwrite, is_resuming=bool(resume))
    name = str(data) if isinstance(data, str) and not Path(data).exists() and "*" not in data else None
    for (stage, _), args in zip(stages, arguments, strict=True):
        trainer = VideoTrainer(network, args, None, train, validation, processor, recipe=stage, dataset_name=name)
        trainer.train(resume_from_checkpoint=resume if isinstance(resume, str) and stage is stages[0][0] else True)
    trainer.save_model(str(output))
    if trainer.is_world_process_zero():
        (output / _UNFINISHED).unlink()
    return {"model": str(output), **trainer.validation_scores()} | (
        {"damaged": [{"video": video, "times": times} for video, times in damaged.items()]} if damaged else {}
    )


def _configured(model: Any, settings: dict[str, Any]) -> tuple[Any, Any]:
    """The model and its processor, with the settings that are theirs taken out of `settings`.

    It stays on the CPU: choosing a device would join the other processes before `ddp_timeout` is known.
    """
    model_class = model_class_of(model)
    names = model_class.config_class.setting_names() | set(model_class.video_processor_class.setting_names())
    own = {name: settings.pop(name) for name in names & settings.keys()}
    settings |= {name: own[name] for name in ("drop_path_rate", "label_smoothing") if name in own}
    return read_model(model, own, to_train=True)


def _fit_head(model: Any, train: Any) -> None:
    names, has_lists = label_column(train)
    assert names is not None
    if len(names) < (2 if model.task == CLASSIFICATION and not has_lists else 1):
        raise DataError(f"The data has too few labels to learn from: {names}. Is each label a folder of its own?")
    if list(model.config.id2label.values()) != names:
        replace_labels(model, names)
    if model.task == CLASSIFICATION:
        model.config.problem_type = "multi_label_classification" if has_lists else "single_label_classification"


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


def _claim(output: Path, run: str, folders: list[Path], overwrite: bool, is_resuming: bool) -> None:
    """Checkpoints are resumed from only by the run that made them."""
    marker, digest = output / _UNFINISHED, hashlib.sha256(run.encode()).hexdigest()
    is_same_run = is_resuming or (marker.exists() and marker.read_text() == digest)
    foreign = [] if is_same_run else [path for folder in folders for path in checkpoint_folders(folder)]
    if foreign and not overwrite:
        raise FileExistsError(
            f"{output} holds checkpoints of a run with other settings or data. Repeat that command to resume it, pass "
            "--set resume_from_checkpoint=true to go on with these settings, or --overwrite to start again."
        )
    wait_for_all()
    if process_place()[0] == 0:
        for path in foreign:
            shutil.rmtree(path)
        with staged_file(marker) as staged:
            staged.write_text(digest)
    wait_for_all()


def _readable(dataset: Any, skip: bool, damaged: dict[str, Any], *, keep: bool = False) -> Any:
    """Opens each video of a small data set, and looks for each file of a large one. `keep` holds a score's rows."""
    if not hasattr(dataset, "__len__"):
        return dataset
    is_small = len(dataset) <= _MOST_VIDEOS_OPENED

    def problem(row: dict[str, Any]) -> str | None:
        video = row.get("video") or {"path": row["features"]}
        if not is_small or "features" in row:
            is_there = video.get("bytes") or "://" in video["path"] or Path(video["path"]).exists()
            return None if is_there else f"{video['path']} does not exist."
        try:
            with opened(video, row.get("fps")) as reader:
                reader.frames_between(row.get("start_seconds"), row.get("end_seconds"))
                if reader.damage:
                    damaged[reader.name] = damage_record(reader.damage)["damaged"]
                if "boxes" in row:
                    checked_boxes(row, len(reader))
        except ValueError as error:
            return str(error)
        return None

    rows = (
        dict(zip(batch, values, strict=True))
        for batch in dataset.iter(64)
        for values in zip(*batch.values(), strict=True)
    )
    problems = list(in_background(problem, rows, min(os.cpu_count() or 1, 8)) if is_small else map(problem, rows))
    if not (found := list(filter(None, problems))):
        return dataset
    listing = f"{len(found)} of {len(dataset)} videos cannot be used:\n" + "\n".join(found[:_ERRORS_LISTED])
    if not skip or len(found) == len(dataset) or (keep and "label" not in dataset.column_names):
        raise DataError(f"{listing}\nMend or remove them, or pass --skip-unreadable to train without them.")
    logger.warning(listing)
    return dataset if keep else dataset.select([index for index, text in enumerate(problems) if text is None])
