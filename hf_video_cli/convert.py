"""`hf-video convert`"""

from typing import Annotated

import typer

from . import options
from .printing import print_json, say


def run(
    source: Annotated[
        str, typer.Argument(help="A catalogue name, a checkpoint file, a URL or a stock timesformer repository.")
    ],
    output: options.OutputFolder,
    architecture: Annotated[str | None, typer.Option(help="A model type; by default it is recognised.")] = None,
    labels: options.Labels = None,
    settings: options.Settings = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Turn another code base's checkpoint into a model folder."""
    overrides = options.given(architecture=architecture, labels=labels, overwrite=overwrite) | options.parse_settings(
        settings
    )

    from hf_video_models import convert_checkpoint

    convert_checkpoint(source, output, **overrides)
    print_json({"model": str(output)}) if as_json else say(f"Wrote {output}")
