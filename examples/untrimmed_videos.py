"""Long videos with known actions, joined from a folder of labelled clips."""

import csv
from pathlib import Path

import numpy as np
import torch

from hf_video_models import VideoReader
from hf_video_models.video.writing import write_video

Segment = tuple[float, float, str]

FPS = 25


def clips_by_label(folder: Path) -> dict[str, list[torch.Tensor]]:
    return {
        label.name: [torch.stack(list(VideoReader(path))) for path in sorted(label.iterdir())]
        for label in sorted(folder.iterdir())
    }


def join_clips(
    clips: dict[str, list[torch.Tensor]], background: str, num_actions: int, random: np.random.Generator
) -> tuple[torch.Tensor, list[Segment]]:
    """Actions and background both consist of several pieces of random clips, so a cut gives nothing away."""
    actions = [label for label in clips if label != background]
    labels = [label for _ in range(num_actions) for label in (background, actions[random.integers(len(actions))])]
    pieces: list[torch.Tensor] = []
    segments = []
    for label in [*labels, background]:
        start = sum(map(len, pieces))
        for _ in range(random.integers(2, 5)):
            clip = clips[label][random.integers(len(clips[label]))]
            length = min(int(random.integers(30, 60)), len(clip))
            first = random.integers(len(clip) - length + 1)
            pieces.append(clip[first : first + length])
        if label != background:
            segments.append((start / FPS, sum(map(len, pieces)) / FPS, label))
    return torch.cat(pieces), segments


def write_untrimmed(
    clip_folder: Path, output: Path, counts: dict[str, int], background: str, num_actions: int = 5
) -> Path:
    """`counts` videos for each split of `clip_folder`, and the spreadsheet of their actions, which is returned."""
    output.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    with (output / "actions.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(("video", "start", "end", "label", "split"))
        for split, count in counts.items():
            clips = clips_by_label(clip_folder / split)
            for number in range(count):
                frames, segments = join_clips(clips, background, num_actions, random)
                write_video(output / f"{split}{number}.mp4", frames, FPS)
                table.writerows((f"{split}{number}.mp4", *segment, split) for segment in segments)
    return output / "actions.csv"
