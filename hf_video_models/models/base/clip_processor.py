"""From any video to a classifier's `pixel_values`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch
from transformers import BatchFeature
from transformers.image_utils import SizeDict

from ...files.limits import MAX_FRAMES_PER_CLIP, require_within
from ...video.frame_source import Indices
from ...video.random_crops import random_region, region_resizer
from ...video.reader import Video, VideoReader, opened
from ...video.resizing import Size
from ...video.sampling import SAMPLERS, ClipRequest, segment_centres
from ...video.steady_rate import SteadyRate
from .base_processor import VideoProcessor, as_batch
from .clip_settings import ClipSettings
from .view_batches import stack_views

_LONGEST_PICTURE = 30  # in crops. Of a longer one, only the ends and the middle are resized.


class Normalisation(Protocol):
    image_mean: list[float]
    image_std: list[float]


class ClipProcessor(VideoProcessor[ClipSettings]):
    """Samples, resizes, crops and normalises. `ClipSettings` lists the settings; a call can override any."""

    task = "video-classification"
    settings_class = ClipSettings
    model_input_names = ["pixel_values"]

    @property
    def size(self) -> SizeDict:
        """The height and width of the model's picture, under the name that transformers' guides read."""
        height, width = self.settings().crop
        return SizeDict(height=height, width=width)

    def __call__(
        self,
        videos: Video | Sequence[Video] | None = None,
        *,
        images: Video | Sequence[Video] | None = None,
        **settings: Any,
    ) -> BatchFeature:
        """See `preprocess`. `images` is the name under which stock image processors take a video's frames."""
        source = images if videos is None else videos
        if source is None or not (videos is None or images is None):
            raise ValueError("Pass a video or a list of videos, either as videos or as images.")
        if not _is_called_by_the_stock_pipeline():
            return self.preprocess(source, **settings)
        if len(as_batch(source)) > 1:
            raise ValueError(
                f"transformers' pipeline takes a {type(videos).__name__} for one video, and would answer for the "
                "first only. Pass the videos as a list, such as list(dataset['video'])."
            )
        # It joins a batch's inputs along their first axis, so the views must lie along that one.
        pixel_values = self.preprocess(source, **settings)["pixel_values"]
        views = pixel_values.reshape(-1, *pixel_values.shape[-4:])
        return BatchFeature({"pixel_values": views, "view_counts": torch.tensor([len(views)])})

    def preprocess(
        self,
        videos: Video | Sequence[Video],
        *,
        training: bool = False,
        do_sample_frames: bool = True,
        return_tensors: str | None = "pt",
        **settings: Any,
    ) -> BatchFeature:
        """`pixel_values` is (batch, frames, 3, height, width), or (batch, views, frames, ...) for several views.

        If the videos get different numbers of views, `view_counts` tells the model which views are padding.

        Args:
            videos: one video or a list of them.
            training: take one random clip and crop, drawn from torch's generator.
            do_sample_frames: if false, the video's frames are the clip. An array or a list of exactly `num_frames`
                pictures is the clip in any case.
        """
        chosen = self.settings(**settings)
        random = np.random.default_rng(int(torch.randint(2**62, ()))) if training else None
        batch = []
        for video in as_batch(videos):
            with opened(video, chosen.source_fps) as reader:
                indices = _chosen_frames(reader, chosen, do_sample_frames, random)
                require_within("A clip's frame count", indices.shape[1], MAX_FRAMES_PER_CLIP)
                batch.append(_views(reader, indices, chosen, random))
        if len({views.shape[1] for views in batch}) > 1:
            raise ValueError("With do_sample_frames=False, the videos of a batch must have equally many frames.")
        inputs = stack_views(batch, "pixel_values")
        inputs["pixel_values"] = normalise(inputs["pixel_values"].squeeze(1), chosen)
        return BatchFeature(inputs, tensor_type=return_tensors)

    def grey_levels(self, reader: VideoReader) -> torch.Tensor:
        """One video's views (views, frames, 3, height, width), not yet normalised."""
        settings = self.settings()
        return _views(reader, _chosen_frames(reader, settings, True, None), settings, None)

    def frame_indices(self, video: Video, **settings: Any) -> Indices:
        """The frames (clips, frames) that a call with the same arguments reads."""
        chosen = self.settings(**settings)
        with opened(video, chosen.source_fps) as reader:
            return _chosen_frames(reader, chosen, True, None)


def _is_called_by_the_stock_pipeline() -> bool:
    """It passes nothing that a user could not pass too, so look at who called `__call__`."""
    frame = inspect.currentframe()
    caller = frame and frame.f_back and frame.f_back.f_back
    owner = caller.f_locals.get("self") if caller and caller.f_code.co_name == "preprocess" else None
    return any(base.__name__ == "VideoClassificationPipeline" for base in type(owner).__mro__)


