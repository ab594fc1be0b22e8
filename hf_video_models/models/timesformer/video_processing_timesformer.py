"""TimeSformer's preprocessing."""

from ..base.clip_processor import ClipProcessor


class TimeSformerVideoProcessor(ClipProcessor):
    """Turns any video into TimeSformer's `pixel_values`.

    The defaults are the authors' for Kinetics.

    Args:
        settings: such as `num_frames`, `frame_stride`, `crop_size` and `protocol`. `docs/video.md` lists them all.

    Example:
        >>> TimeSformerVideoProcessor(num_frames=8, crop_size=32)("clip.mp4")["pixel_values"].shape
        torch.Size([1, 8, 3, 32, 32])
    """

    defaults = {
        "num_frames": 8,
        "frame_stride": 32,
        "image_mean": 0.45,
        "image_std": 0.225,
        "convention": "timesformer",
        "paper_clips": 1,
    }
