"""`pipeline("video-feature-extraction")`"""

from typing import Any

import torch

from ..models.base.clip_windows import Progress
from ..models.base.feature_extraction import extract_features
from .base_pipeline import VideoPipeline


class VideoFeatureExtractionPipeline(VideoPipeline):
    def run(self, video: Any, *, progress: Progress = None, **settings: Any) -> dict[str, torch.Tensor | None]:
        """`features` (clips, channels), and `timestamps` (clips,) of each clip's middle in seconds."""
        found = extract_features(self.model.base_model, video, self.window_settings(settings), progress=progress)
        return {"features": found.values, "timestamps": found.timestamps}
