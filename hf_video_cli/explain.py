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
    as_json: options.Json = False,
) -> None:
    """Show where in a clip a classifier found its answer."""
    if precision == "int8":
        raise typer.BadParameter("an explanation needs float weights", param_hint="--precision")

    from hf_video_models.checkpoints.loading import load_model
    from hf_video_models.files.outputs import check_output
    from hf_video_models.hub.explanation import check_explanation_file, explain
    from hf_video_models.models.classifiers import CLASSIFIERS

    check_explanation_file(output)
    check_output(output, [video])
    network, processor = load_model(model, model_types=CLASSIFIERS, device=device, precision=precision)
    explanation = explain(
        network, processor, video, **options.given(start_seconds=start, end_seconds=end, source_fps=fps)
    )
    explanation.save(output)
    print_records(explanation.predictions, ("label", "score"), as_json)
