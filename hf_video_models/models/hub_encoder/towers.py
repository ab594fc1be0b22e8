"""One adapter for each kind of stock model. A tower maps clips to features (batch, steps, width)."""

import copy
from typing import ClassVar

import torch
import transformers
from torch import nn
from torch.nn import functional
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel

from ..base.base_config import Settings, require_choice
from ..layers.linear import use_our_linear_layers


class Tower(nn.Module):
    # The name of the transformers class that builds and loads its kind.
    auto_class: ClassVar[str] = "AutoModel"
    # Whether it gives a feature for each frame, which a head needs to tell their order.
    has_frame_features: ClassVar[bool] = False

    def __init__(self, stock: PreTrainedModel) -> None:
        super().__init__()
        self.stock = use_our_linear_layers(stock)
        if hasattr(stock.base_model, "predictor"):  # V-JEPA 2's, which only its pretraining runs
            stock.base_model.predictor.requires_grad_(False)

    @classmethod
    def build(cls, config: PreTrainedConfig) -> Tower:
        return cls(getattr(transformers, cls.auto_class).from_config(config, **cls.options(config)))

    @classmethod
    def options(cls, config: PreTrainedConfig) -> Settings:
        """For the stock model's constructor."""
        has_untrained_pooler = config.model_type in ("vit", "vivit")
        return {"add_pooling_layer": False} if has_untrained_pooler and cls.auto_class == "AutoModel" else {}

    @property
    def width(self) -> int:
        return self.stock.config.hidden_size


class VideoTower(Tower):
    """A stock video model without a head. Its feature is the mean of its tokens."""

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        options = {"skip_predictor": True} if self.stock.config.model_type == "vjepa2" else {}
        return self.stock(clips, **options).last_hidden_state.mean(1, keepdim=True)


class ClassifierTower(Tower):
    """A stock video classifier with its last layer taken out, so that its `logits` are what enters that layer."""

    auto_class = "AutoModelForVideoClassification"

    def __init__(self, stock: PreTrainedModel) -> None:
        super().__init__(stock)
        stock.classifier = nn.Identity()

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        return self.stock(clips).logits.flatten(1)[:, None]  # VideoPrism's have a further axis


class ImageTower(Tower):
    """A stock image model, run on every frame."""

    has_frame_features = True

    @classmethod
    def build(cls, config: PreTrainedConfig) -> Tower:
        if config.model_type == "xclip_vision_model":  # which no Auto class knows
            return cls(transformers.XCLIPVisionModel(config))
        return super().build(config)

    @property
    def width(self) -> int:
        config = self.stock.config
        return getattr(config, "hidden_size", None) or config.hidden_sizes[-1]

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        output = self.stock(clips.flatten(0, 1))
        pooled = output.last_hidden_state[:, 0] if output.pooler_output is None else output.pooler_output
        return pooled.flatten(1).unflatten(0, clips.shape[:2])


class TimmTower(ImageTower):
    @property
    def width(self) -> int:
        return self.stock.timm_model.head_hidden_size

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        model = self.stock.timm_model
        pooled = model.forward_head(model.forward_features(clips.flatten(0, 1)), pre_logits=True)
        return pooled.unflatten(0, clips.shape[:2])


class ImageTextTower(Tower):
    """CLIP or SigLIP. Pictures and texts get features in one space, and a clip's is the mean of its frames'."""

    @property
    def width(self) -> int:
        config = self.stock.config
        return getattr(config, "projection_dim", None) or config.vision_config.hidden_size

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        return self.stock.get_image_features(clips.flatten(0, 1)).pooler_output.unflatten(0, clips.shape[:2])

    def text_features(self, tokens: dict[str, torch.Tensor]) -> torch.Tensor:
        return self.stock.get_text_features(**tokens).pooler_output

    def features_for_texts(self, clips: torch.Tensor) -> torch.Tensor:
        """All that `text_logits` needs to know of each clip: (batch, channels)."""
        return self(clips).mean(1)

    def text_logits(self, features: torch.Tensor, texts: torch.Tensor) -> torch.Tensor:
        """For `features_for_texts` (batch, channels) and `text_features` (texts, width) or (batch, texts, width)."""
        cosines = functional.normalize(texts, dim=-1) @ functional.normalize(features, dim=-1)[..., None]
        return cosines[..., 0] * self.stock.logit_scale.exp() + getattr(self.stock, "logit_bias", 0)

    def vision_tower(self) -> ImageTower:
        return ImageTower(self.stock.vision_model)


class XClipTower(ImageTextTower):
    """X-CLIP, which joins the frames itself, and adapts each text to the clip's patches before it compares them."""

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        return self.stock.get_video_features(clips).pooler_output[:, None]

    def features_for_texts(self, clips: torch.Tensor) -> torch.Tensor:
        stock = self.stock
        output = stock.get_video_features(clips)
        patches = stock.prompts_visual_layernorm(output.last_hidden_state[:, 1:]).unflatten(0, clips.shape[:2])
        return torch.cat([output.pooler_output, (patches.mean(1) @ stock.prompts_visual_projection).flatten(1)], dim=1)

    def text_logits(self, features: torch.Tensor, texts: torch.Tensor) -> torch.Tensor:
        tokens, texts = features.unflatten(1, (-1, self.width)), texts.expand(len(features), -1, -1)
        return super().text_logits(tokens[:, 0], texts + self.stock.prompts_generator(texts, tokens[:, 1:]))


VIDEO_TYPES = ("videomae", "vivit", "vjepa2", "videoprism_vision_model")
IMAGE_TYPES = ("dinov2", "dinov2_with_registers", "vit", "swin", "resnet", "convnext")
_VISION_TYPES = ("clip_vision_model", "siglip_vision_model", "xclip_vision_model")
TOWERS: dict[str, type[Tower]] = {
    **dict.fromkeys(VIDEO_TYPES, VideoTower),
    **dict.fromkeys(IMAGE_TYPES + _VISION_TYPES, ImageTower),
    "timm_wrapper": TimmTower,
    "clip": ImageTextTower,
    "siglip": ImageTextTower,
    "xclip": XClipTower,
}


def tower_class(model_type: str, architectures: list[str] | None) -> type[Tower]:
    require_choice("The stock model's type", model_type, TOWERS)
    is_classifier = any(name.endswith("ForVideoClassification") for name in architectures or ())
    return ClassifierTower if is_classifier else TOWERS[model_type]


def stock_config_of(settings: Settings) -> PreTrainedConfig:
    return AutoConfig.for_model(**_without_kernels(copy.deepcopy(settings)))


def _without_kernels(settings: Settings) -> Settings:
    """A config can name an attention kernel on the Hub, which transformers would fetch and run."""
    return {
        name: _without_kernels(value) if name.endswith("_config") and isinstance(value, dict) else value
        for name, value in settings.items()
        if "_implementation" not in name
    }
