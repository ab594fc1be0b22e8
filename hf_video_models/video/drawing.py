"""Drawing results on frames."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache

import torch
from PIL import ImageDraw, ImageFont
from torchvision.transforms.v2 import functional as transforms

from ..files.messages import printable

_COLOURS = (
    "#ffd21e",
    "#00e5ff",
    "#ff4fd8",
    "#7cff4f",
    "#ff7a1a",
    "#b18cff",
    "#ff6b6b",
    "#5c9dff",
    "#3ee6b0",
    "#e0e0e0",
)
_WIDE_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf", "arial.ttf")
_LONGEST_TEXT = 200


def draw_boxes(frame: torch.Tensor, boxes: Sequence[Sequence[float]]) -> torch.Tensor:
    """Each object's (x, y, width, height), numbered if there are several."""
    return draw_tracked(
        frame, [(number, box, str(number) if len(boxes) > 1 else "", ()) for number, box in enumerate(boxes)]
    )


def draw_tracked(
    frame: torch.Tensor, objects: Iterable[tuple[int, Sequence[float], str, Sequence[tuple[float, float]]]]
) -> torch.Tensor:
    """Each object is its number, its box, a caption, and the points of its trail."""
    picture = transforms.to_pil_image(frame)
    pen, thickness = ImageDraw.Draw(picture), max(2, min(picture.size) // 200)
    for number, (x, y, w, h), caption, trail in objects:
        colour, font = colour_of(number), font_for(caption, 6 * thickness)
        if len(trail) > 1:
            pen.line(list(trail), colour, thickness // 2, "curve")
        pen.rectangle((x, y, x + w, y + h), outline=colour, width=thickness)
        corner = max(min(x, picture.width - font.getlength(caption)), 0), max(y - 8 * thickness, 0)
        pen.text(corner, caption, colour, font, stroke_width=1, stroke_fill="black")
    return transforms.pil_to_tensor(picture)


def colour_of(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def font_for(text: str, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's own font has only Latin letters, so other text gets one of the system's where there is one."""
    return _wide_font(size) if not text.isascii() else _own_font(size)


@cache
def _own_font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@cache
def _wide_font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _WIDE_FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return _own_font(size)


def fitted(text: str, size: int, width: float) -> str:
    """On one line, and cut with dots if it is wider than that."""
    line = " ".join(printable(text[:_LONGEST_TEXT]).split())
    shown = line
    while line and font_for(shown, size).getlength(shown) > width:
        line = line[:-1]
        shown = f"{line}..."
    return shown


def clock(seconds: float) -> str:
    """As a player shows it, with tenths."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"
