"""`hf-video classify`"""

from typing import Annotated

import typer

from . import options
from .printing import Report, progress_bar


def run(
    videos: options.Videos,
    model: options.Model = options.DEFAULT_CLASSIFIER,
    top_k: Annotated[int, typer.Option(min=1, help="Labels to show for each video.")] = 5,
    protocol: options.Protocol = None,
    clips: options.Clips = None,
    crops: options.Crops = None,
    start: options.Start = None,
    end: options.End = None,
    fps: options.Fps = None,
    results: options.Results = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    token_merging: options.TokenMerging = None,
    as_json: options.Json = False,
) -> None:
    """Say what happens in each video."""
    from hf_video_models import classify_videos, load_model

    loaded = load_model(
        model, task="video-classification", device=device, precision=precision, token_merging=token_merging
    )
    settings = options.given(protocol=protocol and protocol.value, num_clips=clips, num_crops=crops)
    settings |= options.part(start, end, fps)
    report = Report(as_json)
    with progress_bar("Classifying", "video") as progress:
        for done, record in enumerate(classify_videos(*loaded, videos, top_k=top_k, results=results, **settings), 1):
            report.add(record, ("label", "score"), record.get("predictions", ()))
            progress(done, None)
    report.finish()
