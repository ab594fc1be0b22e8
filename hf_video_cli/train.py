"""`hf-video train`"""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from . import options
from .printing import print_json, print_scores

_MIXED_PRECISION = {"float32": {}, "bfloat16": {"bf16": True}, "float16": {"fp16": True}}


def run(
    model: options.ModelArgument,
    data: options.Data,
    output: options.OutputFolder,
    task: Annotated[
        str | None, typer.Option(help="detection makes a detector around any clip encoder. By default the model's own.")
    ] = None,
    recipe: Annotated[str, typer.Option(help="By default it suits the model, the data and the device.")] = "default",
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the data.")] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0, help="The head's; the rest learns more slowly.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Samples in a step, on each device.")] = None,
    settings: options.Settings = None,
    videos: options.VideoFolder = None,
    fps: options.Fps = None,
    columns: options.Columns = None,
    labels: options.ClassNames = None,
    group_by: options.GroupBy = None,
    fold: options.Fold = None,
    skip_unreadable: Annotated[
        bool, typer.Option("--skip-unreadable", help="Train without the videos that cannot be read.")
    ] = False,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    as_json: options.Json = False,
) -> None:
    """Fine-tune a model. The same command resumes a run that was interrupted."""
    if precision not in _MIXED_PRECISION:
        raise typer.BadParameter("int8 is for running a model, not for training it", param_hint="--precision")
    chosen = options.given(
        recipe=recipe, videos=videos, fps=fps, device=device, overwrite=overwrite, skip_unreadable=skip_unreadable
    )
    chosen |= options.given(task=task, columns=columns, labels=labels, group_by=group_by, fold=fold)
    chosen |= options.given(
        num_train_epochs=epochs, learning_rate=learning_rate, per_device_train_batch_size=batch_size
    )
    chosen |= _MIXED_PRECISION[precision] | options.parse_settings(settings)

    from hf_video_models import train_model

    with redirect_stdout(sys.stderr):  # a reporting library may print
        result = train_model(model, data, output, **chosen)
    if as_json:
        print_json(result)
    else:
        print_scores("validation", result)
