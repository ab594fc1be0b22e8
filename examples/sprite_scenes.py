"""Generated tracking sequences: cut-outs of pictures that move, turn and deform over another picture."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageChops, ImageDraw, ImageEnhance, ImageFilter

_SAMPLE_PICTURES = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "gravel", "ihc", "rocket")
_SCENE = 160
_SPRITE = 64


def sample_pictures() -> list[Path]:
    """The photographs that ship with scikit-image and scikit-learn."""
    import skimage.data
    import sklearn.datasets

    found = [
        path for path in Path(skimage.data.data_dir).iterdir() if path.stem in (*_SAMPLE_PICTURES, "motorcycle_left")
    ]
    return sorted([*found, *Path(sklearn.datasets.__file__).with_name("images").glob("*.jpg")])


class SpriteScenes(torch.utils.data.Dataset):
    """Rows as `load_video_dataset` gives them for tracking. Each is a new scene of two frames with distractors."""

    def __init__(self, pictures: list[Path], size: int, seed: int = 0) -> None:
        self._pictures = [Image.open(path).convert("RGB") for path in pictures]
        self._size, self._seed = size, seed

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> dict[str, Any]:
        random = np.random.default_rng([self._seed, index])
        background = self._patch(random, 2 * _SCENE, (0.3, 1.0))
        # Some targets are simply a part of the background, so that a pasted edge is not what gives them away.
        is_pasted = random.random() < 0.8
        sprites = [self._sprite(random) for _ in range(random.integers(3, 8))]
        side, aspect = random.uniform(18, 36), math.exp(random.uniform(-0.55, 0.4))
        frames, boxes = [], []
        for _ in range(2):
            zoom, shift = math.exp(random.normal(0, 0.08)), random.normal(0, 20 if is_pasted else 4, 2).clip(-45, 45)
            corner = _SCENE - _SCENE / 2 / zoom + shift
            scene = background.transform(
                (_SCENE, _SCENE),
                Image.Transform.EXTENT,
                (*corner, *(corner + _SCENE / zoom)),
                Image.Resampling.BILINEAR,
            )
            size = np.array([side * aspect, side / aspect]) * zoom
            for sprite in sprites[1:]:
                angle, distance = random.uniform(0, 2 * math.pi), side * random.uniform(0.6 if is_pasted else 1.4, 2.4)
                position = _SCENE / 2 + distance * np.array([math.cos(angle), math.sin(angle)])
                _paste(scene, sprite, position, size * np.exp(random.normal(0, 0.3, 2)), random)
            box = [*(_SCENE / 2 - shift * zoom - size / 2), *size]
            if is_pasted:
                box = _paste(scene, sprites[0], np.full(2, _SCENE / 2), size, random)
                if random.random() < 0.3:  # partly hidden
                    _paste(
                        scene,
                        sprites[-1],
                        _SCENE / 2 + size * random.uniform(0.3, 0.9, 2) * random.choice([-1, 1], 2),
                        size * 0.8,
                        random,
                    )
            scene = ImageEnhance.Contrast(scene).enhance(random.uniform(0.7, 1.2))
            frames.append(scene.filter(ImageFilter.BoxBlur(random.uniform(0, 1.2))) if random.random() < 0.5 else scene)
            boxes.append(box)
        return {"name": f"scene {index}", "video": frames, "boxes": boxes}

    def _patch(self, random: np.random.Generator, size: int, shares: tuple[float, float]) -> Image.Image:
        """A random square of a random picture, turned and recoloured."""
        picture = self._pictures[random.integers(len(self._pictures))]
        side = min(picture.size) * random.uniform(*shares)
        left, top = random.random(2) * (np.array(picture.size) - side)
        patch = picture.resize((size, size), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
        mixing = np.eye(3)[random.permutation(3) if random.random() < 0.5 else slice(None)] * random.uniform(0.4, 1.2)
        colours = np.hstack([mixing + random.normal(0, 0.08, (3, 3)), random.normal(15, 20, (3, 1))])
        return patch.convert("RGB", tuple(colours.ravel())).transpose(Image.Transpose(int(random.integers(7))))

    def _sprite(self, random: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
        """A texture in two parts, and its outline as radii around the centre."""
        texture = self._patch(random, _SPRITE, (0.05, 0.5))
        if random.random() < 0.5:
            texture.paste(self._patch(random, _SPRITE, (0.05, 0.3)), (0, int(random.integers(16, 48))))
        return texture, random.uniform(1 - random.uniform(0.05, 0.7), 1, 12)


def _paste(
    scene: Image.Image,
    sprite: tuple[Image.Image, np.ndarray],
    centre: np.ndarray,
    size: np.ndarray,
    random: np.random.Generator,
) -> list[float]:
    """Draws the sprite, a little deformed, and returns its box."""
    texture, radii = sprite
    turn = random.normal(0, 0.15) if random.random() < 0.85 else random.uniform(-1.5, 1.5)
    angles = np.linspace(0, 2 * math.pi, len(radii), endpoint=False) + turn
    lengths = (radii + random.normal(0, 0.07, len(radii))).clip(0.2, 1) * _SPRITE / 2
    outline = Image.new("L", texture.size)
    ImageDraw.Draw(outline).polygon(
        [(_SPRITE / 2 + r * math.cos(a), _SPRITE / 2 + r * math.sin(a)) for r, a in zip(lengths, angles, strict=True)],
        255,
    )
    turned = ImageChops.offset(texture, *random.integers(-4, 5, 2).tolist()).rotate(
        -math.degrees(turn), Image.Resampling.BILINEAR
    )
    turned = ImageEnhance.Brightness(turned).enhance(random.uniform(0.8, 1.2))
    width, height = (size * np.exp(random.normal(0, 0.1, 2))).round().clip(4).astype(int).tolist()
    left, top = (centre - (width / 2, height / 2)).round().astype(int).tolist()
    texture, outline = (
        part.resize((width, height), Image.Resampling.BILINEAR, outline.getbbox()) for part in (turned, outline)
    )
    scene.paste(texture, (left, top), outline)
    return [left, top, width, height]
