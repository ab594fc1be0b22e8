"""The settings of CSWinTT's crops and of its tracking loop."""

from dataclasses import dataclass, field

from ..base.base_config import require_positive
from ..base.clip_settings import per_channel


@dataclass
class TrackerSettings:
    """
    Args:
        template_factor, search_factor: a crop's side over the geometric mean of the box's sides.
        update_interval, update_threshold: every so many frames, the online template is cut anew if the
            confidence is above the threshold. The authors use 25 frames for GOT-10k and TrackingNet.
        size_inertia: the share of the previous width and height that a new box keeps. The authors keep none;
            it stops a weak model's box from growing or shrinking away.
        lost_threshold, found_threshold: an object is lost when its score falls below the first, and is found elsewhere
            at the second. Both are shares of its score in the first frame, so a model whose score says nothing never
            loses it. With `lost_threshold=0`, the loop is the authors'.
        motion_spread: how far an object usually moves in a frame, as a share of its size. With it, the nearest of
            several look-alikes wins.
        source_fps: the frame rate of frame folders, arrays and lists of pictures, which state none. By default 30.
    """

    template_size: int = 128
    search_size: int = 384
    template_factor: float = 2.0
    search_factor: float = 5.0
    update_interval: int = 200
    update_threshold: float = 0.5
    size_inertia: float = 0.0
    lost_threshold: float = 0.2
    found_threshold: float = 0.8
    motion_spread: float | None = None
    source_fps: float | None = None
    image_mean: list[float] = field(default_factory=lambda: [0.485, 0.456, 0.406])
    image_std: list[float] = field(default_factory=lambda: [0.229, 0.224, 0.225])

    def __post_init__(self) -> None:
        for name in ("template_size", "search_size", "update_interval"):
            require_positive(name, getattr(self, name))
        if not 0 <= self.lost_threshold <= self.found_threshold:
            raise ValueError(f"lost_threshold must lie from 0 to found_threshold, got {self.lost_threshold}.")
        if self.motion_spread is not None and not self.motion_spread > 0:
            raise ValueError(f"motion_spread must be positive, got {self.motion_spread}.")
        self.image_mean, self.image_std = per_channel(self.image_mean), per_channel(self.image_std)
