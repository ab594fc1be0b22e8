"""A stock model as one of our clip encoders, and as a classifier."""

import math
import os
import re
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import nn
from transformers import PreTrainedTokenizerBase
from transformers.utils import can_return_tuple

from ..base.backbones import usable_as_backbone
from ..base.classification import VideoClassifier
from ..base.encoder_output import ClipEncoderOutput, checked_clips, in_chunks
from ..base.pretrained import VideoPreTrainedModel
from ..base.runtime_steps import runtime_step
from ..base.saved_code import is_checkpoint_folder
from ..layers.linear import Linear
from .configuration_hub_encoder import NUM_WAVES, HubEncoderConfig
from .stock_folders import save_as_stock
from .towers import ImageTextTower, stock_config_of
from .video_processing_hub_encoder import HubEncoderVideoProcessor

_TEXTS_AT_ONCE = 128
_BETWEEN_WORDS = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z])")


class HubEncoderPreTrainedModel(VideoPreTrainedModel):
    config_class = HubEncoderConfig
    video_processor_class = HubEncoderVideoProcessor
    base_model_prefix = "hub_encoder"
    auto_classes = {
        "AutoModel": "HubEncoderModel",
        "AutoModelForVideoClassification": "HubEncoderForVideoClassification",
    }

    def input_layers(self) -> list[nn.Module]:
        return [next(layer for layer in self.base_model.modules() if isinstance(layer, nn.Conv2d | nn.Conv3d))]


@usable_as_backbone
class HubEncoderModel(HubEncoderPreTrainedModel):
    """A stock model's features of clips (batch, frames, 3, height, width)."""

    has_stock_weights = True

    def __init__(self, config: HubEncoderConfig) -> None:
        super().__init__(config)
        self.tower = config.tower_class.build(stock_config_of(config.stock_settings))
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        pixel_values: torch.Tensor,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        pooled_only: bool = False,
    ) -> ClipEncoderOutput:
        """`last_hidden_state` has a feature for each frame or one for the clip, and `pooler_output` is their mean."""
        if output_hidden_states or output_attentions:
            raise ValueError("For a stock model's hidden states or attentions, load it with transformers' own class.")
        clips = checked_clips(pixel_values, 3, self.dtype)
        if clips.shape[1] != self.config.num_frames and self.config.stock_settings["model_type"].startswith("xclip"):
            raise ValueError(f"X-CLIP takes clips of {self.config.num_frames} frames, got {clips.shape[1]}.")
        steps = self.tower(clips)
        return ClipEncoderOutput(steps, steps.mean(1))


