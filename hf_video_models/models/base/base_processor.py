"""What the processors of all our models share: checked settings, saving, and telling a batch from a video."""

import copy
import os
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from transformers import BaseVideoProcessor
from transformers.processing_utils import VideosKwargs

from ...video.picture_frames import is_picture
from .base_config import refuse_misspelt, refuse_unknown, require_like_defaults
from .saved_code import SavesOwnCode, code_reference, copy_code, saving_place

_FILE_METADATA = ("auto_map", "image_processor_type", "video_processor_type", "processor_class", "format_version")
FORMAT_VERSION = 2


class VideoProcessor(SavesOwnCode, BaseVideoProcessor):
    """Its attributes are the fields of `settings_class`, a dataclass that checks them."""

    settings_class: ClassVar[Any]
    defaults: ClassVar[dict[str, Any]] = {}

    def __init__(self, **settings: Any) -> None:
        # The stock constructor would add its own, unused settings.
        self.__dict__.update(asdict(self._checked(self.defaults | settings)))

    @classmethod
    def setting_names(cls) -> list[str]:
        return [field.name for field in fields(cls.settings_class)]

    @classmethod
    def _checked(cls, settings: dict[str, Any]) -> Any:
        refuse_unknown(settings, cls.setting_names(), "processor setting")
        require_like_defaults(cls.settings_class, settings)
        return cls.settings_class(**settings)

    def settings(self, **overrides: Any) -> Any:
        return self._checked({name: getattr(self, name) for name in self.setting_names()} | overrides)

    def replace(self, **changes: Any) -> Self:
        """A copy with other settings."""
        other = copy.copy(self)
        other.__dict__.update(asdict(self.settings(**changes)))
        return other

    def to_dict(self) -> dict[str, Any]:
        # The stock pipeline batches and saves only with an image processor, so this class is both kinds.
        cls = self.library_class()
        return asdict(self.settings()) | {
            "format_version": FORMAT_VERSION,
            "video_processor_type": cls.__name__,
            "image_processor_type": cls.__name__,
            "auto_map": dict.fromkeys(("AutoVideoProcessor", "AutoImageProcessor"), code_reference(cls)),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any], **kwargs: Any) -> Any:
        names = cls.setting_names()
        # Pipelines pass the model's loading options here too.
        refuse_misspelt(kwargs, names, "processor setting")
        if "_from_pipeline" not in kwargs:
            refuse_unknown(kwargs.keys() & VideosKwargs.__annotations__.keys(), names, "processor setting")
        settings = {name: value for name, value in _migrated(saved).items() if name not in _FILE_METADATA}
        processor = cls(**settings | {name: kwargs.pop(name) for name in names if name in kwargs})
        return (processor, kwargs) if kwargs.pop("return_unused_kwargs", False) else processor

    def save_pretrained(self, save_directory: str | os.PathLike, push_to_hub: bool = False, **kwargs: Any) -> list[str]:
        with saving_place(save_directory, push_to_hub) as folder:
            copy_code(self.library_class(), folder)
            self.to_json_file(Path(folder, "preprocessor_config.json"))
            written = super().save_pretrained(os.fspath(folder), push_to_hub, **kwargs)
        return [str(Path(save_directory, Path(file).name)) for file in written]


def _migrated(saved: dict[str, Any]) -> dict[str, Any]:
    version = saved.get("format_version", 1)
    if version > FORMAT_VERSION:
        raise ValueError("A newer release of hf-video-models saved this processor. Upgrade to load it.")
    # Version 1 stored its default protocol, which looked only at the middle of a video.
    return saved | {"protocol": "spread"} if version == 1 and saved.get("protocol") == "single" else saved


def as_batch(videos: Any) -> list[Any]:
    """A list of pictures is one video; any other sequence, or an array of five axes, is a batch."""
    if isinstance(videos, np.ndarray | torch.Tensor):
        return list(videos) if videos.ndim == 5 else [videos]
    is_sequence = isinstance(videos, Sequence) and not isinstance(videos, str | bytes | bytearray | memoryview)
    if is_sequence and len(videos) and not is_picture(videos[0]):
        return list(videos)
    return [videos]
