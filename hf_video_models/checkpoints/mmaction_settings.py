"""What an mmaction training checkpoint says about its clips."""

import re
from collections.abc import Mapping

from ..models.base.base_config import Settings
from .files import Checkpoint

_CLIP_OPTIONS = {"clip_len": "num_frames", "frame_interval": "frame_stride"}


def mmaction_clip_settings(checkpoint: Checkpoint) -> Settings:
    """The stored config is Python source, so it is searched and never run."""
    meta = checkpoint.extras.get("meta")
    text = str(meta.get("cfg") or meta.get("config")) if isinstance(meta, Mapping) else ""
    settings: Settings = {
        name: int(match[1])
        for option, name in _CLIP_OPTIONS.items()
        if (match := re.search(rf"\b{option}=(\d+)", text))
    }
    if "frame_uniform=True" in text:
        settings |= {"sampling": "segments", "paper_clips": 1}
    for statistic in ("mean", "std"):
        if (pixels := checkpoint.tensors.get(f"data_preprocessor.{statistic}")) is not None:
            settings[f"image_{statistic}"] = (pixels.double().flatten() / 255).tolist()
    return settings