class HubEncoderForVideoClassification(HubEncoderPreTrainedModel, VideoClassifier):
    """What `load_model` makes of a stock video, image or video-text model, and what training one gives.

    A stock classifier keeps its head, and saves itself as a stock folder. A video-text model scores the names of its
    labels. An image model gets a head when it is trained, which reads the frames' mean and how they change.

    Args:
        config: a `HubEncoderConfig`.

    Example:
        >>> model, processor = load_model("microsoft/xclip-base-patch32", labels=["a dog", "a cat"])
        >>> model(**processor("clip.mp4")).logits.shape
        torch.Size([1, 2])
    """

    def __init__(self, config: HubEncoderConfig) -> None:
        super().__init__(config)
        self.hub_encoder = HubEncoderModel(config)
        if config.head == "linear":
            self.classifier = Linear(config.head_size, config.num_labels)
        self.tokenizer: PreTrainedTokenizerBase | None = None
        self.post_init()

    @property
    def architecture_name(self) -> str:
        return self.config.stock_settings["model_type"].removesuffix("_vision_model").removesuffix("_wrapper")

    @property
    def has_strong_features(self) -> bool:
        return True

    @property
    def head_blocks(self) -> list[int]:
        width, size = self.config.hidden_size, self.config.head_size
        return [width, size - width] if size > width else [width]

    @property
    def _text_tower(self) -> ImageTextTower:
        return cast(ImageTextTower, self.hub_encoder.tower)

    def usage_example(self) -> str:
        example = super().usage_example()
        return example.replace(", trust_remote_code=True", "") if self.config.is_stock_classifier else example

    def require_head(self) -> None:
        if self.config.head == "none":
            raise ValueError(
                f"This {self.architecture_name} model gives features, but has no labels for video. Teach it yours with "
                "`hf-video train`, or use a video-text model such as microsoft/xclip-base-patch32."
            )

    def prepare_to_learn_labels(self) -> None:
        """A video-text model loses its text side. Its vision tower's features teach a head more than the joint ones."""
        config, encoder = self.config, self.hub_encoder
        if config.head == "linear":
            return
        if isinstance(encoder.tower, ImageTextTower):
            encoder.tower, self.tokenizer = encoder.tower.vision_tower(), None
            config.update({"stock_config": encoder.tower.stock.config.to_dict(), "hidden_size": encoder.tower.width})
        config.head, config.id2label = "linear", None
        config.num_labels = config.default_num_labels()
        self.classifier = Linear(config.head_size, config.num_labels).to(self.device, self.dtype)
        self.classifier.init_parameters(config.initializer_range)

    def head_features(self, clips: torch.Tensor) -> torch.Tensor:
        return self._head_features(checked_clips(clips, 3, self.dtype))

    @runtime_step
    def _head_features(self, clips: torch.Tensor) -> torch.Tensor:
        if self.config.head == "text":
            return in_chunks(self._text_tower.features_for_texts, clips)
        steps = in_chunks(lambda chunk: self.hub_encoder(chunk, return_dict=True).last_hidden_state, clips)
        return (_waves(steps) if self.hub_encoder.tower.has_frame_features else steps).flatten(1)

    def classify(
        self, pooled: torch.Tensor, labels: torch.Tensor | None = None, is_real: torch.Tensor | None = None
    ) -> dict:
        self.require_head()
        if self.config.head == "linear":
            return super().classify(pooled, labels, is_real)
        texts = self.text_features([self.config.id2label[index] for index in range(self.config.num_labels)])
        return self.score(self.text_logits(pooled, texts), labels, is_real)

    def text_features(self, texts: Sequence[str], template: str = "{}") -> torch.Tensor:
        """(texts, width), in the space of `pooler_output`. A name such as `PullUps` or `pull_ups` is read as words."""
        if self.tokenizer is None:
            raise ValueError("This model has no tokenizer. Load a video-text model with load_model.")
        sentences = [template.replace("{}", _BETWEEN_WORDS.sub(" ", text)) for text in texts]
        # SigLIP pools its last position, so it needs the padding that it was trained with.
        padding = "max_length" if self.architecture_name == "siglip" else "longest"
        length = self._text_tower.stock.config.text_config.max_position_embeddings
        tokens = (
            self.tokenizer(
                sentences[first : first + _TEXTS_AT_ONCE],
                padding=padding,
                truncation=True,
                max_length=length,
                return_tensors="pt",
            )
            for first in range(0, len(sentences), _TEXTS_AT_ONCE)
        )
        return torch.cat([self._text_tower.text_features(batch.to(self.device)) for batch in tokens])

    def text_logits(self, features: torch.Tensor, texts: torch.Tensor) -> torch.Tensor:
        """From `head_features` (batch, views, channels) and `text_features` to (batch, views, texts)."""
        views = features.flatten(0, 1).split(1)  # X-CLIP would hold a copy of every text for each view
        logits = torch.cat([self._text_tower.text_logits(view, texts) for view in views])
        return logits.unflatten(0, features.shape[:2])

    def write_folder(self, save_directory: str | os.PathLike, is_main_process: bool, **settings: Any) -> None:
        if self.config.head == "text":
            raise ValueError("This is an unchanged stock model. Use its own name, or train it and save the result.")
        if self.config.is_stock_classifier and not is_checkpoint_folder(save_directory):
            save_as_stock(self, save_directory, is_main_process, **settings)
        else:
            super().write_folder(save_directory, is_main_process, **settings)


def _waves(steps: torch.Tensor) -> torch.Tensor:
    """The first terms of a cosine transform over the frames. The first is their mean, and the second changes its sign
    when the clip is played backwards."""
    frames = steps.shape[1]
    times = (torch.arange(frames, device=steps.device) + 0.5) / frames
    orders = torch.arange(1 + NUM_WAVES, device=steps.device)[:, None]
    return ((math.pi * orders * times).cos() * (orders < frames) / frames).to(steps.dtype) @ steps
