"""Generated tracking sequences: figures that move over a photograph, among others."""

import io
import math
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from examples.sprites import Sprite, paste, random_patch

_SAMPLE_PICTURES = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "ihc", "rocket")
_SCENE = 176
_ABSENT = [0.0] * 4


def sample_pictures(folder: Path | None = None) -> list[Image.Image]:
    """A folder's JPEG files, or else the photographs that ship with scikit-image and scikit-learn."""
    if folder is None:
        import skimage.data
        import sklearn.datasets

        names = (*_SAMPLE_PICTURES, "motorcycle_left")
        paths = [path for path in Path(skimage.data.data_dir).iterdir() if path.stem in names]
        paths += Path(sklearn.datasets.__file__).with_name("images").glob("*.jpg")
    else:
        paths = list(folder.glob("*.jpg"))
    return [Image.open(path).convert("RGB") for path in sorted(paths, key=lambda path: path.name)]


class SpriteScenes(torch.utils.data.IterableDataset):
    """Endless rows as `load_video_dataset` gives them for tracking.

    A row's frames show the target long ago, a moment ago and now, and then the same place without it.
    """

    def __init__(self, pictures: list[Image.Image], seed: int = 0) -> None:
        self._pictures, self._seed = pictures, seed

    def __iter__(self) -> Iterator[dict[str, object]]:
        worker = torch.utils.data.get_worker_info()
        for number in count(worker.id, worker.num_workers) if worker else count():
            random = np.random.default_rng([self._seed, number])
            # Some targets are simply a part of the background, so that a pasted edge is not what gives them away.
            frames, boxes = (self._with_a_figure if random.random() < 0.75 else self._with_a_region)(random)
            frames = _filmed(frames, random)
            yield {"name": f"scene {number}", "video": frames, "boxes": [*boxes, _ABSENT], "triplet": (0, 1, 2)}

    def _background(self, random: np.random.Generator) -> Image.Image:
        return random_patch(self._pictures, 288, (0.15, 1.0), random)

    def _with_a_figure(self, random: np.random.Generator) -> tuple[list[Image.Image], list[list[float]]]:
        target, side, centre = Sprite(self._pictures, random), random.uniform(12, 38), np.full(2, _SCENE / 2)
        # Some targets are a part of a figure, as a face is. Otherwise every box would grow to the whole.
        shares = random.uniform(0.4, 0.8, 2) if random.random() < 0.35 else np.ones(2)
        margins = (1 - shares) * random.uniform(0.15, 0.85, 2)
        others = [Sprite(self._pictures, random) for _ in range(random.integers(1, 5))]
        others += [target.look_alike() for _ in range(random.integers(3))]
        figures = [other.picture(side * math.exp(random.normal(0, 0.25))) for other in others]
        background, frames, boxes = self._background(random), [], []
        for number, amount in enumerate(_changes(random)):
            if number == 1 and random.random() < 0.5:
                background = self._background(random)
            target, (left, top) = target.changed(amount), random.integers(288 - _SCENE, size=2).tolist()
            empty = background.crop((left, top, left + _SCENE, top + _SCENE))
            for figure in figures:
                paste(empty, figure, centre + side * random.uniform(0.6, 2.4) * _direction(random))
            frames.append(empty.copy())
            whole = np.array(paste(frames[-1], target.picture(side / math.sqrt(shares.prod())), centre))
            boxes.append([*(whole[:2] + margins * whole[2:]), *(shares * whole[2:])])
            if amount and random.random() < 0.2:  # partly hidden
                place = centre + side * random.uniform(0.5, 1.0) * _direction(random)
                for scene in (frames[-1], empty):
                    paste(scene, figures[0], place)
        if random.random() < 0.15:
            _behind_a_pole([frames[-1], empty], side, random)
        return [*frames, empty], boxes

    def _with_a_region(self, random: np.random.Generator) -> tuple[list[Image.Image], list[list[float]]]:
        # A flat region could be anywhere.
        background, frames, boxes = max((self._background(random) for _ in range(3)), key=_central_contrast), [], []
        size, warp = random.uniform(18, 38) * np.exp(np.array([1, -1]) * random.uniform(-0.5, 0.4)), np.eye(2)
        for amount in _changes(random):
            warp = warp + random.normal(0, 0.09 * amount, (2, 2))
            matrix = np.column_stack([warp, 144 - warp.sum(1) * _SCENE / 2]).ravel().tolist()
            frames.append(
                background.transform((_SCENE, _SCENE), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
            )
            sides = np.linalg.norm(np.linalg.inv(warp) * size, axis=1)
            boxes.append([*(_SCENE / 2 - sides / 2), *sides])
        return [*frames, self._background(random).crop((0, 0, _SCENE, _SCENE))], boxes


def _changes(random: np.random.Generator) -> tuple[float, float, float]:
    """How much the target changes before each of its three frames."""
    return 0, random.uniform(0, 1.3), random.uniform(0.1, 0.8)


def _central_contrast(background: Image.Image) -> float:
    return float(np.std(np.asarray(background.crop((130, 130, 158, 158)).convert("L"))))


def _direction(random: np.random.Generator) -> np.ndarray:
    angle = random.uniform(0, 2 * math.pi)
    return np.array([math.cos(angle), math.sin(angle)])


def _behind_a_pole(scenes: list[Image.Image], side: float, random: np.random.Generator) -> None:
    along = _direction(random) * (0.3, 1) if random.random() < 0.7 else _direction(random)
    ends = _SCENE / 2 + random.normal(0, side / 4, 2) + np.outer((-_SCENE, _SCENE), along)
    colour, width = (
        tuple(random.integers(180) + random.integers(60, size=3)),
        math.ceil(side * random.uniform(0.08, 0.4)),
    )
    for scene in scenes:
        ImageDraw.Draw(scene).line(ends.ravel().tolist(), colour, width)


def _filmed(scenes: list[Image.Image], random: np.random.Generator) -> list[Image.Image]:
    """A camera may be hazy and pale, and may compress. A frame may be out of focus, or smeared by motion."""
    contrast, colour, quality = random.uniform((0.35, 0.2, 25), (1.6, 1.4, 140)).clip(max=(1, 1, 100))
    frames = []
    for scene in scenes:
        if random.random() < 0.5:
            scene = scene.filter(ImageFilter.BoxBlur(tuple(random.exponential(0.7, 2).clip(max=3))))
        scene = ImageEnhance.Color(scene).enhance(colour) if colour < 1 else scene
        scene = ImageEnhance.Contrast(scene).enhance(contrast) if contrast < 1 else scene
        if quality < 100:
            scene.save(file := io.BytesIO(), "JPEG", quality=int(quality))
            scene = Image.open(file).convert("RGB")
        frames.append(scene)
    return frames


def leaving_scene(pictures: list[Image.Image], seed: int) -> tuple[list[Image.Image], np.ndarray]:
    """90 frames in which the target walks out at one side, and comes back at the other.

    Returns them with its boxes, which are NaN while its centre is outside the picture.
    """
    random, size = np.random.default_rng(seed), np.array([320, 240])
    background = random_patch(pictures, 320, (0.4, 1.0), random).crop((0, 0, 320, 240))
    target, side = Sprite(pictures, random), random.uniform(28, 44)
    others = [(Sprite(pictures, random).picture(side), size * random.random(2), _direction(random)) for _ in range(3)]
    stops = {0: (0.5, 0.5), 30: (1.2, random.uniform(0.2, 0.8)), 44: (1.2, 0.5)}
    stops |= {45: (-0.2, random.uniform(0.2, 0.8)), 89: (0.7, random.uniform(0.2, 0.8))}
    path = np.column_stack([np.interp(range(90), list(stops), axis) for axis in zip(*stops.values(), strict=True)])
    frames, boxes = [], []
    for number, centre in enumerate(size * (path if seed % 2 else 1 - path)):
        frames.append(background.copy())
        for figure, start, heading in others:
            paste(frames[-1], figure, start + number * heading)
        box = paste(frames[-1], target.changed(0.2).picture(side), centre)
        boxes.append(box if 0 <= centre[0] < size[0] else [np.nan] * 4)
    return frames, np.array(boxes)
