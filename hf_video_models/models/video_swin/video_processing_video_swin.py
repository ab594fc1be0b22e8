"""Video Swin's preprocessing."""

from ..base.clip_processor import ClipProcessor


class VideoSwinVideoProcessor(ClipProcessor):
    """The defaults are the authors' for Kinetics."""

    defaults = {"num_frames": 32, "frame_stride": 2, "convention": "video_swin"}
