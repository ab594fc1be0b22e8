"""A tracker's results as JSON, benchmark text or an annotated video, written frame by frame."""

import json
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO

import torch
from torchvision.transforms.v2 import functional as transforms

from ..data.text_files import parse_json, read_text
from ..files.outputs import output_file
from ..models.base.base_config import require_choice
from ..models.base.results import TrackResult
from ..models.cswintt.first_boxes import Boxes, checked_boxes
from ..video.drawing import draw_tracked
from ..video.picture_frames import Picture, as_frame
from ..video.reader import Video
from ..video.sound import sound_of
from ..video.writing import WRITABLE_SUFFIXES, write_video

Step = tuple[torch.Tensor, list[TrackResult]]
Steps = Iterable[Step]


TEXT_FORMATS = ("otb", "got10k", "mot")

_TRAIL_SECONDS = 2


def check_track_file(path: str | os.PathLike) -> None:
    if Path(path).suffix.lower() not in (".json", ".txt", *WRITABLE_SUFFIXES):
        raise ValueError(f"The output's name ends in .json, .txt or {', '.join(WRITABLE_SUFFIXES)}, unlike {path}.")


def track_paths(target: Path, num_objects: int, text_format: str) -> list[Path]:
    """Text has a file for each object. GOT-10k adds each frame's seconds: `<name>_time.txt` beside `<name>_001.txt`."""
    require_choice("text_format", text_format, TEXT_FORMATS)
    if target.suffix.lower() != ".txt" or text_format == "mot":
        return [target]
    paths = [target.with_suffix(f".{number + 1}.txt") for number in range(num_objects)] if num_objects > 1 else [target]
    if text_format == "got10k":
        paths.append(target.with_name(target.stem.removesuffix("_001") + "_time.txt"))
    return paths


def write_tracks(
    steps: Steps, path: str | os.PathLike, fps: float, text_format: str = "otb", *, sound_from: Video | None = None
) -> None:
    """Write a tracker's results as they come, as JSON, benchmark text or a video with the boxes drawn in.

    Args:
        steps: from the processor's `iterate` or `follow`.
        path: a .json, .txt, .mp4 or .webm file.
        fps: the video's frame rate.
        text_format: `"otb"` or `"got10k"`, with several objects in `name.1.txt`, `name.2.txt` and so on; or `"mot"`.
        sound_from: the tracked video, whose sound a written video keeps.

    Example:
        >>> model, processor = load_model("my_tracker")
        >>> steps = processor.iterate(model, "clip.mp4", (20, 10, 16, 16), end_seconds=0.2)
        >>> write_tracks(steps, "tracked.mp4", fps=25)
        >>> len(VideoReader("tracked.mp4"))
        5
    """
    check_track_file(path)
    target = Path(path)
    require_choice("text_format", text_format, TEXT_FORMATS)
    if target.suffix.lower() == ".txt" and text_format != "mot":
        _write_text(steps, target, text_format)
        return
    with output_file(target) as staged:
        if target.suffix.lower() == ".json":
            _write_json(steps, staged)
        elif target.suffix.lower() == ".txt":
            _write_mot(steps, staged)
        else:
            _write_annotated(iter(steps), staged, fps, sound_from)


def read_tracks(path: str | os.PathLike) -> list[TrackResult]:
    """Read the JSON that `write_tracks` or `hf-video track` wrote, as for a timeline of each object.

    Args:
        path: a JSON array of results, or one result on each line.

    Example:
        >>> model, processor = load_model("my_tracker")
        >>> write_tracks(processor.iterate(model, "clip.mp4", (20, 10, 16, 16), end_seconds=0.2), "tracks.json", 25)
        >>> len(read_tracks("tracks.json"))
        5
    """
    text = read_text(Path(path).expanduser()).strip()
    if text.startswith("["):
        return parse_json(text, path)
    return [parse_json(line, path) for line in text.splitlines() if line.strip()]


def write_preview(frame: Picture, box: Boxes, path: str | os.PathLike) -> None:
    """Write a picture of a frame with its first boxes, numbered as the tracker will number them.

    Args:
        box: whatever the tracker takes.
        path: a .png or .jpg file.

    Example:
        >>> write_preview(next(iter(VideoReader("clip.mp4"))), (20, 10, 16, 16), "first.png")
    """
    check_preview_file(path)
    picture = as_frame(frame)
    objects = [(number, one, str(number), ()) for number, one in enumerate(checked_boxes(box, picture))]
    with output_file(path) as staged:
        transforms.to_pil_image(draw_tracked(picture, objects)).save(staged)


def check_preview_file(path: str | os.PathLike) -> None:
    if Path(path).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ValueError(f"The preview's name ends in .png or .jpg, unlike {path}.")


def _write_json(steps: Steps, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write("[")
        for number, result in enumerate(result for _, results in steps for result in results):
            file.write(f"{',' if number else ''}{json.dumps(result)}\n")
        file.write("]\n")


def _write_mot(steps: Steps, path: Path) -> None:
    """Frames and objects count from 1. A lost object has no line."""
    with path.open("w") as file:
        for one in (result for _, results in steps for result in results if result["visible"]):
            box = ",".join(f"{value:.2f}" for value in one["box"])
            file.write(f"{one['frame'] + 1},{one['object_id'] + 1},{box},{one['score']:.3f},-1,-1,-1\n")


def _write_annotated(steps: Iterator[Step], path: Path, fps: float, sound_from: Video | None) -> None:
    if (first := next(steps, None)) is None:
        raise ValueError("No frame was tracked, so there is no video to write.")
    start = first[1][0]["time"]
    trails: dict[int, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=round(_TRAIL_SECONDS * fps) + 1))

    def drawn(frame: torch.Tensor, results: list[TrackResult]) -> tuple[torch.Tensor, float]:
        objects = []
        for one in results:
            number, (x, y, w, h) = one["object_id"], one["box"]
            if one["visible"]:
                trails[number].append((x + w / 2, y + h / 2))
                caption = (f"{number}: " if len(results) > 1 else "") + f"{one['score']:.2f}"
                objects.append((number, one["box"], caption, trails[number]))
            else:
                trails[number].clear()
        return draw_tracked(frame, objects), results[0]["time"] - start

    with nullcontext() if sound_from is None else sound_of(sound_from, start) as sound:
        write_video(path, (drawn(*step) for step in chain([first], steps)), fps, sound)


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
