"""The commands, and the turning of users' mistakes into one line."""

import io
import os
import sys
from importlib import metadata
from typing import Annotated

import typer

from . import (
    classify,
    convert,
    demo,
    detect,
    embed,
    evaluate,
    explain,
    export,
    init,
    models,
    publish,
    search,
    timeline,
    track,
    train,
)
from .printing import say, warn

app = typer.Typer(
    description="Classify, track and detect actions in video, and train the models that do it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (
    classify,
    timeline,
    search,
    embed,
    explain,
    track,
    detect,
    models,
    convert,
    init,
    train,
    evaluate,
    export,
    publish,
    demo,
):
    app.command(module.__name__.rpartition(".")[2])(module.run)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        say(f"hf-video {metadata.version('hf-video-models')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Typer takes the options that come before a command from here."""


def main(arguments: list[str] | None = None) -> None:
    # Their bars for loading and saving would bury ours.
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the console cannot show must not end a run
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="hf-video")
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if os.environ.get("HF_VIDEO_DEBUG"):
            raise
        warn(f"Error: {error or type(error).__name__}")
        sys.exit(1)
