"""Videos that need no decoder: arrays, lists of pictures and folders of numbered frames."""

import os
import re
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.transforms.v2 import functional as transforms

from ..files.limits import MAX_PICTURE_PIXELS, require_within
from .frame_source import FrameSource, Indices, check_picture_size
from .video_error import VideoError

Picture = str | os.PathLike | Image.Image | np.ndarray | torch.Tensor

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"})
_CHANNEL_COUNTS = (3, 1, 4)  # in the order in which an ambiguous shape is read
_NUMBER = re.compile(r"[0-9]+")
_DERIVED_SERIES = re.compile(r"flow|depth|mask|thumb|(?<![a-z])(?:seg|[xyuv])(?![a-z])")
_PICTURE_ERRORS = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def is_picture(item: object) -> bool:
    if isinstance(item, str | os.PathLike):
        return Path(item).suffix.lower() in PICTURE_SUFFIXES
    return isinstance(item, Image.Image) or (isinstance(item, np.ndarray | torch.Tensor) and item.ndim == 3)


def numbered_pictures(folder: Path) -> list[Path]:
    """The folder's frames in the order of their numbers, padded or not. Other files are passed over."""
    by_series = defaultdict(list)
    for path in folder.iterdir():
        if is_picture(path) and _NUMBER.search(path.stem) and path.name[0] != ".":
            by_series[_NUMBER.sub("#", path.stem).lower()].append(path)
    if not by_series:
        raise VideoError.of(str(folder), "the folder holds no numbered pictures")
    series = sorted(by_series)
    for is_colour in (lambda name: not _DERIVED_SERIES.search(name), lambda name: _has_colour(by_series[name])):
        if len(series) > 1:
            series = list(filter(is_colour, series)) or series
    if len(series) > 1:
        raise VideoError.of(str(folder), f"the folder mixes several series of pictures ({', '.join(series[:3])})")
    by_number: dict[tuple[int, ...], Path] = {}
    for path in by_series[series[0]]:
        twin = by_number.setdefault(tuple(map(int, _NUMBER.findall(path.stem))), path)
        if twin != path:
            raise VideoError.of(str(folder), f"{twin.name} and {path.name} have the same frame number")
    return [by_number[number] for number in sorted(by_number)]


def _has_colour(paths: list[Path]) -> bool:
    with suppress(*_PICTURE_ERRORS):
        frame = as_frame(sorted(paths)[len(paths) // 2])
        return bool((frame != frame[:1]).any())
    return False


class PictureFrames(FrameSource):
    """Pictures are loaded and converted one at a time, when they are asked for."""

    def __init__(
        self, pictures: Sequence[Picture] | np.ndarray | torch.Tensor, name: str, fps: float, allows_damage: bool
    ) -> None:
        super().__init__(name, allows_damage)
        self._pictures = pictures
        if len(pictures) == 0:
            raise VideoError.of(name, "it has no frames")
        self.fps, self.duration_seconds, self.timestamps = fps, len(pictures) / fps, np.arange(len(pictures)) / fps
        _, self.height, self.width = self._on_screen(0).shape
        check_picture_size(self.width, self.height)

    def close(self) -> None:
        """No file stays open."""

    def read(self, indices: Indices) -> Generator[torch.Tensor]:
        for index in indices:
            yield transforms.resize(self._on_screen(int(index)), [self.height, self.width])

    def _on_screen(self, index: int) -> torch.Tensor:
        """In place of a damaged file, the nearest earlier picture stays on screen, else the nearest later one."""
        causes = []
        for other in chain(range(index, -1, -1), range(index + 1, len(self._pictures))):
            picture = self._pictures[other]
            file_name = Path(picture).name if isinstance(picture, str | os.PathLike) else None
            try:
                return as_frame(picture)
            except _PICTURE_ERRORS as error:
                causes.append(f"{file_name or f'frame {other}'}: {error}".rstrip("."))
                if not file_name or isinstance(error, FileNotFoundError):  # the caller's mistake, not damage
                    raise VideoError.of(self.name, causes[-1]) from error
                self.note_damage((other / self.fps, (other + 1) / self.fps), causes[-1])
        raise VideoError.of(self.name, causes[0])


def as_frame(picture: Picture) -> torch.Tensor:
    """uint8 RGB (3, height, width), from a picture file, a PIL image, an array or a tensor."""
    if isinstance(picture, str | os.PathLike):
        with Image.open(picture) as opened:
            return _from_pillow(opened)
    return _from_pillow(picture) if isinstance(picture, Image.Image) else _from_array(picture)


def _from_pillow(picture: Image.Image) -> torch.Tensor:
    require_within("its pixel count", picture.width * picture.height, MAX_PICTURE_PIXELS)
    upright = ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I;16"):  # Pillow's own conversion would clip at 255
        return _from_array((np.asarray(upright) >> 8).astype(np.uint8)[None])
    return transforms.pil_to_tensor(upright.convert("RGB"))


def _from_array(picture: object) -> torch.Tensor:
    if not isinstance(picture, np.ndarray | torch.Tensor):
        raise ValueError(f"expected a picture, an array or a tensor, got {type(picture).__name__}")
    frame = torch.from_numpy(picture.copy()) if isinstance(picture, np.ndarray) else picture.detach().cpu()
    axes = (2, 0) if isinstance(picture, np.ndarray) else (0, 2)
    found = [axis for count in _CHANNEL_COUNTS for axis in axes if frame.ndim == 3 and frame.shape[axis] == count]
    if not found or frame.numel() == 0:
        raise ValueError(f"expected shape (height, width, 3) or (3, height, width), got {tuple(frame.shape)}")
    frame = frame.movedim(found[0], 0)[:3].expand(3, -1, -1)
    if frame.dtype == torch.uint8:
        return frame
    pixels = (frame.float() * 255).round() if frame.is_floating_point() else frame.long()
    if not ((pixels >= 0) & (pixels <= 255)).all():
        raise ValueError(
            f"its {frame.dtype} values span {frame.float().min():g} to {frame.float().max():g}; "
            "pass uint8 from 0 to 255, or floats from 0 to 1"
        )
    return pixels.to(torch.uint8)
