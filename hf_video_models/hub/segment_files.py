"""Timed labels as JSON, CSV, WebVTT subtitles or a picture. Users' text stays text in each."""

import csv
import html
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..files.outputs import output_file
from .plots import PLOT_SUFFIXES, check_picture_name, plot_timeline

Segments = Sequence[dict[str, Any]]


def check_segment_file(path: str | os.PathLike, num_videos: int) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".json", ".csv", ".vtt", *PLOT_SUFFIXES):
        raise ValueError(f"The output's name ends in .json, .csv, .vtt or {', '.join(PLOT_SUFFIXES)}, unlike {path}.")
    if suffix not in (".json", ".csv") and num_videos > 1:
        raise ValueError(f"A {suffix} file holds one video. For several, write .json or .csv.")
    if suffix in PLOT_SUFFIXES:
        check_picture_name(path)


def write_segments(by_video: dict[str, Segments], path: str | os.PathLike, as_json: Any) -> None:
    """The format follows the name. `as_json` is what a `.json` file gets."""
    check_segment_file(path, len(by_video))
    suffix, only = Path(path).suffix.lower(), next(iter(by_video.values()), [])
    if suffix in PLOT_SUFFIXES:
        plot_timeline(only, path)
        return
    with output_file(path) as staged, staged.open("w", encoding="utf-8", newline="") as file:
        if suffix == ".json":
            json.dump(as_json, file, indent=1)
        elif suffix == ".vtt":
            file.write("WEBVTT\n" + "".join(map(_cue, sorted(only, key=lambda segment: segment["start"]))))
        else:
            table = csv.writer(file)
            table.writerow(("video", "start", "end", "label", "score"))
            for video, segments in by_video.items():
                table.writerows(
                    (
                        _cell(video),
                        f"{one['start']:.3f}",
                        f"{one['end']:.3f}",
                        _cell(one["label"]),
                        f"{one['score']:.4f}",
                    )
                    for one in segments
                )


def _cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text


def _cue(segment: dict[str, Any]) -> str:
    def clock(seconds: float) -> str:
        minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
        return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"

    label = html.escape(" ".join(segment["label"].split()), quote=False)
    return f"\n{clock(segment['start'])} --> {clock(segment['end'])}\n{label} ({segment['score']:.2f})\n"
