"""Checking where a report will go, before the long work that makes it."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..files.outputs import check_output
from ..models.base.base_config import require_choice
from ..video.video_collections import find_videos
from .evaluation_page import check_page_name
from .explanation import check_explanation_file
from .plots import check_picture_name
from .prediction_files import check_prediction_file
from .segment_files import check_segment_file
from .track_files import check_preview_file, check_track_file, track_paths


def check_report_file(
    path: str | os.PathLike,
    kind: str,
    videos: Iterable[str] = (),
    other_inputs: Iterable[str | os.PathLike | None] = (),
    *,
    num_objects: int = 1,
    text_format: str = "otb",
) -> None:
    """Raise now the error that writing a report would raise later: for its format, or for a file that must stay.

    Args:
        kind: `"segments"`, `"predictions"`, `"tracks"`, `"preview"`, `"evaluation"`, `"cuts"`, `"plot"` or
            `"explanation"`.
        videos, other_inputs: what the job reads, which the report must not replace.
        num_objects, text_format: for tracks, which may go to several files.

    Example:
        >>> check_report_file("clip.mp4", "tracks", ["clip.mp4"])
        Traceback (most recent call last):
        FileExistsError: Writing clip.mp4 would replace clip.mp4, which is an input. Choose another name.
    """
    videos = list(videos)
    checks = {
        "segments": lambda path: check_segment_file(path, len(list(find_videos(videos)))),
        "predictions": check_prediction_file,
        "tracks": check_track_file,
        "preview": check_preview_file,
        "evaluation": check_page_name,
        "cuts": _check_cuts_folder,
        "plot": check_picture_name,
        "explanation": check_explanation_file,
    }
    require_choice("kind", kind, checks)
    checks[kind](path)
    if kind == "cuts":
        return
    inputs = [*videos, *other_inputs]
    for target in track_paths(Path(path), num_objects, text_format) if kind == "tracks" else [Path(path)]:
        check_output(target, inputs)


def _check_cuts_folder(path: str | os.PathLike) -> None:
    if Path(path).expanduser().is_file():
        raise NotADirectoryError(f"{path} is a file; clips need a folder.")
