"""`hf-video search`"""

from typing import Annotated

import typer

from . import options
from .printing import print_records, progress_bar
from .timed_outputs import Cut, Output, TimedOutputs


def run(
    query: Annotated[str, typer.Argument(metavar="QUERY", help='What to look for, such as "a dog catches a ball".')],
    videos: options.Videos,
    model: options.Model = options.DEFAULT_TEXT_MODEL,
    top_k: Annotated[int, typer.Option(min=1, help="Moments to show.")] = 5,
    step: options.Step = None,
    start: options.Start = None,
    end: options.End = None,
    fps: options.Fps = None,
    output: Output = None,
    cut: Cut = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    runtime: options.Runtime = options.RuntimeName.auto,
    calibration: options.Calibration = None,
    batch_size: options.BatchSize = None,
    as_json: options.Json = False,
) -> None:
    """Find the moments that fit a description. A second query on the same videos decodes nothing."""
    from hf_video_models import load_model, search_videos

    outputs = TimedOutputs(output, cut, videos, start, end, fps)
    outputs.check()
    loaded = load_model(
        model, batch_size=batch_size, **options.execution(device, precision, runtime, calibration, videos)
    )
    settings = options.given(step_seconds=step) | options.part(start, end, fps)
    with progress_bar("Indexing", "clip") as progress:
        hits = search_videos(loaded, query, videos, top_k, progress=progress, **settings)
    print_records(hits, ("video", "start", "end", "score"), as_json)
    outputs.write(hits, query)
