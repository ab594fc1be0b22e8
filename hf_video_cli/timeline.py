"""`hf-video timeline`"""

from typing import Annotated

import typer

from . import options
from .printing import print_records, progress_bar
from .timed_outputs import Cut, Output, TimedOutputs


def run(
    video: options.Video,
    model: options.Classifier = None,
    labels: options.OwnLabels = None,
    merge: Annotated[bool, typer.Option("--merge", help="Join neighbouring windows of one label.")] = False,
    coarse: Annotated[bool, typer.Option(help="With --merge, look closely only where the answer changes.")] = True,
    whole_video: Annotated[
        bool, typer.Option("--whole-video", help="Instead, label the whole video from all windows.")
    ] = False,
    threshold: options.Threshold = None,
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
    token_merging: options.TokenMerging = None,
    as_json: options.Json = False,
) -> None:
    """Say what happens when, window by window."""
    outputs = TimedOutputs(output, cut, [video], start, end, fps)
    if outputs and whole_video:
        raise typer.BadParameter("a whole video's label has no times to write", param_hint="--output")

    from transformers import pipeline

    from hf_video_models import load_model

    outputs.check([labels])
    network, processor = load_model(
        options.classifier(model, labels),
        task="video-classification",
        labels=labels,
        batch_size=batch_size,
        **options.execution(device, precision, runtime, calibration, [video]),
        token_merging=token_merging,
    )
    settings = options.given(threshold=threshold, step_seconds=step) | options.part(start, end, fps)
    timeline = pipeline("video-timeline", model=network, video_processor=processor, device=network.device)
    with progress_bar("Classifying", "clip") as progress:
        entries = timeline(video, merge=merge, coarse=coarse, whole_video=whole_video, progress=progress, **settings)
    print_records(entries, ("label", "score") if whole_video else ("start", "end", "label", "score"), as_json)
    outputs.write(entries)
