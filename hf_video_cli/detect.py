"""`hf-video detect`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import Report, is_first_process, progress_bar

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
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also write .json, .csv, .vtt or .png.")] = None,
    settings: options.Settings = None,
    results: options.Results = None,
    device: options.Device = None,
    precision: options.Precision = options.PrecisionName.float32,
    as_json: options.Json = False,
) -> None:
    """Find when each action starts and ends, in videos or feature files."""
    changes = options.given(
        threshold=threshold, nms=nms and nms.value, start_seconds=start, end_seconds=end, source_fps=fps
    ) | options.parse_settings(settings)

    from hf_video_models.checkpoints.loading import load_model
    from hf_video_models.files.outputs import check_output
    from hf_video_models.hub.segment_files import check_segment_file, write_segments
    from hf_video_models.models.auto import DETECTORS
    from hf_video_models.models.base.base_config import refuse_idle
    from hf_video_models.models.base.clip_settings import WHOLE_VIDEO_SETTINGS
    from hf_video_models.pipelines.collection_jobs import detect_all, read_video_labels
    from hf_video_models.video.video_collections import find_videos

    refuse_idle(changes, WHOLE_VIDEO_SETTINGS, "sliding windows")
    if output:
        check_segment_file(output, sum(1 for _ in find_videos(videos)))
        check_output(output, [*videos, video_labels, results])
    labels = read_video_labels(video_labels) if video_labels else None
    network, processor = load_model(model, model_types=DETECTORS, device=device, precision=precision, **changes)
    report, records = Report(as_json), []
    with progress_bar("Detecting", "clip") as progress:
        for record in detect_all(network, processor, videos, labels, results, progress):
            report.add(record, _COLUMNS, ([found[name] for name in _COLUMNS] for found in record.get("detections", ())))
            records += [record] if output else []
    by_video = {record["video"]: record["detections"] for record in records if "detections" in record}
    if output and by_video and is_first_process():
        write_segments(by_video, output, records)
    report.finish()
