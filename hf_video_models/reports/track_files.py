"""A tracker's results as JSON, benchmark text or an annotated video, written frame by frame."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import torch

from ..files.outputs import output_file
from ..models.base.results import TrackResult
from ..video.drawing import draw_boxes
from ..video.writing import WRITABLE_SUFFIXES, write_video

Steps = Iterable[tuple[torch.Tensor, list[TrackResult]]]


def check_track_file(path: str | os.PathLike) -> None:
    if Path(path).suffix.lower() not in (".json", ".txt", *WRITABLE_SUFFIXES):
        raise ValueError(f"The output's name ends in .json, .txt or {', '.join(WRITABLE_SUFFIXES)}, unlike {path}.")


def track_paths(target: Path, num_objects: int, text_format: str) -> list[Path]:
    """Text has a file for each object. GOT-10k adds each frame's seconds: `<name>_time.txt` beside `<name>_001.txt`."""
    if target.suffix.lower() != ".txt":
        return [target]
    paths = [target.with_suffix(f".{number + 1}.txt") for number in range(num_objects)] if num_objects > 1 else [target]
    if text_format == "got10k":
        paths.append(target.with_name(target.stem.removesuffix("_001") + "_time.txt"))
    return paths


def write_tracks(steps: Steps, path: str | os.PathLike, fps: float, text_format: str = "otb") -> None:
    """Write a tracker's results as they come, as JSON, benchmark text or a video with the boxes drawn in.

    Args:
        steps: from the processor's `iterate`.
        path: a .json, .txt, .mp4 or .webm file. Text for several objects goes to `name.1.txt`, `name.2.txt` and so on.
        fps: the video's frame rate.
        text_format: `"otb"` or `"got10k"`.

    Example:
        >>> model, processor = load_model("my_tracker")
        >>> steps = processor.iterate(model, "clip.mp4", (20, 10, 16, 16), end_seconds=0.2)
        >>> write_tracks(steps, "tracked.mp4", fps=25)
        >>> len(VideoReader("tracked.mp4"))
        5
    """
    check_track_file(path)
    target = Path(path)
    if target.suffix.lower() == ".txt":
        _write_text(steps, target, text_format)
        return
    with output_file(target) as staged:
        if target.suffix.lower() == ".json":
            _write_json(steps, staged)
        else:
            write_video(staged, _annotated(steps), fps)


def _write_json(steps: Steps, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        for number, result in enumerate(result for _, results in steps for result in results):
            file.write(f"{',' if number else ''}{json.dumps(result)}\n")
        file.write("]\n")


def _annotated(steps: Steps) -> Iterator[tuple[torch.Tensor, float]]:
    start = None
    for frame, results in steps:
        start = results[0]["time"] if start is None else start
        yield draw_boxes(frame, [result["box"] for result in results]), results[0]["time"] - start


def _write_text(steps: Steps, target: Path, text_format: str) -> None:
    with ExitStack() as stack:
        files: list[IO[str]] = []
        digits, began = (3 if text_format == "got10k" else 0), time.perf_counter()
        for _, results in steps:
            if not files:
                staged = [
                    stack.enter_context(output_file(path)) for path in track_paths(target, len(results), text_format)
                ]
                files = [stack.enter_context(path.open("w")) for path in staged]
            lines = [",".join(f"{value:.{digits}f}" for value in result["box"]) for result in results]
            for file, line in zip(files, [*lines, f"{time.perf_counter() - began:.6f}"], strict=False):
                file.write(line + "\n")
            began = time.perf_counter()
