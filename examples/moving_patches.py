"""Generated clips whose label only motion reveals: a patch drifts left, right, up or down."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from hf_video_models.video.writing import write_video

DIRECTIONS = {"down": (1, 0), "left": (0, -1), "right": (0, 1), "up": (-1, 0)}


def moving_patch(
    direction: str, random: np.random.Generator, size: int = 64, num_frames: int = 12, *, wraps: bool = True
) -> torch.Tensor:
    """uint8 (frames, 3, size, size). If it wraps, the start is uniform, so no single frame tells the direction."""

    def texture(side: int, low: int, high: int) -> torch.Tensor:
        coarse = torch.tensor(random.uniform(low, high, (1, 3, 4, 4)), dtype=torch.float32)
        return functional.interpolate(coarse, (side, side), mode="bilinear")[0]

    background, side = texture(size, 0, 90), int(size * random.uniform(0.25, 0.4))
    patch = functional.pad(texture(side, 150, 255), (0, size - side, 0, size - side))
    start, velocity = (
        random.integers(size, size=2),
        np.multiply(DIRECTIONS[direction], size * random.uniform(0.04, 0.07)),
    )
    if not wraps:
        path = velocity * (num_frames - 1)
        start = random.random(2) * (size - side - np.abs(path)) - path.clip(max=0)
    positions = [(start + velocity * frame).round().astype(int).tolist() for frame in range(num_frames)]
    return torch.stack([torch.maximum(background, patch.roll(position, (1, 2))) for position in positions]).to(
        torch.uint8
    )


def write_split(folder: Path, clips_per_label: int, seed: int, size: int = 64) -> list[Path]:
    random, paths = np.random.default_rng(seed), []
    for direction in DIRECTIONS:
        (folder / direction).mkdir(parents=True, exist_ok=True)
        for number in range(clips_per_label):
            paths.append(folder / direction / f"{number:03}.mp4")
            write_video(paths[-1], moving_patch(direction, random, size), fps=12)
    return paths
