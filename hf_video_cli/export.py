"""`hf-video export`"""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import print_json, say


def run(
    model: options.ModelArgument,
    output: Annotated[Path, typer.Argument(metavar="OUTPUT.onnx", help="The file to write.")],
    with_preprocessing: Annotated[
        bool, typer.Option("--with-preprocessing", help="A classifier then takes uint8 frames of any size.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write a model as ONNX with a dynamic batch, checked against PyTorch."""
    from hf_video_models import export_onnx, load_model

    difference = export_onnx(*load_model(model, device="cpu"), output, with_preprocessing=with_preprocessing)
    if as_json:
        print_json({"file": str(output), "largest_difference": difference})
    else:
        say(f"Wrote {output}; it differs from PyTorch by at most {difference:.1e}.")
