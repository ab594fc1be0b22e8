"""A tracker's results as JSON, benchmark text or an annotated video, written frame by frame."""

import json
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import torch

from ..files.outputs import output_file
from ..video.drawing import draw_boxes
from ..video.writing import WRITABLE_SUFFIXES, write_video

Steps = Iterable[tuple[torch.Tensor, list[dict[str, Any]]]]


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
    """The format follows the name. Text for several objects goes to `name.1.txt`, `name.2.txt` and so on."""
    check_track_file(path)
    target = Path(path)
    if target.suffix.lower() == ".txt":
        _write_text(steps, target, text_format)
        return
    with output_file(target) as staged:
        if target.suffix.lower() == ".json":
            with staged.open("w", encoding="utf-8") as file:
                deque(echoed_as_json(steps, file), maxlen=0)
        else:
            write_video(staged, _annotated(steps), fps)


def echoed_as_json(steps: Steps, file: IO[str]) -> Steps:
    """The same steps, with their results written as one JSON list on the way."""
    separator = "["
    for frame, results in steps:
        for result in results:
            file.write(f"{separator}{json.dumps(result)}\n")
            separator = ","
        yield frame, results
    file.write("]\n")


def _annotated(steps: Steps) -> Iterator[tuple[torch.Tensor, float]]:
    start = None
    for frame, results in steps:
        start = results[0]["time"] if start is None else start
        yield draw_boxes(frame, results), results[0]["time"] - start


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
