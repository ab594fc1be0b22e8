"""A clip for each segment."""

import os
import re
from pathlib import Path

from ..files.jobs import one_job
from ..files.locks import locked
from ..files.outputs import check_output, output_file
from ..video.reader import opened
from ..video.video_collections import Collected
from .annotated_video import write_part
from .timed_results import Results, timed_videos

_LONGEST_NAME_PART = 30


@one_job()
def cut_segments(
    results: Results,
    folder: str | os.PathLike,
    video: Collected = "",
    *,
    source_fps: float | None = None,
    query: str = "hit",
) -> list[Path]:
    """Write each segment as an .mp4 clip with its sound, as `--cut` does. Returns the clips' paths.

    A clip's name has its number, its video's name, its label and its start. Clips are encoded again, so they begin on
    the right frame.

    Args:
        results, video, source_fps, query: as for `write_segments`.

    Example:
        >>> entries = pipeline("video-timeline", model="my_model")("clip.mp4", step_seconds=1)
        >>> [len(VideoReader(path)) for path in cut_segments(entries, "cuts", "clip.mp4")]
        [25, 25]
    """
    videos = timed_videos(list(results), video, source_fps, query)
    segments = [(one, segment) for one in videos for segment in one.segments]
    digits = max(len(str(len(segments))), 3)
    paths = [
        Path(folder).expanduser()
        / f"{number:0{digits}}_{_safe(Path(one.name).stem)}_{_safe(segment['label'])}_{segment['start']:.1f}s.mp4"
        for number, (one, segment) in enumerate(segments, 1)
    ]
    inputs = [one.pictures() for one in videos if one.segments]
    with locked(folder):
        for path in paths:
            check_output(path, inputs if path.exists() else ())
        remaining = iter(paths)
        for one in (one for one in videos if one.segments):
            with opened(one.pictures(), source_fps) as reader:
                for segment in one.segments:
                    with output_file(next(remaining)) as staged:
                        write_part(reader, one.pictures(), (segment["start"], segment["end"]), staged)
    return paths


def _safe(text: str) -> str:
    """For any file system, and never a path."""
    return re.sub(r"\W+", "-", text).strip("-")[:_LONGEST_NAME_PART]
