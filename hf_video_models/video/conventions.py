"""How each code base that released checkpoints samples, resizes and crops a test video."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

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

Rounding = Callable[[float], int]

CROP_MARGIN = 256 / 224


def _half_up(value: float) -> int:
    return math.floor(value + 0.5)


@dataclass(frozen=True)
class Convention:
    test_clips: Sampler
    loops: bool  # past the end, a clip starts over; otherwise it holds the last frame
    resize: Resize
    test_margin: float  # the resized short side over the crop, in the test protocol
    round_long_side: Rounding
    round_one_crop: Rounding
    round_three_crops: Rounding
    last_crop_at_edge: bool  # otherwise at twice the middle crop's offset
    antialiases: bool = False

    def within_video(self, indices: Indices, video_length: int) -> Indices:
        return indices % video_length if self.loops else np.minimum(indices, video_length - 1)

    def resized_size(self, size: Size, crop: Size, margin: float) -> Size:
        """The smallest size of the same shape that covers the crop with its margin."""
        height, width = size
        least_height, least_width = (round(side * margin) for side in crop)
        if least_height * width >= least_width * height:
            return least_height, self.round_long_side(width * least_height / height)
        return self.round_long_side(height * least_width / width), least_width

    def crop_corners(self, size: Size, crop: Size, num_crops: int) -> list[Size]:
        """(top, left) of the centre crop, or of three along the longer side: start, middle and end."""
        vertical_slack, horizontal_slack = size[0] - crop[0], size[1] - crop[1]
        rounding = self.round_one_crop if num_crops == 1 else self.round_three_crops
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
    round_long_side=_half_up,
    round_one_crop=math.floor,
    round_three_crops=math.floor,
    last_crop_at_edge=False,
)


def _of_stock_processors(resize: Resize, round_crop: Rounding) -> Convention:
    return Convention(
        test_clips=mmaction2_clips,
        loops=False,
        resize=resize,
        test_margin=1,
        round_long_side=math.floor,
        round_one_crop=round_crop,
        round_three_crops=round_crop,
        last_crop_at_edge=True,
        antialiases=True,
    )


CONVENTIONS = {
    "transformers_bilinear": _of_stock_processors(partial(resize_antialiased, resampling="bilinear"), math.floor),
    "transformers_bicubic": _of_stock_processors(partial(resize_antialiased, resampling="bicubic"), math.floor),
    "timm_bilinear": _of_stock_processors(partial(resize_with_pillow, resampling="bilinear"), round),
    "timm_bicubic": _of_stock_processors(partial(resize_with_pillow, resampling="bicubic"), round),
    "mmaction2": _MMACTION2,
    "video_swin": replace(_MMACTION2, test_clips=video_swin_clips),
    "timesformer": Convention(
        test_clips=timesformer_clips,
        loops=False,
        resize=resize_in_float,
        test_margin=1,
        round_long_side=math.floor,
        round_one_crop=math.ceil,
        round_three_crops=math.ceil,
        last_crop_at_edge=True,
    ),
    "mtv": Convention(
        test_clips=mtv_clips,
        loops=True,
        resize=resize_and_truncate,
        test_margin=CROP_MARGIN,
        round_long_side=math.floor,
        round_one_crop=math.floor,
        round_three_crops=math.ceil,
        last_crop_at_edge=True,
    ),
    "torchvision": Convention(
        test_clips=torchvision_clips,
        loops=False,
        resize=resize_and_round,
        test_margin=CROP_MARGIN,
        round_long_side=math.floor,
        round_one_crop=round,
        round_three_crops=round,
        last_crop_at_edge=True,
    ),
}
