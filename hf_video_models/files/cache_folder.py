"""Where things are kept that can be made again."""

import os
from pathlib import Path

from huggingface_hub import constants


def cache_folder() -> Path:
    return Path(os.environ.get("HF_VIDEO_CACHE") or Path(constants.HF_HOME, "hf-video-models"))
