"""`hf-video track`"""

import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import options
from .live import followed, refuse_for_live
from .printing import Report, say, warn

if TYPE_CHECKING:
    from torch import Tensor

_ROW = "{:>6} {:>9} {:>6} {:>8} {:>8} {:>8} {:>8} {:>6} {:>7}"


class TextFormat(StrEnum):
    otb = "otb"
    got10k = "got10k"
    mot = "mot"


def _parse_box(text: str) -> list[float]:
    try:
        x, y, w, h = map(float, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise typer.BadParameter(f"expected four numbers X,Y,W,H, got {text!r}", param_hint="--box") from None
    return [x, y, w, h]


def _printed(steps: Iterable[tuple], style: str) -> Iterator[tuple]:
    """The same steps, with their results printed on the way as a `table`, a JSON `array` or JSON `lines`."""
    with Report(style == "array") as report:
        for number, (frame, results) in enumerate(steps):
            if style == "table" and not number:
                say(_ROW.format("frame", "time", "object", "x", "y", "w", "h", "score", "visible"))
            for one in results:
                report.add(one)
                if style != "array":
                    say(json.dumps(one) if style == "lines" else _row(one))
            yield frame, results


def _row(result: Mapping) -> str:
    box, visible = (f"{value:.1f}" for value in result["box"]), "yes" if result["visible"] else "no"
    time, score = f"{result['time']:.3f}", f"{result['score']:.3f}"
    return _ROW.format(result["frame"], time, result["object_id"], *box, score, visible)


def _with_named(boxes: list, frame: Tensor, names: list[str] | None, detector: str | None, device: str | None) -> list:
    from hf_video_models import find_objects

    found = find_objects(frame, names, **options.given(detector=detector, device=device)) if names else []
    for number, one in enumerate(found, len(boxes)):
        box = ",".join(f"{value:.0f}" for value in one["box"])
        warn(f"Object {number}: {one['label']} ({one['score']:.2f}) at --box {box}")
    return [*boxes, *found]


def run(
    video: options.VideoOrLive,
    box: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y,W,H", help="The object in the first frame, in pixels; repeat for more."),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--object", metavar="NAME", help="Every object of this kind in the first frame, such as person."),
    ] = None,
    detector: options.Detector = None,
    preview: Annotated[
        Path | None, typer.Option(help="A picture of the first boxes. Without --output or --json, nothing is tracked.")
    ] = None,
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
    """Follow objects through a video. A live source gets JSON lines while it runs."""
    if not (box or names):
        raise typer.BadParameter("say what to track", param_hint="--box or --object")
    boxes, changes = [_parse_box(text) for text in box or ()], options.parse_settings(settings)

    from tqdm import tqdm

    from hf_video_models import VideoReader, check_report_file, is_live, load_model, write_preview, write_tracks

    def check_outputs() -> None:
        if output:
            check_report_file(output, "tracks", [video], num_objects=len(boxes), text_format=text_format)
        if preview:
            check_report_file(preview, "preview", [video])

    def pick(frame: Tensor) -> None:
        boxes[:] = _with_named(boxes, frame, names, detector, device)
        check_outputs()  # text has a file for each object
        if preview:
            write_preview(frame, boxes, preview)
            warn(f"The first boxes are drawn in {preview}")

    def tracker() -> tuple:
        network, processor = load_model(model, task="object-tracking", **options.execution(device, precision, runtime))
        return network, processor.replace(**changes)

    def finish(steps: Iterable[tuple], rate: float, sound_from: VideoReader | None) -> None:
        write_tracks(steps, output, rate, text_format, sound_from=sound_from) if output else deque(steps, maxlen=0)

    check_outputs()
    only_previews = bool(preview) and not (output or as_json)
    if is_live(video):
        refuse_for_live(start_frame=start_frame, fps=fps)
        loaded = None if only_previews else tracker()  # first, so that the objects have not moved on meanwhile
        with followed(video, start, end) as live:
            pick(live.first_frame)
            if loaded:
                finish(_printed(loaded[1].follow(loaded[0], live, boxes), "lines"), live.fps, None)
        return
    with VideoReader(video, allow_damage=True, **options.given(fps=fps or changes.get("source_fps"))) as reader:
        part = reader.frames_between(start, end, start_frame)
        pick(reader.frames_at(part[:1])[0])
        if only_previews:
            return
        network, processor = tracker()
        steps = processor.iterate(network, reader, boxes, start_frame=start_frame, start_seconds=start, end_seconds=end)
        is_quiet = not output and sys.stdout.isatty()
        steps = tqdm(steps, "Tracking", len(part), leave=False, unit="frame", delay=0.5, disable=is_quiet)
        finish(_printed(steps, "array" if as_json else "table") if as_json or not output else steps, reader.fps, reader)
    reader.report_damage()
    if output and not as_json:
        say(f"Tracked {len(part)} frames into {output}")
