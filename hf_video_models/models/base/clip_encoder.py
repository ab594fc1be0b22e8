"""The seam between whatever looks at clips and whatever uses their features."""

import math
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from typing import Protocol

import torch

from ...files.fingerprints import fingerprint
from ...files.messages import logger
from .clip_processor import normalise
from .clip_settings import ClipSettings
from .encoder_output import pooled_features
from .feeding import clips_at_once
from .pretrained import VideoPreTrainedModel
from .weights import model_fingerprint, weights_identity

_FEATURE_SETTINGS = (
    *("num_frames", "frame_stride", "step_seconds", "crop_size", "shortest_edge", "num_crops"),
    *("image_mean", "image_std", "channel_order", "convention"),
)


class ClipEncoder(Protocol):
    """Maps clips (clips, frames, 3, height, width), made by its `settings`, to features (clips, width)."""

    settings: ClipSettings
    width: int
    device: torch.device
    batch_size: int  # in clips

    @property
    def fingerprint(self) -> str:
        """Changes with the weights, the config and every setting."""

    @property
    def extractor(self) -> str:
        """Names the kind of its features, whatever part of a video they are of. Feature files store it."""

    def __call__(self, clips: torch.Tensor) -> torch.Tensor: ...


def encode_pixels(encoder: ClipEncoder, groups: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
    """The features of each group of clips. They travel as grey levels, a quarter of the bytes of normalised ones."""
    if not groups:
        return []
    pixels = torch.cat([group.to(encoder.device, non_blocking=encoder.device.type == "cuda") for group in groups])
    return encoder(normalise(pixels, encoder.settings)).split([len(group) for group in groups])


class Head(Protocol):
    """Maps the features (views, width) of one video's views to a score for each label."""

    labels: Sequence[str]
    is_multi_label: bool

    def __call__(self, features: torch.Tensor) -> torch.Tensor: ...


class ModelEncoder:
    """The `ClipEncoder` of one of our base models."""

    def __init__(self, module: VideoPreTrainedModel, settings: ClipSettings) -> None:
        self._module, self.settings = module, settings
        self.width, self.device = module.config.pooled_size, module.device
        pixels_per_clip = 3 * settings.num_frames * math.prod(settings.crop)
        self.batch_size = module.clips_at_once or clips_at_once(self.device, pixels_per_clip)

    @cached_property
    def fingerprint(self) -> str:
        # A detector's further settings, such as its threshold, change no feature.
        of_clips = {setting.name: getattr(self.settings, setting.name) for setting in fields(ClipSettings)}
        return fingerprint(model_fingerprint(self._module), of_clips)

    @cached_property
    def extractor(self) -> str:
        protocol = "paper" if self.settings.protocol == "paper" else "single"  # windows are the same under "spread"
        settings = {name: getattr(self.settings, name) for name in _FEATURE_SETTINGS}
        squeezed = {} if self.settings.keep_aspect else {"keep_aspect": False}  # stored names lack the default
        return weights_identity(self._module, settings | {"protocol": protocol} | squeezed)

    @torch.no_grad()
    def __call__(self, clips: torch.Tensor) -> torch.Tensor:
        """When the device's memory runs out, `batch_size` is halved for good."""
        while True:
            try:
                return torch.cat([self._encode(batch.to(self.device)) for batch in clips.split(self.batch_size)])
            except torch.OutOfMemoryError as error:
                if min(self.batch_size, len(clips)) == 1:
                    raise MemoryError(f"One clip does not fit on {self.device}. Try bfloat16, or the CPU.") from error
            self.batch_size = min(self.batch_size, len(clips)) // 2
            logger.warning(f"The device's memory ran out, so the batch size is now {self.batch_size}.")

    def _encode(self, clips: torch.Tensor) -> torch.Tensor:
        return pooled_features(self._module, clips)
