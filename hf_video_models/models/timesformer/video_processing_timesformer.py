"""TimeSformer's preprocessing."""

from ..base.clip_processor import ClipProcessor


class TimeSformerVideoProcessor(ClipProcessor):
    """The defaults are the authors' for Kinetics."""

    defaults = {
        "num_frames": 8,
        "frame_stride": 32,
        "image_mean": 0.45,
        "image_std": 0.225,
        "convention": "timesformer",
        "paper_clips": 1,
    }
