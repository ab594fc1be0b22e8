"""What the processors of all our models share: checked settings, saving, and telling a batch from a video."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch
from transformers import BaseVideoProcessor
from transformers.processing_utils import VideosKwargs

from ...video.picture_frames import is_picture
from ...video.reader import Video
from .base_config import Dataclass, Settings, refuse_misspelt, refuse_unknown, require_like_defaults
from .saved_code import FILE_PREFIX, SavesOwnCode, code_reference, copy_code, saving_folder

_FILE_METADATA = ("auto_map", "image_processor_type", "video_processor_type", "processor_class", "format_version")
FORMAT_VERSION = 2


class VideoProcessor[SettingsClass: Dataclass](SavesOwnCode, BaseVideoProcessor):
    """Its attributes are the fields of `settings_class`, a dataclass that checks them."""

    task: ClassVar[str]
    settings_class: type[SettingsClass]
    defaults: ClassVar[dict[str, object]] = {}

    def __init__(self, **settings: Any) -> None:
        # The stock constructor would add its own, unused settings.
        self.__dict__.update(asdict(self._checked(self.defaults | settings)))

    @classmethod
    def setting_names(cls) -> list[str]:
        return [field.name for field in fields(cls.settings_class)]

    @classmethod
    def _checked(cls, settings: Settings) -> SettingsClass:
        refuse_unknown(settings, cls.setting_names(), "processor setting")
        require_like_defaults(cls.settings_class, settings)
        return cls.settings_class(**settings)

    def settings(self, **settings: Any) -> SettingsClass:
        """Its own, checked, with any of them overridden."""
        return self._checked({name: getattr(self, name) for name in self.setting_names()} | settings)

    def plain_settings(self) -> dict[str, object]:
        """Those that are set and that a reader can follow, for a card."""
        return {name: value for name, value in vars(self.settings()).items() if not isinstance(value, dict | None)}

    def replace(self, **settings: Any) -> Self:
        """A copy with other settings."""
        other = copy.copy(self)
        other.__dict__.update(asdict(self.settings(**settings)))
        return other

    def to_dict(self) -> dict[str, object]:
        # The stock pipeline batches and saves only with an image processor, so this class is both kinds.
        cls = self.library_class() if self.library_class().is_whole_architecture() else type(self)
        return asdict(self.settings()) | {
            "format_version": FORMAT_VERSION,
            "video_processor_type": cls.__name__,
            "image_processor_type": cls.__name__,
            "auto_map": dict.fromkeys(("AutoVideoProcessor", "AutoImageProcessor"), code_reference(cls)),
        }

    @classmethod
    def is_whole_architecture(cls) -> bool:
        return cls.__module__.rpartition(".")[2].removeprefix(FILE_PREFIX) not in ("base_processor", "clip_processor")

    @classmethod
    def from_dict(cls, saved: Mapping[str, object], **kwargs: object) -> Self | tuple[Self, dict[str, object]]:
        names = cls.setting_names()
        # Pipelines pass the model's loading options here too.
        refuse_misspelt(kwargs, names, "processor setting")
        if "_from_pipeline" not in kwargs:
            refuse_unknown(kwargs.keys() & VideosKwargs.__annotations__.keys(), names, "processor setting")
        settings = {name: value for name, value in _migrated(dict(saved)).items() if name not in _FILE_METADATA}
        processor = cls(**settings | {name: kwargs.pop(name) for name in names if name in kwargs})
        return (processor, kwargs) if kwargs.pop("return_unused_kwargs", False) else processor

    def save_pretrained(
        self, save_directory: str | os.PathLike, push_to_hub: bool = False, **kwargs: object
    ) -> list[str]:
        with saving_folder(save_directory, push_to_hub) as folder:
            if (saved_class := self.class_to_save(save_directory)) is not None:
                copy_code(saved_class, folder)
            Path(folder).mkdir(parents=True, exist_ok=True)
            self.to_json_file(Path(folder, "preprocessor_config.json"))
            written = super().save_pretrained(os.fspath(folder), push_to_hub, **kwargs)
        return [str(Path(save_directory, Path(file).name)) for file in written]


def _migrated(saved: Settings) -> Settings:
    version = saved.get("format_version", 1)
    if version > FORMAT_VERSION:
        raise ValueError("A newer release of hf-video-models saved this processor. Upgrade to load it.")
    # Version 1 stored its default protocol, which looked only at the middle of a video.
    return saved | {"protocol": "spread"} if version == 1 and saved.get("protocol") == "single" else saved


def as_batch(videos: Video | Sequence[Video]) -> list[Video]:
    """A list of pictures is one video; any other sequence, or an array of five axes, is a batch."""
    if isinstance(videos, np.ndarray | torch.Tensor):
        return list(videos) if videos.ndim == 5 else [videos]
    if isinstance(videos, str | bytes | bytearray | memoryview) or not isinstance(videos, Sequence):
        return [videos]
    return cast(list[Video], list(videos) if len(videos) and not is_picture(videos[0]) else [videos])
