"""`hf-video demo`"""

from pathlib import Path
from typing import Annotated

import typer

from . import options


def run(
    models: Annotated[
        list[str] | None, typer.Option("--model", "-m", help="A model to offer; repeat for more.")
    ] = None,
    examples: Annotated[
        list[Path] | None, typer.Option("--example", help="A video that visitors can try; repeat for more.")
    ] = None,
    detector: options.Detector = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines connect, with no password.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default 7860, or the next free one.")] = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    runtime: options.Runtime = options.RuntimeName.auto,
) -> None:
    """Try models in the browser."""
    from hf_video_models import launch_app

    launch_app(
        models or [options.DEFAULT_CLASSIFIER, options.DEFAULT_TEXT_MODEL],
        host=host,
        port=port,
        **options.given(examples=examples, detector=detector),
        **options.execution(device, precision, runtime),
    )
