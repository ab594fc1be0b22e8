"""A tracked object's own video: crops that follow its box."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torchvision.transforms.v2 import functional as transforms

from ..models.base.clip_settings import ClipSettings
from ..models.base.clip_windows import Window, file_windows
from ..models.base.results import Progress, TrackResult
from ..video.reader import VideoReader
from ..video.resizing import Size

_MARGIN = 1.5  # the crop's side over the box's longer one
_SMOOTHING_SECONDS = 0.5  # a trembling crop would look like motion
_LONGEST_GAP_SECONDS = 0.5


@dataclass
class Appearance:
    """A stretch in which one object is visible. `boxes` has one row for each frame from `first_frame` on."""

    object_id: int
    start: float
    end: float
    first_frame: int
    boxes: np.ndarray

    def crop(self, size: Size, index: int, frame: torch.Tensor) -> torch.Tensor:
        """It is moved into the picture where it would leave it."""
        x, y, w, h = self.boxes[np.clip(index - self.first_frame, 0, len(self.boxes) - 1)]
        limits = np.array(frame.shape[1:])
        scale = min(_MARGIN * max(h / size[0], w / size[1]), *(limits / size))
        extent = np.maximum(np.multiply(size, scale).astype(int), 1)
        top, left = np.clip((y + h / 2, x + w / 2) - extent / 2, 0, limits - extent).round().astype(int).tolist()
        return transforms.resized_crop(frame, top, left, *extent.tolist(), list(size), antialias=True)


def object_windows(
    tracks: Iterable[TrackResult], reader: VideoReader, settings: ClipSettings, progress: Progress
) -> Iterator[tuple[int, Iterator[Window]]]:
    """For each time that an object is visible: its id, and sliding windows over its crops."""
    if settings.crops_per_clip > 1:
        raise ValueError("A tracked object has one crop, so leave out num_crops.")
    for seen in _appearances(tracks, reader):
        start, end = max(seen.start, settings.start_seconds or 0), min(seen.end, settings.end_seconds or np.inf)
        if start < end:
            part, cut = replace(settings, start_seconds=start, end_seconds=end), partial(seen.crop, settings.crop)
            yield seen.object_id, file_windows(reader, part, overlapping=True, progress=progress, cut=cut)


def _appearances(tracks: Iterable[TrackResult], reader: VideoReader) -> Iterator[Appearance]:
    from scipy.ndimage import uniform_filter1d  # slow to import

    by_object: dict[int, dict[int, list[float]]] = defaultdict(dict)
    try:
        for result in tracks:
            x, y, w, h = map(float, result["box"])
            if result.get("visible", True):
                by_object[int(result["object_id"])][int(result["frame"])] = [x, y, w, h]
    except (TypeError, KeyError, ValueError) as error:
        raise ValueError("tracks must be a tracker's results, each with frame, object_id and box.") from error
    for object_id, boxes in sorted(by_object.items()):
        frames = np.array(sorted(boxes))
        if not 0 <= frames[0] <= frames[-1] < len(reader):
            raise ValueError(f"The tracks reach frame {frames[-1]}, but {reader.name} has {len(reader)} frames.")
        gaps = np.flatnonzero(np.diff(frames) > max(_LONGEST_GAP_SECONDS * reader.fps, 1))
        for seen in np.split(frames, gaps + 1):
            first, stop = int(seen[0]), int(seen[-1]) + 1
            known = np.array([boxes[index] for index in seen.tolist()])
            filled = np.column_stack([np.interp(range(first, stop), seen, values) for values in known.T])
            smooth = uniform_filter1d(filled, round(_SMOOTHING_SECONDS * reader.fps) | 1, axis=0, mode="nearest")
            end = float(reader.timestamps_at([stop])) if stop < len(reader) else reader.duration_seconds
            yield Appearance(object_id, float(reader.timestamps_at([first])), end, first, smooth)
