"""`hf-video timeline`"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .live import followed, refuse_for_live
from .printing import print_records, progress_bar, say
from .timed_outputs import Cut, Output, TimedOutputs


def run(
    video: options.VideoOrLive,
    model: options.Classifier = None,
    labels: options.OwnLabels = None,
    tracks: Annotated[
        Path | None, typer.Option(help="The JSON of hf-video track. Each object then gets a timeline of its own.")
    ] = None,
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
    """Say what happens when, window by window. A live source gets JSON lines while it runs."""
    outputs = TimedOutputs(output, cut, [video], start, end, fps)
    if outputs and whole_video:
        raise typer.BadParameter("a whole video's label has no times to write", param_hint="--output")

    from transformers import pipeline

    from hf_video_models import is_live, load_model, read_tracks

    outputs.check([labels, tracks])
    if is_endless := is_live(video):
        refuse_for_live(tracks=tracks, whole_video=whole_video, fps=fps, cut=cut, batch_size=batch_size)
        if output and output.suffix.lower() not in (".json", ".csv", ".vtt"):
            raise typer.BadParameter("a live source is written as .json, .csv or .vtt", param_hint="--output")
    tracked = read_tracks(tracks) if tracks else None
    network, processor = load_model(
        options.classifier(model, labels),
        task="video-classification",
        labels=labels,
        batch_size=batch_size,
        **options.execution(device, precision, runtime, calibration, [video]),
        token_merging=token_merging,
    )
    settings = options.given(threshold=threshold, step_seconds=step, merge=merge)
    timeline = pipeline("video-timeline", model=network, video_processor=processor, device=network.device)
    if is_endless:
        with followed(video, start, end) as live:
            kept = []
            for entry in timeline(live, **settings):
                say(json.dumps(entry))
                kept += [entry] if outputs else []
            replace(outputs, videos=[]).write(kept)
        return
    settings |= options.part(start, end, fps)
    with progress_bar("Classifying", "clip") as progress:
        entries = timeline(video, tracks=tracked, coarse=coarse, whole_video=whole_video, progress=progress, **settings)
    columns = ("label", "score") if whole_video else ("start", "end", "label", "score")
    print_records(entries, ("object_id", *columns) if tracks else columns, as_json)
    outputs.write(entries)
