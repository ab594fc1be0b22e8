"""`hf-video demo`"""

from typing import Annotated

import typer

from . import options


def run(
    models: Annotated[
        list[str] | None, typer.Option("--model", "-m", help="A model to offer; repeat for more.")
    ] = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines connect, with no password.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default 7860, or the next free one.")] = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    runtime: options.Runtime = options.RuntimeName.auto,
) -> None:
    """Try models in the browser."""
    if precision == "int8":
        raise typer.BadParameter("the attention overlay needs float weights", param_hint="--precision")

    from hf_video_models import launch_app

    launch_app(
        models or [options.DEFAULT_CLASSIFIER], host=host, port=port, **options.execution(device, precision, runtime)
    )
