"""Each command on an input and on ten times as much, with small models, so that the rest of the work shows."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.footage import write_footage
from benchmarks.measuring import print_table, run_command
from tests.support.tiny import save_tiny


def _rows(root: Path) -> Iterator[list[Any]]:
    classifier, tracker, detector = (save_tiny(name, root / name) for name in ("video_swin", "cswintt", "self_detr"))
    clip = write_footage(root / "clip.mp4", 72, 2)

    def video(seconds: int) -> Path:
        path = root / f"{seconds}.mp4"
        return path if path.exists() else write_footage(path, 144, seconds)

    def collection(count: int) -> Path:
        folder = root / f"{count} clips"
        for number in range(0 if folder.exists() else count):
            (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
            (folder / str(number % 2) / f"{number}.mp4").symlink_to(clip)
        return folder

    def listed(count: int) -> Path:
        folder = collection(count)
        (root / "train.txt").write_text(
            "".join(f"{os.path.relpath(path, root)} {path.parent.name}\n" for path in folder.glob("*/*"))
        )
        return root / "train.txt"

    one_step = ("--set", "max_steps=1", "--set", "eval_strategy=no")
    jobs: list[tuple[str, int, str, Callable[[int], tuple[object, ...]]]] = [
        ("classify", 200, "videos", lambda size: (collection(size), "--model", classifier, "--json")),
        ("evaluate", 200, "videos", lambda size: (classifier, collection(size), "--protocol", "single")),
        ("timeline", 60, "s", lambda size: (video(size), "--model", classifier, "--step", 0.2, "--merge")),
        ("embed", 60, "s", lambda size: (video(size), "--model", classifier, "--output", root / "features")),
        ("detect", 60, "s", lambda size: (video(size), "--model", detector, "--threshold", 0.01, "--json")),
        (
            "track",
            34,
            "s",
            lambda size: (video(size), "--model", tracker, "--box", "99,60,20,20", "--output", root / "tracked.mp4"),
        ),
        ("explain", 60, "s", lambda size: (video(size), "--model", classifier, "--output", root / "explained.png")),
        (
            "train",
            25_000,
            "listed videos, to the first step",
            lambda size: (classifier, listed(size), root / f"trained {size}", *one_step),
        ),
    ]
    for command, size, unit, arguments in jobs:
        (short, light), (long, heavy) = (run_command(command, *arguments(amount)) for amount in (size, 10 * size))
        yield [
            f"`{command}`",
            f"{size:,} and {10 * size:,} {unit}",
            f"{short:.1f}, {long:.1f}",
            f"{light:.0f}, {heavy:.0f}",
        ]


def scaling(large: bool, all_peers: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Ten times the input", ("command", "input", "seconds", "peak MiB"), _rows(Path(scratch)))
