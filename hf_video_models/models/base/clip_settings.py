"""The recipe that turns a video into a classifier's input."""

import math
from dataclasses import dataclass, field

from ...files.limits import MAX_PIXELS_PER_VIDEO, MAX_VIEWS, require_within
from ...video.conventions import CONVENTIONS, CROP_MARGIN, Convention
from ...video.resizing import Size
from ...video.sampling import SAMPLERS, SECONDS_PER_CLIP
from .base_config import check_clip_shape, height_and_width, require_choice, require_positive

# They say where a video's clips lie, which sliding windows decide for themselves.
WHOLE_VIDEO_SETTINGS = ("sampling", "num_clips", "paper_clips")

_GRACE_SECONDS = 0.5  # Kinetics' clips last a little over 10 seconds
_MOST_SPREAD_CLIPS = 16


@dataclass
class ClipSettings:
    """
    Args:
        sampling: `"strided"` takes every `frame_stride`-th frame; `"segments"` one from each part of the video;
            `"spanning"` spreads each clip over about 10 seconds.
        shortest_edge: the short side after resizing. By default it follows from `crop_size` and the protocol.
        keep_aspect: if false, the picture is squeezed to the crop's proportions, so that its sides are not cut off.
        convention: whose rules place clips and crops and round sizes and pixels; see `video/conventions.py`.
        protocol: `"spread"` takes a clip for about each 10 seconds, up to 16 clips; `"single"` one clip from the
            middle; `"paper"` is the authors' test protocol, with `paper_clips` times `paper_crops` views.
        num_clips, num_crops: override the protocol's counts.
        step_seconds: from one sliding window to the next, for features and timelines. By default a clip's length.
        start_seconds, end_seconds: use only this part of each video.
        source_fps: the frame rate of frame folders, arrays and lists of pictures, which state none. By default 30.
    """

    num_frames: int = 8
    frame_stride: int = 8
    sampling: str = "strided"
    crop_size: int | list[int] = 224
    shortest_edge: int | None = None
    keep_aspect: bool = True
    image_mean: list[float] = field(default_factory=lambda: [0.485, 0.456, 0.406])
    image_std: list[float] = field(default_factory=lambda: [0.229, 0.224, 0.225])
    channel_order: str = "rgb"
    convention: str = "video_swin"
    protocol: str = "spread"
    paper_clips: int = 4
    paper_crops: int = 3
    num_clips: int | None = None
    num_crops: int | None = None
    step_seconds: float | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None
    source_fps: float | None = None

    def __post_init__(self) -> None:
        for name in ("num_frames", "frame_stride", "paper_clips", "num_clips", "shortest_edge"):
            if getattr(self, name) is not None or name not in ("num_clips", "shortest_edge"):
                require_positive(name, getattr(self, name))
        require_choice("sampling", self.sampling, SAMPLERS)
        require_choice("channel_order", self.channel_order, ("rgb", "bgr"))
        require_choice("convention", self.convention, CONVENTIONS)
        require_choice("protocol", self.protocol, ("spread", "single", "paper"))
        require_choice("paper_crops", self.paper_crops, (1, 3))
        require_choice("num_crops", 1 if self.num_crops is None else self.num_crops, (1, 3))
        for name in ("step_seconds", "source_fps"):
            if getattr(self, name) is not None and not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be positive, got {getattr(self, name)}.")
        if min(self.crop) > (self.shortest_edge or min(self.crop)):
            raise ValueError(f"shortest_edge {self.shortest_edge} is smaller than crop_size {self.crop_size}.")
        num_views = self.clips_for(0) * self.crops_per_clip
        check_clip_shape(self.num_frames, max(*self.crop, self.shortest_edge or 0))
        require_within("The number of views", num_views, MAX_VIEWS)
        require_within(
            "The pixel count of a video's views",
            num_views * self.num_frames * math.prod(self.crop),
            MAX_PIXELS_PER_VIDEO,
        )
        self.image_mean, self.image_std = per_channel(self.image_mean), per_channel(self.image_std)
        if min(self.image_std) <= 0:
            raise ValueError(f"image_std must be positive, got {self.image_std}.")

    @property
    def crop(self) -> tuple[int, int]:
        return height_and_width("crop_size", self.crop_size)

    @property
    def margin(self) -> float:
        """The resized picture's short side over the crop's."""
        if self.shortest_edge is not None:
            return self.shortest_edge / min(self.crop)
        return self.rules.test_margin if self.protocol == "paper" else CROP_MARGIN

    @property
    def covered_size(self) -> Size:
        """The crop with its margin, which a resized picture covers."""
        return round(self.crop[0] * self.margin), round(self.crop[1] * self.margin)

    def resized_size(self, size: Size) -> Size:
        return self.rules.resized_size(size if self.keep_aspect else self.crop, self.covered_size)

    @property
    def fine_step_seconds(self) -> float:
        """A quarter of a clip at 30 frames a second: the default step of timelines and detectors."""
        return self.num_frames * self.frame_stride / 30 / 4

    def windows_per_clip(self, default_step_seconds: float | None = None) -> int:
        """How many sliding windows begin within a clip's length. Without any step, the clips tile the video."""
        step = self.step_seconds or default_step_seconds
        return max(round(4 * self.fine_step_seconds / step), 1) if step else 1

    @property
    def rules(self) -> Convention:
        return CONVENTIONS[self.convention]

    @property
    def crops_per_clip(self) -> int:
        return self.num_crops or (self.paper_crops if self.protocol == "paper" else 1)

    def clips_for(self, seconds: float) -> int:
        """How many clips a video of this length gets."""
        if self.num_clips or self.protocol != "spread":
            return self.num_clips or (self.paper_clips if self.protocol == "paper" else 1)
        affordable = MAX_PIXELS_PER_VIDEO // (self.crops_per_clip * self.num_frames * math.prod(self.crop))
        return max(1, min(math.ceil((seconds - _GRACE_SECONDS) / SECONDS_PER_CLIP), _MOST_SPREAD_CLIPS, affordable))


def per_channel(values: float | list[float]) -> list[float]:
    channels = [float(value) for value in (values if isinstance(values, list | tuple) else [values] * 3)]
    if len(channels) != 3 or max(channels) > 1:
        raise ValueError(f"image_mean and image_std are three numbers on the scale from 0 to 1, got {values}.")
    return channels
