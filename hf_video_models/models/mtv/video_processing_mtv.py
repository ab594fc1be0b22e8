"""MTV's preprocessing."""

from ..base.clip_processor import ClipProcessor


class MTVVideoProcessor(ClipProcessor):
    """The defaults are the authors' for Kinetics."""

    defaults = {"num_frames": 32, "frame_stride": 2, "image_mean": 0.5, "image_std": 0.5, "convention": "mtv"}
