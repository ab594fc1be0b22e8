"""The recipe that turns a video, or its features, into detections."""

from dataclasses import dataclass

from ..base.base_config import require_choice, require_positive
from ..base.clip_settings import ClipSettings


@dataclass
class DetectorSettings(ClipSettings):
    """The clip settings and `step_seconds` describe the backbone's features.

    Args:
        feature_stride, feature_offset, feature_fps: for features from elsewhere, step i lies at
            (i * stride + offset) / fps seconds. A video's own `fps` in the annotations comes first.
        duration_seconds: for features without any other times, the length of their video.
        window_steps, window_overlap: the detector sees this many steps at a time, and windows overlap by this share.
            Dense proposals are trained on such windows, and then run over the whole video.
        resize_steps: instead of windows, resize each whole video to this many steps, as for ActivityNet.
        top_k: how many (query, label) pairs each window keeps.
        nms: `"hard"` or Gaussian `"soft"` suppression within each label, above an IoU of `nms_threshold`.
        nms_sigma: soft suppression multiplies a score by exp(-IoU² / sigma).
        dense_windows: training windows have any length, with a mask. It follows the config's `dense_proposals`.
        voting: a detection's bounds become the mean, by score, of those that nearly agree with it.
        threshold: the least score that is reported. Training chooses it on the validation data.
    """

    feature_stride: int | None = None
    feature_offset: float = 0.0
    feature_fps: float = 30.0
    duration_seconds: float | None = None
    window_steps: int = 128
    window_overlap: float = 0.25
    resize_steps: int | None = None
    top_k: int = 200
    nms: str = "hard"
    nms_threshold: float = 0.4
    nms_sigma: float = 0.5
    dense_windows: bool = False
    voting: bool = False
    threshold: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("window_steps", "top_k"):
            require_positive(name, getattr(self, name))
        require_choice("nms", self.nms, ("hard", "soft"))
        if not self.nms_sigma > 0:
            raise ValueError(f"nms_sigma must be positive, got {self.nms_sigma}.")
        for name in ("window_overlap", "nms_threshold", "threshold"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, got {getattr(self, name)}.")
