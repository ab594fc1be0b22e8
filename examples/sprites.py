"""Figures that are cut out of photographs, and that turn, deform and change their looks."""

import copy
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

_SIDE = 64
_CORNERS = 10


def random_patch(
    pictures: Sequence[Image.Image], size: int, shares: tuple[float, float], random: np.random.Generator
) -> Image.Image:
    """A random square of a random picture, turned and recoloured."""
    picture = pictures[int(random.integers(len(pictures)))]
    side = min(picture.size) * random.uniform(*shares)
    left, top = random.random(2) * (np.array(picture.size) - side)
    patch = picture.resize((size, size), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
    mixing = np.eye(3)[random.permutation(3) if random.random() < 0.5 else slice(None)] * random.uniform(0.3, 1.2)
    colours = np.hstack([mixing + random.normal(0, 0.08, (3, 3)), random.normal(15, 20, (3, 1))])
    return patch.convert("RGB", tuple(colours.ravel())).transpose(Image.Transpose(int(random.integers(7))))


class Sprite:
    """A body in two textures, often with a head and limbs."""

    def __init__(self, pictures: Sequence[Image.Image], random: np.random.Generator) -> None:
        self._pictures, self._random = pictures, random
        self._texture = self._patch()
        if random.random() < 0.6:
            self._texture.paste(self._patch(), (0, int(random.integers(20, 44))))
        self._has_limbs = random.random() < 0.5
        self._radii = random.uniform(1 - random.uniform(0.05, 0.6), 1, _CORNERS)
        self._limbs = np.array([-1.57, -0.2, 1.2, 1.9, 3.3]) + random.normal(0, [0.1, 0.8, 0.2, 0.2, 0.8])
        self._turn, self._agility = 0.0, 1.2 if random.random() < 0.2 else 0.15
        self._shape = np.array([1.0, -1.0]) * random.uniform(-0.6, 0.4)  # the logarithms of its sides

    def _patch(self) -> Image.Image:
        return random_patch(self._pictures, _SIDE, (0.03, 0.4), self._random)

    def changed(self, amount: float) -> Sprite:
        """The same figure later on. An amount of 1 is what several seconds do to a moving person."""
        later, normal = copy.copy(self), self._random.normal
        later._radii = (self._radii + normal(0, 0.12 * amount, _CORNERS)).clip(0.3, 1)
        later._limbs = self._limbs + amount * normal(0, [0.15, 0.7, 0.35, 0.35, 0.7])
        later._turn = self._turn + normal(0, self._agility * amount)
        later._shape = (self._shape + normal(0, 0.12 * amount, 2)).clip(-0.8, 0.8)
        # It slides and shears, as a thing does that turns away, and its light changes.
        warp = np.array([1, 0, 0, 0, 1, 0]) + amount * normal(0, [0.1, 0.08, 4, 0.04, 0.04, 2])
        gains = np.diag(np.exp(amount * (normal(0, 0.2) + normal(0, 0.04, 3))))
        later._texture = self._texture.copy()
        warped = self._texture.convert("RGBA").transform((_SIDE, _SIDE), Image.Transform.AFFINE, warp.tolist())
        later._texture.paste(warped, mask=warped)
        later._texture = later._texture.convert("RGB", tuple(np.pad(gains, ((0, 0), (0, 1))).ravel()))
        if self._random.random() < 0.4 * amount**2:
            later._texture = Image.blend(later._texture, self._patch(), self._random.uniform(0.1, 0.5))
        return later

    def look_alike(self) -> Sprite:
        """Another figure of its kind, such as a player of the other team."""
        other = self.changed(1.0)
        part = self._patch().crop((0, 0, _SIDE, int(self._random.integers(24, 44))))
        other._texture.paste(part, (0, int(self._random.integers(4, 30))))
        return other

    def picture(self, side: float) -> Image.Image:
        """With transparency, cut to its box, whose sides have about this geometric mean."""
        outline, middle = Image.new("L", (_SIDE, _SIDE)), _SIDE / 2
        pen, reach = ImageDraw.Draw(outline), 0.55 if self._has_limbs else 1.0
        angles = np.linspace(0, 2 * math.pi, _CORNERS, endpoint=False)
        corners = middle + middle * reach * self._radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        pen.polygon(corners.ravel().tolist(), 255)
        for number, angle in enumerate(self._limbs if self._has_limbs else ()):
            end = middle * (1 + 0.95 * math.cos(angle)), middle * (1 + 0.95 * math.sin(angle))
            pen.line((middle, middle, *end), 255, 9 if number else 15)
        figure = self._texture.copy()
        figure.putalpha(outline)
        width, height = np.round(side * np.exp(self._shape)).clip(4).astype(int).tolist()
        figure = figure.resize((width, height), Image.Resampling.BILINEAR, outline.getbbox())
        figure = figure.rotate(math.degrees(self._turn), Image.Resampling.BILINEAR, expand=True)
        return figure.crop(figure.getchannel("A").point([0] * 96 + [255] * 160).getbbox())


def paste(scene: Image.Image, figure: Image.Image, centre: np.ndarray) -> list[float]:
    """Returns the figure's box."""
    left, top = (centre - np.array(figure.size) / 2).round().astype(int).tolist()
    scene.paste(figure, (left, top), figure)
    return [left, top, *figure.size]
