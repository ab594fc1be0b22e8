"""Video Swin's preprocessing."""

from ..base.clip_processor import ClipProcessor


class VideoSwinVideoProcessor(ClipProcessor):
    """Turns any video into Video Swin's `pixel_values`.

    The defaults are the authors' for Kinetics.

    Args:
        settings: such as `num_frames`, `frame_stride`, `crop_size` and `protocol`. `docs/video.md` lists them all.

    Example:
        >>> VideoSwinVideoProcessor(num_frames=8, crop_size=32)("clip.mp4")["pixel_values"].shape
        torch.Size([1, 8, 3, 32, 32])
    """

    defaults = {"num_frames": 32, "frame_stride": 2, "convention": "video_swin"}
