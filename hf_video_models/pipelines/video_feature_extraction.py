"""`pipeline("video-feature-extraction")`"""

from typing import Any

import torch

from ..models.base.feature_extraction import extract_features
from ..models.base.results import Progress
from ..video.reader import Video
from .base_pipeline import VideoPipeline


class VideoFeatureExtractionPipeline(VideoPipeline):
    """Gives `features` (clips, channels) over sliding windows, and the `timestamps` (clips,) of their middles.

    Options:
        step_seconds: from one window to the next. By default the clips tile the video.
        batch_size: how many windows the model takes at once. By default it suits the device.
        start_seconds, end_seconds: use only this part of the video.
        source_fps: the frame rate of a folder of frames, an array or a list of pictures.
        progress: called with the clips done and their total.
        frame_stride, num_crops: settings of the processor.

    Example:
        >>> embed = pipeline("video-feature-extraction", model="my_model")
        >>> len(embed("clip.mp4", step_seconds=0.5)["features"])
        4
    """

    def run(
        self, video: Video, *, batch_size: int | None = None, progress: Progress = None, **settings: Any
    ) -> dict[str, torch.Tensor | None]:
        found = extract_features(self.window_encoder(settings), video, batch_size=batch_size, progress=progress)
        return {"features": found.values, "timestamps": found.timestamps}
