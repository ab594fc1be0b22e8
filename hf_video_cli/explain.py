"""`hf-video explain`"""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import print_records


def run(
    video: options.Video,
    output: Annotated[Path, typer.Option("--output", "-o", help="An overlay video (.mp4) or a picture strip (.png).")],
    model: options.Model = options.DEFAULT_CLASSIFIER,
    start: options.Start = None,
    end: options.End = None,
    fps: options.Fps = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    runtime: options.Runtime = options.RuntimeName.auto,
    as_json: options.Json = False,
) -> None:
    """Show where in a clip a classifier found its answer."""
    if precision == "int8":
        raise typer.BadParameter("an explanation needs float weights", param_hint="--precision")

    from hf_video_models import check_report_file, explain, load_model

    check_report_file(output, "explanation", [video])
    loaded = load_model(model, task="video-classification", **options.execution(device, precision, runtime))
    explanation = explain(*loaded, video, **options.part(start, end, fps))
    explanation.save(output)
    print_records(explanation.predictions, ("label", "score"), as_json)
