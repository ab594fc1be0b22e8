"""Arguments and options that several commands take."""

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

# Settings by name, which the library checks.
Chosen = dict[str, Any]

DEFAULT_CLASSIFIER = "video-swin-tiny-k400"
DEFAULT_TEXT_MODEL = "microsoft/xclip-base-patch32"
DEFAULT_TRACKER = "cswintt"


class PrecisionName(StrEnum):
    float32 = "float32"
    bfloat16 = "bfloat16"
    float16 = "float16"
    int8 = "int8"


class RuntimeName(StrEnum):
    auto = "auto"
    torch = "torch"
    openvino = "openvino"


class ProtocolName(StrEnum):
    spread = "spread"
    single = "single"
    paper = "paper"


_MODEL_HELP = "A model folder, a Hub id or a catalogue name."

ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)]
Model = Annotated[str, typer.Option("--model", "-m", help=_MODEL_HELP)]
Classifier = Annotated[
    str | None,
    typer.Option(
        "--model", "-m", help=f"{_MODEL_HELP} By default {DEFAULT_CLASSIFIER} or, with --labels, {DEFAULT_TEXT_MODEL}."
    ),
]
OwnLabels = Annotated[
    str | None,
    typer.Option("--labels", help='For a video-text model: "a,b,c", a file with one on each line, or kinetics-400.'),
]
Video = Annotated[str, typer.Argument(metavar="VIDEO", help="A file, a URL or a folder of numbered frames.")]
VideoOrLive = Annotated[
    str,
    typer.Argument(
        metavar="VIDEO", help="A file, a URL, a folder of frames, camera, camera:1, an RTSP address, or - for a pipe."
    ),
]
Videos = Annotated[list[str], typer.Argument(metavar="VIDEO...", help="Files, URLs, or folders to search.")]
Data = Annotated[str, typer.Argument(metavar="DATA", help="A folder, an annotation file, shards or a Hub data set.")]
VideoFolder = Annotated[
    Path | None, typer.Option("--videos", help="Where the videos or features are, if not beside the annotations.")
]
Columns = Annotated[
    str | None, typer.Option(metavar="ROLE=NAME,...", help="A table's own column names, such as label=verb,start=t0.")
]
GroupBy = Annotated[
    str | None, typer.Option(metavar="REGEX", help="Videos in whose names it finds the same text stay on one side.")
]
Fold = Annotated[int | None, typer.Option(help="Which of a published data set's splits to take; by default the first.")]
ClassNames = Annotated[
    str | None, typer.Option("--labels", help="Names for the data's class numbers: a file, or such as kinetics-400.")
]
OutputFolder = Annotated[Path, typer.Argument(metavar="OUTPUT", help="The model folder to write.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Detector = Annotated[str | None, typer.Option(help="Finds objects by name; by default facebook/detr-resnet-50.")]
Device = Annotated[str | None, typer.Option(help="cpu, cuda, cuda:1, mps; by default the best one.")]
Precision = Annotated[
    PrecisionName, typer.Option(help="Lower precision is approximate, and faster on some processors.")
]
Runtime = Annotated[
    RuntimeName, typer.Option(help="auto changes to OpenVINO on a CPU, if it is installed and the job is long enough.")
]
Calibration = Annotated[
    str | None,
    typer.Option(metavar="VIDEOS", help="For int8 in OpenVINO: a video or a folder. By default the job's own videos."),
]
BatchSize = Annotated[
    int | None, typer.Option(min=1, help="Clips that the model takes at once; by default it suits the device.")
]
TokenMerging = Annotated[
    float | None,
    typer.Option(min=0, max=0.5, help="TimeSformer and MTV: the share of tokens that each layer merges. Approximate."),
]
Start = Annotated[float | None, typer.Option(min=0, help="Use the video from this second.")]
End = Annotated[float | None, typer.Option(min=0, help="Use the video up to this second.")]
Step = Annotated[float | None, typer.Option(min=0, help="Seconds from one window to the next.")]
Threshold = Annotated[float | None, typer.Option(min=0, max=1, help="The least score to report.")]
Protocol = Annotated[
    ProtocolName | None,
    typer.Option(help="spread: a clip for about each 10 s. single: one from the middle. paper: the authors' views."),
]
Fps = Annotated[float | None, typer.Option(help="The frame rate of videos that are folders of frames.")]
Clips = Annotated[int | None, typer.Option(min=1, help="Clips per video, instead of the protocol's.")]
Crops = Annotated[int | None, typer.Option(min=1, help="Crops per clip, 1 or 3, instead of the protocol's.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a model that is already there.")]
Labels = Annotated[
    str | None, typer.Option(help="A text file with one class name per line, or a list such as kinetics-400.")
]
Results = Annotated[
    Path | None, typer.Option(help="A JSON Lines file that gets each result as it comes. A second run resumes from it.")
]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting; repeat for more.")]


def parse_settings(pairs: list[str] | None) -> Chosen:
    settings = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals or not key.strip():
            raise typer.BadParameter(f"expected KEY=VALUE, got {pair!r}", param_hint="--set")
        settings[key.strip().replace("-", "_")] = _parse_value(text.strip())
    return settings


def _parse_value(text: str) -> object:
    """JSON, or what people type for it: True, None, .5, (8,7,7), 8,7,7 and bare words."""
    words = {"true": True, "false": False, "null": None}
    if text.lower() in words or text == "None":  # "none" is the name of some choices
        return words.get(text.lower())
    for parse in (int, float, json.loads):
        try:
            return parse(text.replace("(", "[").replace(")", "]"))
        except ValueError:
            continue
    if "," in text and re.fullmatch(r"[\[(]?[^\[\](){}]*[\])]?", text):
        return [_parse_value(item.strip()) for item in text.strip("[]()").split(",") if item.strip()]
    return text


def classifier(model: str | None, labels: str | None) -> str:
    return model or (DEFAULT_CLASSIFIER if labels is None else DEFAULT_TEXT_MODEL)


def given(**settings: object) -> Chosen:
    """Those that the user set; the model's folder decides the rest."""
    return {name: value for name, value in settings.items() if value is not None}


def execution(
    device: str | None, precision: str, runtime: str, calibration: str | None = None, videos: list[str] | None = None
) -> Chosen:
    """How a model is run, as settings of `load_model`."""
    own = videos if (precision, runtime) == ("int8", "openvino") else None
    return given(device=device, precision=str(precision), runtime=str(runtime), calibration=calibration or own)


def part(start: float | None, end: float | None, fps: float | None) -> Chosen:
    """`--start`, `--end` and `--fps` as a processor's settings."""
    return given(start_seconds=start, end_seconds=end, source_fps=fps)
