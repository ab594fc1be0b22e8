"""What an mmaction training checkpoint says about its clips."""

import re
from collections.abc import Mapping
from typing import Any

from .files import Checkpoint

_CLIP_OPTIONS = {"clip_len": "num_frames", "frame_interval": "frame_stride"}


def mmaction_clip_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """The stored config is Python source, so it is searched and never run."""
    meta = checkpoint.extras.get("meta")
    text = str(meta.get("cfg") or meta.get("config")) if isinstance(meta, Mapping) else ""
    settings: dict[str, Any] = {
        name: int(match[1])
        for option, name in _CLIP_OPTIONS.items()
        if (match := re.search(rf"\b{option}=(\d+)", text))
    }
    if "frame_uniform=True" in text:
        settings |= {"sampling": "segments", "paper_clips": 1}
    for statistic in ("mean", "std"):
        if (levels := checkpoint.tensors.get(f"data_preprocessor.{statistic}")) is not None:
            settings[f"image_{statistic}"] = (levels.double().flatten() / 255).tolist()
    return settings
