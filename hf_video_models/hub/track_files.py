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

from ..files.outputs import staged_file
from ..video.drawing import draw_boxes
from ..video.writing import WRITABLE_SUFFIXES, write_video

Steps = Iterable[tuple[torch.Tensor, list[dict[str, Any]]]]


def check_track_file(path: str | os.PathLike) -> None:
    if Path(path).suffix.lower() not in (".json", ".txt", *WRITABLE_SUFFIXES):
        raise ValueError(f"The output's name ends in .json, .txt or {', '.join(WRITABLE_SUFFIXES)}, unlike {path}.")


def write_tracks(steps: Steps, path: str | os.PathLike, fps: float, text_format: str = "otb") -> None:
    """The format follows the name. Text for several objects goes to `name.1.txt`, `name.2.txt` and so on."""
    check_track_file(path)
    target = Path(path)
    if target.suffix.lower() == ".txt":
        _write_text(steps, target, text_format)
        return
    with staged_file(target) as staged:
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
    """GOT-10k also wants each frame's seconds, in `<name>_time.txt` beside `<name>_001.txt`."""
    with ExitStack() as stack:
        files: dict[Path, IO[str]] = {}

        def write(path: Path, line: str) -> None:
            if path not in files:
                files[path] = stack.enter_context(stack.enter_context(staged_file(path)).open("w"))
            files[path].write(line + "\n")

        digits, began = (3 if text_format == "got10k" else 0), time.perf_counter()
        for _, results in steps:
            for number, result in enumerate(results, 1):
                path = target if len(results) == 1 else target.with_suffix(f".{number}.txt")
                write(path, ",".join(f"{value:.{digits}f}" for value in result["box"]))
            if text_format == "got10k":
                write(
                    target.with_name(target.stem.removesuffix("_001") + "_time.txt"),
                    f"{time.perf_counter() - began:.6f}",
                )
            began = time.perf_counter()
