"""`hf-video detect`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import Report, progress_bar
from .timed_outputs import Cut, Output, TimedOutputs

_COLUMNS = ("start", "end", "label", "score")


class Suppression(StrEnum):
    hard = "hard"
    soft = "soft"


def run(
    videos: options.Videos,
    model: options.Model,
    threshold: options.Threshold = None,
    nms: Annotated[
        Suppression | None, typer.Option(help="Remove overlapping detections, or lower their scores.")
    ] = None,
    video_labels: Annotated[
        Path | None, typer.Option(help="JSON with each video's label scores, which the segments then take.")
    ] = None,
    start: options.Start = None,
    end: options.End = None,
    fps: options.Fps = None,
    output: Output = None,
    cut: Cut = None,
    settings: options.Settings = None,
    results: options.Results = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    runtime: options.Runtime = options.RuntimeName.auto,
    calibration: options.Calibration = None,
    batch_size: options.BatchSize = None,
    as_json: options.Json = False,
) -> None:
    """Find when each action starts and ends, in videos or feature files."""
    changes = options.given(threshold=threshold, nms=nms and nms.value) | options.part(start, end, fps)
    changes |= options.parse_settings(settings)

    from hf_video_models import detect_actions, load_model

    outputs = TimedOutputs(output, cut, videos, start, end, fps)
    outputs.check([video_labels, results])
    network, processor = load_model(
        model,
        task="temporal-action-detection",
        batch_size=batch_size,
        **options.execution(device, precision, runtime, calibration, videos),
        **changes,
    )
    # The job refuses those of the processor's settings that it has no use for.
    own = {name: value for name, value in changes.items() if name in processor.setting_names()}
    records = []
    with Report(as_json) as report:
        with progress_bar("Detecting", "clip") as progress:
            for record in detect_actions(
                network, processor, videos, video_labels=video_labels, results=results, progress=progress, **own
            ):
                report.add(record, _COLUMNS, record.get("detections", ()))
                if outputs:
                    records.append(record)
        if any("detections" in record for record in records):
            outputs.write(records)
