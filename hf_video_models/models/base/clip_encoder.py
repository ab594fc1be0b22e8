"""The seam between whatever looks at clips and whatever uses their features."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import torch

from ...files.fingerprints import fingerprint
from .clip_settings import ClipSettings
from .encoder_output import pooled_features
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

    @property
    def fingerprint(self) -> str:
        """Changes with the weights, the config and every setting."""

    @property
    def extractor(self) -> str:
        """Names the kind of its features, whatever part of a video they are of. Feature files store it."""

    def __call__(self, clips: torch.Tensor) -> torch.Tensor: ...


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

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(model_fingerprint(self._module), vars(self.settings))

    @cached_property
    def extractor(self) -> str:
        protocol = "paper" if self.settings.protocol == "paper" else "single"  # windows are the same under "spread"
        settings = {name: getattr(self.settings, name) for name in _FEATURE_SETTINGS}
        squeezed = {} if self.settings.keep_aspect else {"keep_aspect": False}  # stored names lack the default
        return weights_identity(self._module, settings | {"protocol": protocol} | squeezed)

    @torch.no_grad()
    def __call__(self, clips: torch.Tensor) -> torch.Tensor:
        return pooled_features(self._module, clips.to(self.device))
