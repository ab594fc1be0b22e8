"""Drawing an explanation: heat on whole frames, with the label, the times and a legend."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageColor, ImageDraw
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

from ..video.drawing import clock, fitted, font_for

# Left, top, right and bottom, as fractions of a frame.
Region = tuple[float, float, float, float]

PANEL_SIDE = 400
# From little heat to much. The footage under them is grey, so they show on any.
_RAMP = np.array([ImageColor.getrgb(colour) for colour in ("#2c3fd1", "#9b2fbf", "#f0442e", "#ffa600", "#fff95b")])
_MOST_OPAQUE = 0.8
_DARK, _TEXT_SIZE, _LINE, _MARGIN, _GAP = "#303030", 18, 32, 10, 4


def panel_size(height: int, width: int, longest_side: int = PANEL_SIDE) -> list[int]:
    return [max(round(side * longest_side / max(height, width)), 1) for side in (height, width)]


def heat_overlays(pictures: torch.Tensor, heat: torch.Tensor, region: Region) -> torch.Tensor:
    """`heat` covers the `region` of each picture that the model saw. The rest is dimmed."""
    height, width = pictures.shape[-2:]
    left, top = int(region[0] * width), int(region[1] * height)
    right, bottom = max(round(region[2] * width), left + 1), max(round(region[3] * height), top + 1)
    hottest = heat.flatten().topk(heat.numel() // 200 + 1).values[-1]  # a few outliers would dim all the rest
    strength = functional.interpolate(heat[:, None], (bottom - top, right - left), mode="bilinear")
    grey = transforms.rgb_to_grayscale(pictures, 3).float()
    overlays = 0.35 * grey
    overlays[..., top:bottom, left:right] = _tinted(
        grey[..., top:bottom, left:right], strength / hottest.clamp(min=1e-12)
    )
    return overlays.round().to(torch.uint8)


def _tinted(grey: torch.Tensor, strength: torch.Tensor) -> torch.Tensor:
    strength = strength.clamp(0, 1)
    stops = np.linspace(0, 1, len(_RAMP))
    colours = torch.cat([torch.tensor(np.interp(strength, stops, channel)) for channel in _RAMP.T], dim=1).float()
    return torch.lerp(grey, colours, _MOST_OPAQUE * (2 * strength).clamp(max=1) ** 2)


def sheet(rows: Sequence[Sequence[tuple[torch.Tensor, float | None]]], title: str) -> Image.Image:
    """Rows of pictures, each with its time or none, under the title and above the legend."""
    height, width = (side + _GAP for side in rows[0][0][0].shape[-2:])
    whole_width = max(width * len(rows[0]), PANEL_SIDE)
    canvas = Image.new("RGB", (whole_width, height * len(rows) + 2 * _LINE), _DARK)
    pen, indent = ImageDraw.Draw(canvas), (whole_width - width * len(rows[0])) // 2

    def write(x: float, y: float, text: str, size: int = _TEXT_SIZE) -> float:
        pen.text((x, y), text, "white", font_for(text, size), "lm", stroke_width=2, stroke_fill=_DARK)
        return x + font_for(text, size).getlength(text) + _MARGIN

    write(_MARGIN, _LINE / 2, fitted(title, _TEXT_SIZE, whole_width - 2 * _MARGIN))
    for row, panels in enumerate(rows):
        for column, (picture, seconds) in enumerate(panels):
            left, top = indent + column * width, _LINE + row * height
            canvas.paste(transforms.to_pil_image(picture), (left + _GAP // 2, top + _GAP // 2))
            if seconds is not None:
                write(left + _MARGIN, top + _LINE / 2, clock(seconds))
    middle = canvas.height - _LINE // 2
    x = write(_MARGIN, middle, "effect: none", 14)
    ramp = _tinted(torch.full((1, 3, 12, 90), 128.0), torch.linspace(0, 1, 90).expand(1, 1, 12, -1))
    canvas.paste(transforms.to_pil_image(ramp[0].to(torch.uint8)), (round(x), middle - 6))
    write(write(x + 90 + _MARGIN, middle, "strong", 14) + _MARGIN, middle, "dimmed: not seen", 14)
    return canvas
