"""`hf-video track`"""

import sys
from collections import deque
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from . import options
from .printing import say

_ROW = "{:>6} {:>9} {:>6} {:>8} {:>8} {:>8} {:>8} {:>6}"


class TextFormat(StrEnum):
    otb = "otb"
    got10k = "got10k"


def _parse_box(text: str) -> list[float]:
    try:
        x, y, w, h = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise typer.BadParameter(f"expected four numbers X,Y,W,H, got {text!r}", param_hint="--box") from None
    return [x, y, w, h]


def _print_rows(results: Iterable[dict[str, Any]]) -> None:
    say(_ROW.format("frame", "time", "object", "x", "y", "w", "h", "score"))
    for one in results:
        box = (f"{value:.1f}" for value in one["box"])
        say(_ROW.format(one["frame"], f"{one['time']:.3f}", one["object_id"], *box, f"{one['score']:.3f}"))


def run(
    video: options.Video,
    box: Annotated[
        list[str], typer.Option(metavar="X,Y,W,H", help="The object in the first frame, in pixels; repeat for more.")
    ],
    model: options.Model = options.DEFAULT_TRACKER,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="An annotated video (.mp4), .json or .txt.")
    ] = None,
    text_format: Annotated[TextFormat, typer.Option("--format", help="Of a .txt output.")] = TextFormat.otb,
    start_frame: Annotated[int | None, typer.Option(min=0, help="The frame that the box belongs to, from 0.")] = None,
    start: options.Start = None,
    end: options.End = None,
    fps: options.Fps = None,
    settings: options.Settings = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    as_json: options.Json = False,
) -> None:
    """Follow objects through a video."""
    boxes, changes = [_parse_box(text) for text in box], options.parse_settings(settings)

    from tqdm import tqdm

    from hf_video_models.checkpoints.loading import load_model
    from hf_video_models.files.outputs import check_output
    from hf_video_models.hub import track_files
    from hf_video_models.models.auto import TRACKERS
    from hf_video_models.models.cswintt.target_crops import checked_box
    from hf_video_models.video.reader import opened

    if output:
        track_files.check_track_file(output)
        for path in track_files.track_paths(output, len(boxes), text_format):
            check_output(path, [video])
    with opened(video, fps or changes.get("source_fps")) as reader:
        boxes = [list(checked_box(one, reader.width, reader.height)) for one in boxes]
        total = len(reader.frames_between(start, end, start_frame))
        network, processor = load_model(model, model_types=TRACKERS, device=device, precision=precision)
        steps = processor.replace(**changes).iterate(
            network, reader, boxes, start_frame=start_frame, start_seconds=start, end_seconds=end
        )
        steps = tqdm(steps, "Tracking", total, leave=False, unit="frame", disable=not output and sys.stdout.isatty())
        if as_json:
            steps = track_files.echoed_as_json(steps, sys.stdout)
        if output:
            track_files.write_tracks(steps, output, reader.fps, text_format)
        elif as_json:
            deque(steps, maxlen=0)
        else:
            _print_rows(result for _, results in steps for result in results)
    if output and not as_json:
        say(f"Tracked {total} frames into {output}")
