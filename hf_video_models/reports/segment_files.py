"""Timed labels as JSON, CSV, WebVTT subtitles or a picture. Users' text stays text in each."""

import html
import os
from collections.abc import Iterable
from pathlib import Path

from ..files.download import is_url, without_secrets
from ..files.outputs import output_file
from ..jobs.collections import VideoRecord
from ..models.base.results import Segment
from .plots import PLOT_SUFFIXES, check_picture_name, plot_timeline
from .tables import write_csv, write_json


def check_segment_file(path: str | os.PathLike, num_videos: int) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".json", ".csv", ".vtt", *PLOT_SUFFIXES):
        raise ValueError(f"The output's name ends in .json, .csv, .vtt or {', '.join(PLOT_SUFFIXES)}, unlike {path}.")
    if suffix not in (".json", ".csv") and num_videos > 1:
        raise ValueError(f"A {suffix} file holds one video. For several, write .json or .csv.")
    if suffix in PLOT_SUFFIXES:
        check_picture_name(path)


def write_segments(
    results: Iterable[VideoRecord] | Iterable[Segment], path: str | os.PathLike, video: str = ""
) -> None:
    """Write a timeline or detections as JSON, CSV, WebVTT subtitles or a picture. The format follows the name.

    Args:
        results: one video's segments from a pipeline, or the records of `detect_actions`.
        path: a .json or .csv file or, for one video, a .vtt, .png, .jpg, .svg or .pdf file.
        video: the name that a CSV file gives one video's segments.

    Example:
        >>> write_segments(pipeline("video-timeline", model="my_model")("clip.mp4"), "timeline.vtt")
        >>> open("timeline.vtt").readline()
        'WEBVTT\\n'
    """
    as_json: list = list(results)
    if any("video" in result for result in as_json):
        by_video = {record["video"]: record["detections"] for record in as_json if "detections" in record}
    else:
        by_video = {without_secrets(video) if is_url(video) else video: as_json}
    check_segment_file(path, len(by_video))
    suffix = Path(path).suffix.lower()
    only: list[Segment] = next(iter(by_video.values()), [])
    if suffix in PLOT_SUFFIXES:
        plot_timeline(only, path)
    elif suffix == ".json":
        write_json(as_json, path)
    elif suffix == ".vtt":
        cues = "".join(map(_cue, sorted(only, key=lambda segment: segment["start"])))
        with output_file(path) as staged:
            staged.write_text(f"WEBVTT\n{cues}", encoding="utf-8", newline="")
    else:
        rows = (
            (name, f"{one['start']:.3f}", f"{one['end']:.3f}", one["label"], f"{one['score']:.4f}")
            for name, segments in by_video.items()
            for one in segments
        )
        write_csv(("video", "start", "end", "label", "score"), rows, path)


def _cue(segment: Segment) -> str:
    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"

    label = html.escape(" ".join(segment["label"].split()), quote=False)
    return f"\n{clock(segment['start'])} --> {clock(segment['end'])}\n{label} ({segment['score']:.2f})\n"
