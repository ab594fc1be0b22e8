"""Drawing results on frames."""

from collections.abc import Sequence

import torch
from PIL import ImageDraw, ImageFont
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

_COLOURS = ("#ffd21e", "#00e5ff", "#ff4fd8", "#7cff4f", "#ff7a1a", "#b18cff")


def draw_boxes(frame: torch.Tensor, boxes: Sequence[Sequence[float]]) -> torch.Tensor:
    """Each object's (x, y, width, height), numbered if there are several."""
    picture = transforms.to_pil_image(frame)
    pen, thickness = ImageDraw.Draw(picture), max(2, min(picture.size) // 200)
    for number, box in enumerate(boxes):
        x, y, w, h = box
        colour = _COLOURS[number % len(_COLOURS)]
        pen.rectangle((x, y, x + w, y + h), outline=colour, width=thickness)
        if len(boxes) > 1:
            font = ImageFont.load_default(7 * thickness)
            pen.text((x + 2 * thickness, y + thickness), str(number), colour, font, stroke_width=1, stroke_fill="black")
    return transforms.pil_to_tensor(picture)


def draw_heat(frames: torch.Tensor, heat: torch.Tensor, least_side: int = 224) -> torch.Tensor:
    """The frames, dimmed where `heat` (frames, height, width) is low and lit where it is high."""
    scale = max(1, -(-least_side // min(frames.shape[-2:])))
    layers = functional.interpolate(
        torch.cat([frames.float(), heat[:, None]], dim=1), scale_factor=scale, mode="bilinear"
    )
    hottest = heat.flatten().topk(heat.numel() // 200 + 1).values[-1]  # a few outliers would dim all the rest
    strength = (layers[:, 3:] / hottest.clamp(min=1e-12)).clamp(0, 1)
    glow = torch.cat([torch.ones_like(strength), strength, torch.zeros_like(strength)], dim=1) * 255
    return torch.lerp(layers[:, :3] * (0.55 + 0.45 * strength), glow, 0.55 * strength).round().to(torch.uint8)
