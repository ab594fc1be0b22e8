"""How each code base that released checkpoints samples, resizes and crops a test video."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from .frame_source import Indices
from .resizing import (
    Resize,
    Size,
    resize_and_round,
    resize_and_truncate,
    resize_antialiased,
    resize_in_float,
    resize_like_opencv,
    resize_with_pillow,
)
from .sampling import Sampler, mmaction2_clips, mtv_clips, timesformer_clips, torchvision_clips, video_swin_clips

CROP_MARGIN = 256 / 224

_ROUNDINGS: dict[str, Callable[[float], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "half_even": round,
    "half_up": lambda value: math.floor(value + 0.5),
}


@dataclass(frozen=True)
class Convention:
    test_clips: Sampler
    loops: bool  # past the end, a clip starts over; otherwise it holds the last frame
    resize: Resize
    test_margin: float  # the resized short side over the crop, in the test protocol
    long_side_rounding: str
    one_crop_rounding: str
    three_crops_rounding: str
    last_crop_at_edge: bool  # otherwise at twice the middle crop's offset
    # What `resize` does, for a program that has to do the same.
    antialiases: bool = False
    interpolation: str = "bilinear"
    pixel_rounding: str | None = "half_up"

    def within_video(self, indices: Indices, video_length: int) -> Indices:
        return indices % video_length if self.loops else np.minimum(indices, video_length - 1)

    def resized_size(self, size: Size, covered: Size) -> Size:
        """The smallest size of the same shape that is at least as large as `covered`."""
        (height, width), (least_height, least_width) = size, covered
        rounding = _ROUNDINGS[self.long_side_rounding]
        if least_height * width >= least_width * height:
            return least_height, rounding(width * least_height / height)
        return rounding(height * least_width / width), least_width

    def crop_rounding(self, num_crops: int) -> str:
        return self.one_crop_rounding if num_crops == 1 else self.three_crops_rounding

    def crop_corners(self, size: Size, crop: Size, num_crops: int) -> list[Size]:
        """(top, left) of the centre crop, or of three along the longer side: start, middle and end."""
        vertical_slack, horizontal_slack = size[0] - crop[0], size[1] - crop[1]
        rounding = _ROUNDINGS[self.crop_rounding(num_crops)]
        top, left = rounding(vertical_slack / 2), rounding(horizontal_slack / 2)
        if num_crops == 1:
            return [(top, left)]
        if vertical_slack > horizontal_slack:
            return [(0, left), (top, left), (vertical_slack if self.last_crop_at_edge else 2 * top, left)]
        return [(top, 0), (top, left), (top, horizontal_slack if self.last_crop_at_edge else 2 * left)]


_MMACTION2 = Convention(
    test_clips=mmaction2_clips,
    loops=True,
    resize=resize_like_opencv,
    test_margin=1,
    long_side_rounding="half_up",
    one_crop_rounding="floor",
    three_crops_rounding="floor",
    last_crop_at_edge=False,
)


def _of_stock_processors(resize: Callable[..., torch.Tensor], interpolation: str, round_crop: str) -> Convention:
    return Convention(
        test_clips=mmaction2_clips,
        loops=False,
        resize=partial(resize, resampling=interpolation),
        test_margin=1,
        long_side_rounding="floor",
        one_crop_rounding=round_crop,
        three_crops_rounding=round_crop,
        last_crop_at_edge=True,
        antialiases=True,
        interpolation=interpolation,
    )


CONVENTIONS = {
    "transformers_bilinear": _of_stock_processors(resize_antialiased, "bilinear", "floor"),
    "transformers_bicubic": _of_stock_processors(resize_antialiased, "bicubic", "floor"),
    "timm_bilinear": _of_stock_processors(resize_with_pillow, "bilinear", "half_even"),
    "timm_bicubic": _of_stock_processors(resize_with_pillow, "bicubic", "half_even"),
    "mmaction2": _MMACTION2,
    "video_swin": replace(_MMACTION2, test_clips=video_swin_clips),
    "timesformer": Convention(
        test_clips=timesformer_clips,
        loops=False,
        resize=resize_in_float,
        pixel_rounding=None,
        test_margin=1,
        long_side_rounding="floor",
        one_crop_rounding="ceil",
        three_crops_rounding="ceil",
        last_crop_at_edge=True,
    ),
    "mtv": Convention(
        test_clips=mtv_clips,
        loops=True,
        resize=resize_and_truncate,
        pixel_rounding="floor",
        test_margin=CROP_MARGIN,
        long_side_rounding="floor",
        one_crop_rounding="floor",
        three_crops_rounding="ceil",
        last_crop_at_edge=True,
    ),
    "torchvision": Convention(
        test_clips=torchvision_clips,
        loops=False,
        resize=resize_and_round,
        test_margin=CROP_MARGIN,
        long_side_rounding="floor",
        one_crop_rounding="half_even",
        three_crops_rounding="half_even",
        last_crop_at_edge=True,
    ),
}
