"""`hf-video init`"""

from typing import Annotated

import typer

from . import options
from .printing import print_json, say


def run(
    architecture: Annotated[str, typer.Argument(help="time_sformer, video_swin, mtv, cswintt or self_detr.")],
    output: options.OutputFolder,
    more_sources: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    sources: Annotated[
        list[str] | None,
        typer.Option("--from", help="The image model; for MTV, one per view; for self_detr, any clip encoder."),
    ] = None,
    labels: options.Labels = None,
    settings: options.Settings = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Make a model to fine-tune, from pretrained image weights."""
    overrides = options.given(labels=labels) | options.parse_settings(settings)
    if more_sources and len(sources or []) != 1:
        raise typer.BadParameter("write --from A B C, or --from before each model", param_hint="--from")

    from hf_video_models import init_model

    init_model(architecture, output, [*(sources or []), *(more_sources or [])], overwrite=overwrite, **overrides)
    print_json({"model": str(output)}) if as_json else say(f"Wrote {output}")