def _chosen_frames(
    reader: VideoReader, settings: ClipSettings, may_sample: bool, random: np.random.Generator | None
) -> Indices:
    part = reader.frames_between(settings.start_seconds, settings.end_seconds)
    is_a_clip = reader.is_given_frames and len(reader) == settings.num_frames
    if not may_sample or (is_a_clip and len(part) == len(reader)):
        return np.array([part])
    return clip_indices(reader, settings, random)


def clip_indices(reader: VideoReader, settings: ClipSettings, random: np.random.Generator | None = None) -> Indices:
    by_segments = settings.sampling != "strided"
    if settings.protocol == "paper" and random is None:  # the authors count frames, whatever their times are
        part, convention = reader.frames_between(settings.start_seconds, settings.end_seconds), settings.rules
        request = ClipRequest(len(part), reader.fps, settings.num_frames, settings.frame_stride, settings.clips_for(0))
        indices = segment_centres(request) if by_segments else convention.test_clips(request)
        return part.start + convention.within_video(indices, len(part))
    steady = SteadyRate(reader, settings.start_seconds, settings.end_seconds)
    request = ClipRequest(steady.length, steady.fps, settings.num_frames, settings.frame_stride)
    fixed_clips, random_clips = SAMPLERS[settings.sampling]
    if random is not None:
        return steady.frames(random_clips(request, random))
    request = replace(request, num_clips=settings.clips_for(steady.length / steady.fps))
    return steady.frames(fixed_clips(request))


def random_clip(reader: VideoReader, settings: ClipSettings, random: np.random.Generator) -> torch.Tensor:
    """A normalised clip (frames, 3, height, width), from any time and any place in the picture."""
    return normalise(_views(reader, clip_indices(reader, settings, random), settings, random)[0], settings)


def frame_cropper(size: Size, settings: ClipSettings) -> Callable[[torch.Tensor], torch.Tensor]:
    """What makes the crops (crops, 3, height, width) of a frame of `size`."""
    convention, new_size = settings.rules, settings.resized_size(size)
    for axis in (0, 1):
        piece = -(-size[axis] * settings.crop[axis] * _LONGEST_PICTURE // (6 * new_size[axis]))
        if size[axis] > 6 * piece:
            return _shortened(size, axis, piece, settings)
    corners = np.array(convention.crop_corners(new_size, settings.crop, settings.crops_per_clip))
    first, (height, width) = corners.min(0), settings.crop
    rows, columns = map(slice, first, corners.max(0) + settings.crop, strict=True)

    def crops(frame: torch.Tensor) -> torch.Tensor:
        part = frame[:, rows, columns] if new_size == size else convention.resize(frame, new_size, (rows, columns))
        return torch.stack([part[:, top : top + height, left : left + width] for top, left in corners - first])

    return crops


def crop_regions(size: Size, settings: ClipSettings) -> list[tuple[float, float, float, float]]:
    """Where the crops lie in a frame of `size`: left, top, right and bottom, as fractions."""
    (height, width), (rows, columns) = settings.resized_size(size), settings.crop
    corners = settings.rules.crop_corners((height, width), settings.crop, settings.crops_per_clip)
    return [(left / width, top / height, (left + columns) / width, (top + rows) / height) for top, left in corners]


def _shortened(size: Size, axis: int, piece: int, settings: ClipSettings) -> Callable[[torch.Tensor], torch.Tensor]:
    """Resizing all of a very narrow picture would take gigabytes."""
    spare = size[axis] - piece
    kept = (torch.tensor([[0], [spare // 2], [spare]]) + torch.arange(piece)).flatten()
    crops = frame_cropper((len(kept), size[1]) if axis == 0 else (size[0], len(kept)), settings)
    return lambda frame: crops(frame.index_select(1 + axis, kept))


def normalise(pixels: torch.Tensor, settings: Normalisation) -> torch.Tensor:
    """From RGB grey levels (..., 3, height, width) to the model's input."""
    if getattr(settings, "channel_order", "rgb") == "bgr":
        pixels = pixels.flip(-3)
    mean, std = torch.tensor([settings.image_mean, settings.image_std], device=pixels.device)[..., None, None] * 255
    return pixels.to(torch.float32, copy=True).sub_(mean).div_(std)


def _views(
    reader: VideoReader, indices: Indices, settings: ClipSettings, random: np.random.Generator | None
) -> torch.Tensor:
    """Grey levels (views, frames, 3, height, width), the crops of one clip side by side."""
    size = reader.height, reader.width
    if random is not None:
        margin = replace(settings, protocol="single").margin
        region = random_region(size, settings.crop if settings.keep_aspect else size, margin, random)
        resize = region_resizer(region, settings.crop, settings.rules)
        return reader.frames_at(indices.ravel(), resize).unflatten(0, indices.shape)
    cropped = reader.frames_at(indices.ravel(), frame_cropper(size, settings))
    return cropped.unflatten(0, indices.shape).transpose(1, 2).flatten(0, 1)
