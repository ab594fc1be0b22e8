"""Timed labels as a file, in the format that its name asks for. Users' text stays text in each."""

import html
import os
from pathlib import Path

from ..files.jobs import one_job
from ..files.outputs import check_output, output_file
from ..models.base.results import Segment
from ..video.video_collections import Collected
from ..video.writing import WRITABLE_SUFFIXES
from .annotated_video import write_annotated
from .plots import PLOT_SUFFIXES, check_picture_name, plot_timeline
from .segment_page import write_segment_page
from .tables import write_csv, write_json
from .timed_results import Results, timed_videos

_OF_SEVERAL_VIDEOS = (".json", ".csv", ".html")


def check_segment_file(path: str | os.PathLike, num_videos: int) -> None:
    suffix, known = Path(path).suffix.lower(), (*_OF_SEVERAL_VIDEOS, ".vtt", *PLOT_SUFFIXES, *WRITABLE_SUFFIXES)
    if suffix not in known:
        raise ValueError(f"The output's name ends in one of {', '.join(known)}, unlike {path}.")
    if suffix not in _OF_SEVERAL_VIDEOS and num_videos > 1:
        raise ValueError(f"A {suffix} file holds one video. For several, write .json, .csv or .html.")
    if suffix in PLOT_SUFFIXES:
        check_picture_name(path)


@one_job()
def write_segments(
    results: Results,
    path: str | os.PathLike,
    video: Collected = "",
    *,
    start_seconds: float | None = None,
    end_seconds: float | None = None,
    source_fps: float | None = None,
    query: str = "hit",
) -> None:
    """Write a timeline, detections or hits as a table, a page, subtitles, a picture or a video with its labels.

    The format follows the name.

    Args:
        results: one video's segments from a pipeline, the records of `detect_actions`, or the hits of `search_videos`.
        path: a .json, .csv or .html file or, for one video, a .vtt, .png, .jpg, .svg, .pdf, .mp4 or .webm file.
        video: the video, or the videos, that the results are of.
        start_seconds, end_seconds: the part that a video with labels shows.
        source_fps: the frame rate of a folder of frames.
        query: the label of a search's hits.

    Example:
        >>> write_segments(pipeline("video-timeline", model="my_model")("clip.mp4"), "timeline.vtt")
        >>> open("timeline.vtt").readline()
        'WEBVTT\\n'
    """
    as_json = list(results)
    videos, suffix = timed_videos(as_json, video, source_fps, query), Path(path).suffix.lower()
    check_segment_file(path, len(videos))
    check_output(path, [one.source for one in videos])
    if suffix == ".json":
        write_json(as_json, path)
    elif suffix == ".html":
        write_segment_page(videos, path)
    elif suffix == ".csv":
        rows = (
            (own.name, f"{one['start']:.3f}", f"{one['end']:.3f}", one["label"], f"{one['score']:.4f}")
            for own in videos
            for one in own.segments
        )
        write_csv(("video", "start", "end", "label", "score"), rows, path)
    elif not videos:
        raise ValueError(f"No video has a result, so {path} was not written.")
    elif suffix in PLOT_SUFFIXES:
        plot_timeline(videos[0].segments, path, videos[0].duration)
    else:
        with output_file(path) as staged:
            if suffix == ".vtt":
                cues = "".join(map(_cue, sorted(videos[0].segments, key=lambda segment: segment["start"])))
                staged.write_text(f"WEBVTT\n{cues}", encoding="utf-8", newline="")
            else:
                write_annotated(videos[0], staged, start_seconds, end_seconds)


def _cue(segment: Segment) -> str:
    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"

    label = html.escape(" ".join(segment["label"].split()), quote=False)
    return f"\n{clock(segment['start'])} --> {clock(segment['end'])}\n{label} ({segment['score']:.2f})\n"
