"""`hf-video classify`"""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import Report, is_first_process, progress_bar


def run(
    videos: options.Videos,
    model: options.Classifier = None,
    labels: options.OwnLabels = None,
    top_k: Annotated[int, typer.Option(min=1, help="Labels to show for each video.")] = 5,
    protocol: options.Protocol = None,
    clips: options.Clips = None,
    crops: options.Crops = None,
    start: options.Start = None,
    end: options.End = None,
    fps: options.Fps = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write .csv or .json.")] = None,
    results: options.Results = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    runtime: options.Runtime = options.RuntimeName.auto,
    calibration: options.Calibration = None,
    batch_size: options.BatchSize = None,
    token_merging: options.TokenMerging = None,
    as_json: options.Json = False,
) -> None:
    """Say what happens in each video."""
    from hf_video_models import check_report_file, classify_videos, load_model, write_predictions

    if output:
        check_report_file(output, "predictions", videos, [results, labels])
    loaded = load_model(
        options.classifier(model, labels),
        task="video-classification",
        labels=labels,
        batch_size=batch_size,
        **options.execution(device, precision, runtime, calibration, videos),
        token_merging=token_merging,
    )
    settings = options.given(protocol=protocol and protocol.value, num_clips=clips, num_crops=crops)
    settings |= options.part(start, end, fps)
    records = []
    with Report(as_json) as report:
        with progress_bar("Classifying", "video") as progress:
            for done, record in enumerate(
                classify_videos(*loaded, videos, top_k=top_k, results=results, **settings), 1
            ):
                report.add(record, ("label", "score"), record.get("predictions", ()))
                progress(done, None)
                if output:
                    records.append(record)
        if output and is_first_process():
            write_predictions(records, output)
