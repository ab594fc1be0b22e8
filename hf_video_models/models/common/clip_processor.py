"""From any video to a classifier's `pixel_values`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature

from ...video.conventions import CONVENTIONS, CROP_MARGIN
from ...video.frame_source import Indices
from ...video.limits import MAX_FRAMES_PER_CLIP, MAX_PICTURE_PIXELS, require_within
from ...video.reader import VideoReader, opened
from ...video.resizing import Size
from ...video.sampling import ClipRequest, centred_clips, random_clips, random_segment_frames, segment_centres
from .base_processor import VideoProcessor, as_batch
from .clip_settings import ClipSettings


class ClipProcessor(VideoProcessor):
    """Samples, resizes, crops and normalises. `ClipSettings` lists the settings; a call can override any."""

    settings_class = ClipSettings
    model_input_names = ["pixel_values"]

    def preprocess(
        self,
        videos: Any,
        *,
        training: bool = False,
        do_sample_frames: bool = True,
        return_tensors: str | None = "pt",
        **overrides: Any,
    ) -> BatchFeature:
        """`pixel_values` is (batch, frames, 3, height, width), or (batch, views, frames, ...) for several views.

        Args:
            videos: one video or a list of them.
            training: take one random clip and crop, drawn from torch's generator.
            do_sample_frames: if false, the video's frames are the clip.
        """
        settings = self.settings(**overrides)
        random = np.random.default_rng(int(torch.randint(2**62, ()))) if training else None
        batch = []
        for video in as_batch(videos):
            with opened(video) as reader:
                indices = clip_indices(reader, settings, random) if do_sample_frames else np.arange(len(reader))[None]
                require_within("A clip's frame count", indices.shape[1], MAX_FRAMES_PER_CLIP)
                batch.append(_views(reader, indices, settings, random))
        if len({views.shape for views in batch}) > 1:
            raise ValueError("With do_sample_frames=False, the videos of a batch must have equally many frames.")
        pixel_values = normalise(torch.stack(batch).squeeze(1), settings)
        return BatchFeature({"pixel_values": pixel_values}, tensor_type=return_tensors)

    def frame_indices(self, video: Any, **overrides: Any) -> Indices:
        """The frames (clips, frames) that a call with the same arguments reads."""
        with opened(video) as reader:
            return clip_indices(reader, self.settings(**overrides))


def clip_indices(reader: VideoReader, settings: ClipSettings, random: np.random.Generator | None = None) -> Indices:
    part = reader.frames_between(settings.start_seconds, settings.end_seconds)
    convention = CONVENTIONS[settings.convention]
    request = ClipRequest(len(part), reader.fps, settings.num_frames, settings.frame_stride, settings.views[0])
    by_segments = settings.sampling == "segments"
    if random is not None:
        indices = (random_segment_frames if by_segments else random_clips)(replace(request, num_clips=1), random)
    elif by_segments:
        indices = segment_centres(request)
    else:
        indices = convention.test_clips(request) if settings.protocol == "paper" else centred_clips(request)
    return part.start + convention.within_video(indices, len(part))


def frame_resizer(size: Size, settings: ClipSettings) -> Callable[[torch.Tensor], torch.Tensor]:
    """What brings a frame of `size` to the size from which crops are cut."""
    convention = CONVENTIONS[settings.convention]
    margin = convention.test_margin if settings.protocol == "paper" else CROP_MARGIN
    if settings.shortest_edge is not None:
        margin = settings.shortest_edge / min(settings.crop)
    new_size = convention.resized_size(size, settings.crop, margin)
    require_within(
        "The pixel count of this very narrow video, once resized,", new_size[0] * new_size[1], MAX_PICTURE_PIXELS
    )
    return lambda frame: frame if new_size == size else convention.resize(frame, new_size)


def crops(frames: torch.Tensor, settings: ClipSettings) -> list[torch.Tensor]:
    size = (frames.shape[-2], frames.shape[-1])
    corners = CONVENTIONS[settings.convention].crop_corners(size, settings.crop, settings.views[1])
    return [_cut(frames, top, left, settings.crop) for top, left in corners]


def normalise(levels: torch.Tensor, settings: Any) -> torch.Tensor:
    """From RGB grey levels (..., 3, height, width) to the model's input."""
    if getattr(settings, "channel_order", "rgb") == "bgr":
        levels = levels.flip(-3)
    mean, std = torch.tensor([settings.image_mean, settings.image_std], device=levels.device)[..., None, None] * 255
    return levels.to(torch.float32, copy=True).sub_(mean).div_(std)


def _views(
    reader: VideoReader, indices: Indices, settings: ClipSettings, random: np.random.Generator | None
) -> torch.Tensor:
    """Grey levels (views, frames, 3, height, width), the crops of one clip side by side."""
    if random is not None:
        settings = replace(settings, protocol="single")
    frames = reader.frames_at(indices.ravel(), frame_resizer((reader.height, reader.width), settings))
    clips = frames.unflatten(0, indices.shape)
    if random is None:
        return torch.stack(crops(clips, settings), dim=1).flatten(0, 1).float()
    top, left = random.integers(np.subtract(clips.shape[-2:], settings.crop) + 1)
    return _cut(clips, top, left, settings.crop).float()


def _cut(frames: torch.Tensor, top: int, left: int, size: Size) -> torch.Tensor:
    return frames[..., top : top + size[0], left : left + size[1]]
