"""`hf-video track`"""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import Report, say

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


def _printed(steps: Iterable[tuple], as_json: bool) -> Iterator[tuple]:
    """The same steps, with their results printed on the way."""
    with Report(as_json) as report:
        for number, (frame, results) in enumerate(steps):
            if not (number or as_json):
                say(_ROW.format("frame", "time", "object", "x", "y", "w", "h", "score"))
            for one in results:
                report.add(one)
                if not as_json:
                    box = (f"{value:.1f}" for value in one["box"])
                    say(_ROW.format(one["frame"], f"{one['time']:.3f}", one["object_id"], *box, f"{one['score']:.3f}"))
            yield frame, results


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
    runtime: options.Runtime = options.RuntimeName.auto,
    as_json: options.Json = False,
) -> None:
    """Follow objects through a video."""
    boxes, changes = [_parse_box(text) for text in box], options.parse_settings(settings)

    from tqdm import tqdm

    from hf_video_models import VideoReader, check_report_file, load_model, write_tracks

    if output:
        check_report_file(output, "tracks", [video], num_objects=len(boxes), text_format=text_format)
    with VideoReader(video, allow_damage=True, **options.given(fps=fps or changes.get("source_fps"))) as reader:
        total = len(reader.frames_between(start, end, start_frame))
        network, processor = load_model(model, task="object-tracking", **options.execution(device, precision, runtime))
        steps = processor.replace(**changes).iterate(
            network, reader, boxes, start_frame=start_frame, start_seconds=start, end_seconds=end
        )
        steps = tqdm(
            steps, "Tracking", total, leave=False, unit="frame", delay=0.5, disable=not output and sys.stdout.isatty()
        )
        steps = _printed(steps, as_json) if as_json or not output else steps
        write_tracks(steps, output, reader.fps, text_format) if output else deque(steps, maxlen=0)
    reader.report_damage()
    if output and not as_json:
        say(f"Tracked {total} frames into {output}")
