"""The processor of a wrapped stock model."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from ...files.model_folders import PROCESSOR_NAMES
from ...files.ownership import CLIP_SETTINGS_KEY
from ..base.base_config import require_choice
from ..base.clip_processor import ClipProcessor
from ..base.clip_settings import ClipSettings
from ..base.saved_code import is_checkpoint_folder, saving_folder

# The stock processor decides these.
PIXEL_SETTINGS = ("crop_size", "shortest_edge", "keep_aspect", "image_mean", "image_std", "channel_order", "convention")


@dataclass
class HubClipSettings(ClipSettings):
    """
    Args:
        stock_files: of a stock classifier, the content of its own processor's files, by their names.
    """

    sampling: str = "spanning"
    convention: str = "transformers_bilinear"
    stock_files: dict[str, dict] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.stock_files or ():
            require_choice("The name of a processor's file", name, PROCESSOR_NAMES)


class HubEncoderVideoProcessor(ClipProcessor):
    """Gives a stock model the pixels that its own processor would, from any video that our reader opens.

    Args:
        settings: those of `ClipSettings`. `load_model` takes them from the stock processor.

    Example:
        >>> HubEncoderVideoProcessor(num_frames=4, crop_size=32)("clip.mp4")["pixel_values"].shape
        torch.Size([1, 4, 3, 32, 32])
    """

    settings_class = HubClipSettings

    def save_pretrained(
        self, save_directory: str | os.PathLike, push_to_hub: bool = False, **kwargs: object
    ) -> list[str]:
        """A stock classifier's processor is saved as it came, with our further settings under one more key."""
        if self.stock_files is None or is_checkpoint_folder(save_directory):
            return super().save_pretrained(save_directory, push_to_hub, **kwargs)
        if push_to_hub:
            raise ValueError("Save a stock classifier first, and upload the folder with publish().")
        own = {
            name: value for name, value in vars(self.settings()).items() if name not in (*PIXEL_SETTINGS, "stock_files")
        }
        with saving_folder(save_directory, push_to_hub) as folder:
            Path(folder).mkdir(parents=True, exist_ok=True)
            for name, content in self.stock_files.items():
                Path(folder, name).write_text(json.dumps(content | {CLIP_SETTINGS_KEY: own}, indent=2))
        return [str(Path(save_directory, name)) for name in self.stock_files]
