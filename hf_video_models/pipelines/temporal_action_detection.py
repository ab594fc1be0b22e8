"""`pipeline("temporal-action-detection")`"""

from typing import Any

from ..models.base.base_config import refuse_idle
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from ..models.base.results import Segment
from ..video.reader import Video
from .base_pipeline import VideoPipeline


class TemporalActionDetectionPipeline(VideoPipeline):
    """Finds when each action starts and ends, as `{"start", "end", "label", "score"}` in seconds.

    It takes a video, or its features as an array or a file.

    Options:
        threshold: the least score that is reported.
        nms, nms_threshold: `"hard"` or `"soft"` suppression of overlapping detections, above this IoU.
        video_labels: scores of the whole video's labels. Each segment then gets the best two of them.
        batch_size: how many clips the backbone, and how many windows the detector, takes at once.
        start_seconds, end_seconds: use only this part of the video.
        source_fps: the frame rate of a folder of frames, an array or a list of pictures.
        progress: called with the clips done and their total.
        step_seconds, window_steps, window_overlap: settings of the processor.

    Example:
        >>> detect = pipeline("temporal-action-detection", model="my_detector")
        >>> sorted(detect("clip.mp4", threshold=0, nms="soft")[0])
        ['end', 'label', 'score', 'start']
    """

    def run(self, video: Video, **settings: Any) -> list[Segment]:
        refuse_idle(settings, WHOLE_VIDEO_SETTINGS, "sliding windows")
        return self.video_processor.detect(self.model, video, **settings)
