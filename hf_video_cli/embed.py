"""`hf-video embed`"""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import Report, is_first_process, progress_bar, say, shown


def run(
    videos: options.Videos,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the feature files.")],
    model: options.Model = options.DEFAULT_CLASSIFIER,
    step: options.Step = None,
    start: options.Start = None,
    end: options.End = None,
    fps: options.Fps = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw a t-SNE of the videos here, labelled by their folders.")
    ] = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    runtime: options.Runtime = options.RuntimeName.auto,
    calibration: options.Calibration = None,
    batch_size: options.BatchSize = None,
    token_merging: options.TokenMerging = None,
    as_json: options.Json = False,
) -> None:
    """Write each video's features over sliding windows. A second run does only what is left."""
    from hf_video_models import check_report_file, embed_videos, load_model, plot_features

    if plot:
        check_report_file(plot, "plot", videos)
    loaded = load_model(
        model,
        batch_size=batch_size,
        **options.execution(device, precision, runtime, calibration, videos),
        token_merging=token_merging,
    )
    settings = options.given(step_seconds=step) | options.part(start, end, fps)
    records = []
    with Report(as_json) as report:
        with progress_bar("Embedding", "clip") as progress:
            for record in embed_videos(*loaded, videos, output, progress=progress, **settings):
                report.add(record)
                records.append(record)
                if "error" not in record and not as_json:
                    say(shown(f"{record['features']}: {record['clips']} clips"))
        if plot and is_first_process():
            plot_features(records, plot)
