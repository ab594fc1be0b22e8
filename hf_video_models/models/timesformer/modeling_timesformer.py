"""TimeSformer: a ViT whose layers also attend over time.

Between layers, patches are (batch, frames, rows, columns, width) and class tokens (batch, 1, width).
With space-only attention, each frame has its own class token.
"""

import math
from collections.abc import Mapping

import torch
from einops import rearrange
from torch import nn
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.utils import can_return_tuple

from ..base.backbones import usable_as_backbone
from ..base.classification import VideoClassifier
from ..base.encoder_output import ClipEncoderOutput, Recorder, checked_clips
from ..base.pretrained import Paper, VideoPreTrainedModel
from ..layers.attention import Maps, SelfAttention
from ..layers.layers import (
    LearnedEmbedding,
    Mlp,
    PatchEmbedding,
    drop_path,
    layer_scale,
    optional_norm,
    resize_grid,
    resize_positions,
    rising_rates,
)
from ..layers.linear import Linear, is_plain, linear
from ..layers.token_merging import TokenMerger
from .configuration_timesformer import ATTENTION_SCHEMES, TimeSformerConfig
from .stock_names import STOCK_RENAMES
from .token_groups import TokenGroups
from .video_processing_timesformer import TimeSformerVideoProcessor

Tokens = tuple[torch.Tensor, torch.Tensor]


class TimeSformerEmbeddings(nn.Module):
    def __init__(self, config: TimeSformerConfig) -> None:
        super().__init__()
        self.config = config
        width, (rows, columns) = config.hidden_size, config.grid_size
        self.patches = PatchEmbedding(config.num_channels, width, config.patch_size)
        self.class_token = LearnedEmbedding(1, 1, width)
        self.positions = (
            LearnedEmbedding(1, 1 + rows * columns, width) if config.position_embeddings != "none" else None
        )
        self.times = LearnedEmbedding(1, config.num_frames, width, zero_init=True) if config.embeds_time else None
        self.norm = optional_norm(config, width, config.embedding_norm)

    def resized_embeddings(self, num_frames: int, grid_size: tuple[int, ...]) -> dict[str, torch.Tensor]:
        """The position and time tables for another clip shape. The authors resize to the nearest entry."""
        tables = {}
        if self.positions is not None:
            tables["positions"] = resize_positions(self.positions()[0], self.config.grid_size, grid_size, "nearest")
        if self.times is not None:
            tables["times"] = resize_grid(self.times()[0], (self.config.num_frames,), (num_frames,), "nearest")
        return tables

    def forward(self, clips: torch.Tensor) -> Tokens:
        batch, frames = clips.shape[:2]
        if min(clips.shape[-2:]) < self.config.patch_size:
            raise ValueError(f"Frames of {tuple(clips.shape[-2:])} pixels are smaller than one patch.")
        patches = rearrange(self.patches(clips.flatten(0, 1)), "(b t) c y x -> b t y x c", t=frames).contiguous()
        class_tokens = self.class_token()
        tables = self.resized_embeddings(frames, patches.shape[2:4])
        if "positions" in tables:
            class_tokens = class_tokens + tables["positions"][:1]
            patches = patches + tables["positions"][1:].unflatten(0, patches.shape[2:4])
        class_tokens, patches = self.norm(class_tokens), self.norm(patches)
        if "times" in tables:
            patches = patches + tables["times"][:, None, None]
        return class_tokens.expand(batch, frames if self.config.attention_type == "space_only" else 1, -1), patches


class TimeSformerAddedStep(nn.Module):
    """An attention that the ViT lacks, such as the one over time. The class token takes no part in it.

    The authors' code, unlike the paper, follows it with a second linear layer, which starts at zero.
    """

    def __init__(self, config: TimeSformerConfig, pattern: str, drop_rate: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.attention = SelfAttention(config, config.hidden_size, config.num_attention_heads)
        self.output = Linear(config.hidden_size, config.hidden_size, init="zeros")
        self.pattern = pattern
        self.drop_rate = drop_rate

    def forward(self, patches: torch.Tensor, maps: Maps) -> torch.Tensor:
        groups = TokenGroups(self.pattern, patches.shape)
        tokens = self.norm(groups.split(patches))
        bias = groups.padding_bias(patches.device, with_class_token=False)
        first, second = self.attention.projection, self.output
        has_more_tokens_than_channels = math.prod(patches.shape[1:4]) > patches.shape[-1]
        if not self.training and has_more_tokens_than_channels and is_plain(first) and is_plain(second):
            # Multiplying the two weights is cheaper than applying both.
            weight, offset = linear(second.weight, first.weight.T), second(first.bias)
            return groups.merge(linear(self.attention.mix(tokens, bias, maps), weight, offset))
        return groups.merge(second(drop_path(self.attention(tokens, bias, maps), self.drop_rate, self.training)))


class TimeSformerLayer(GradientCheckpointingLayer):
    def __init__(self, config: TimeSformerConfig, drop_rate: float) -> None:
        super().__init__()
        width = config.hidden_size
        added_patterns, self.pattern = ATTENTION_SCHEMES[config.attention_type]
        self.added_steps = nn.ModuleList(TimeSformerAddedStep(config, name, drop_rate) for name in added_patterns)
        self.attention_norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.attention = SelfAttention(config, width, config.num_attention_heads)
        self.mlp_norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.mlp = Mlp(width, config.intermediate_size, config.hidden_act)
        self.attention_scale, self.mlp_scale = (layer_scale(width, config.layer_scale) for _ in range(2))
        self.config = config
        self.drop_rate = drop_rate

    def forward(
        self,
        class_tokens: torch.Tensor,
        patches: torch.Tensor,
        *,
        recorder: Recorder,
        key_bias: torch.Tensor | None = None,
        class_only: bool = False,
    ) -> Tokens:
        """Attention over time, attention over space, and the MLP. `key_bias` is a `TokenMerger`'s."""
        order = self.config.attention_order
        if order == "time_first":
            patches = self._after_added_steps(patches, recorder)
        if class_only:
            return self._class_tokens_alone(class_tokens, patches, key_bias), patches
        class_update, patch_update = self._vit_attention(class_tokens, patches, key_bias, recorder.attentions)
        if order == "parallel":
            patches = sum((step(patches, recorder.temporal_attentions) for step in self.added_steps), patches)
        class_tokens, patches = class_tokens + class_update, patches + patch_update
        if order == "space_first":
            patches = self._after_added_steps(patches, recorder)
        return self._after_mlp(class_tokens, patches)

    def _after_added_steps(self, patches: torch.Tensor, recorder: Recorder) -> torch.Tensor:
        for step in self.added_steps:
            patches = patches + step(patches, recorder.temporal_attentions)
        return patches

    def _vit_attention(
        self, class_tokens: torch.Tensor, patches: torch.Tensor, key_bias: torch.Tensor | None, maps: Maps
    ) -> Tokens:
        """A class token joins each of its groups, and its updates are averaged."""
        groups = TokenGroups(self.pattern, patches.shape)
        tokens = self.attention_norm(groups.split_with_class_tokens(class_tokens, patches))
        update = self.attention(tokens, groups.attention_bias(key_bias, patches.device), maps)
        update = self._dropped(self.attention_scale(update))
        return _mean_over_groups(update[:, :1], class_tokens), groups.merge(update[:, 1:])

    def _after_mlp(self, class_tokens: torch.Tensor, patches: torch.Tensor) -> Tokens:
        # One row for each class token, so that stochastic depth is drawn per clip, or per frame if space-only.
        own_patches = patches.flatten(1, 3).unflatten(1, (class_tokens.shape[1], -1))
        tokens = torch.cat([class_tokens[:, :, None], own_patches], dim=2).flatten(0, 1)
        tokens = tokens + self._dropped(self._mlp(tokens))
        return tokens[:, 0].reshape_as(class_tokens), tokens[:, 1:].reshape_as(patches)

    def _class_tokens_alone(
        self, class_tokens: torch.Tensor, patches: torch.Tensor, key_bias: torch.Tensor | None
    ) -> torch.Tensor:
        """The rest of a last layer whose patches nobody will read."""
        groups = TokenGroups(self.pattern, patches.shape)
        tokens = self.attention_norm(groups.split_with_class_tokens(class_tokens, patches))
        update = self.attention(tokens, groups.attention_bias(key_bias, patches.device), queries=slice(1))
        class_tokens = class_tokens + _mean_over_groups(self._dropped(self.attention_scale(update)), class_tokens)
        return class_tokens + self._dropped(self._mlp(class_tokens).flatten(0, 1)).view_as(class_tokens)

    def _mlp(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.mlp_scale(self.mlp(self.mlp_norm(tokens)))

    def _dropped(self, update: torch.Tensor) -> torch.Tensor:
        return drop_path(update, self.drop_rate, self.training)


def _mean_over_groups(updates: torch.Tensor, class_tokens: torch.Tensor) -> torch.Tensor:
    return updates.reshape(*class_tokens.shape[:2], -1, class_tokens.shape[-1]).mean(2)


def _as_sequence(class_tokens: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
    """The authors' order: class tokens, then patches by row, column and frame."""
    return torch.cat([class_tokens, rearrange(patches, "b t y x c -> b (y x t) c")], dim=1)


class TimeSformerPreTrainedModel(VideoPreTrainedModel):
    paper = Paper("TimeSformer", "Is Space-Time Attention All You Need for Video Understanding?", "2102.05095")
    config_class = TimeSformerConfig
    video_processor_class = TimeSformerVideoProcessor
    base_model_prefix = "timesformer"
    auto_classes = {
        "AutoModel": "TimeSformerModel",
        "AutoModelForVideoClassification": "TimeSformerForVideoClassification",
    }
    resizable_settings = ("num_frames", "image_size")
    _no_split_modules = ["TimeSformerEmbeddings", "TimeSformerLayer"]

    @classmethod
    def foreign_key_mapping(cls, saved_config: Mapping[str, object]) -> dict[str, str] | None:
        return STOCK_RENAMES if saved_config.get("is_stock_checkpoint") else None

    def input_layers(self) -> list[nn.Module]:
        return [self.base_model.embeddings.patches]


@usable_as_backbone
class TimeSformerModel(TimeSformerPreTrainedModel):
    """TimeSformer without a head, for the features of clips (batch, frames, 3, height, width).

    Args:
        config: a `TimeSformerConfig`.

    Example:
        >>> model = TimeSformerModel(TimeSformerConfig(num_hidden_layers=1, num_frames=2, image_size=32))
        >>> model(torch.randn(1, 2, 3, 32, 32)).pooler_output.shape
        torch.Size([1, 768])
    """

    def __init__(self, config: TimeSformerConfig) -> None:
        super().__init__(config)
        self.embeddings = TimeSformerEmbeddings(config)
        rates = rising_rates(config.drop_path_rate, config.num_hidden_layers)
        self.layers = nn.ModuleList(TimeSformerLayer(config, rate) for rate in rates)
        self.norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.post_init()

    def resized_weights(self, config: TimeSformerConfig) -> dict[str, torch.Tensor]:
        tables = self.embeddings.resized_embeddings(config.num_frames, config.grid_size)
        return {f"embeddings.{name}.weight": table[None] for name, table in tables.items()}

    @can_return_tuple
    def forward(
        self,
        pixel_values: torch.Tensor,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        pooled_only: bool = False,
    ) -> ClipEncoderOutput:
        """`pooler_output` is the class token. With `pooled_only`, `last_hidden_state` holds nothing else."""
        recorder = Recorder(self.config, output_hidden_states, output_attentions)
        pooled_only = pooled_only and recorder.is_idle
        class_tokens, patches = self.embeddings(checked_clips(pixel_values, self.config.num_channels, self.dtype))
        encode = self._encode_for_pooling if pooled_only else self._encode
        class_tokens, patches = encode(class_tokens, patches, recorder)
        if self.config.attention_type == "space_only":  # frames are averaged before the norm
            class_tokens, patches = class_tokens.mean(1, keepdim=True), patches.mean(1, keepdim=True)
        last_hidden_state = self.norm(class_tokens if pooled_only else _as_sequence(class_tokens, patches))
        return recorder.output(last_hidden_state, last_hidden_state[:, 0])

    def _encode(self, class_tokens: torch.Tensor, patches: torch.Tensor, recorder: Recorder) -> Tokens:
        recorder.keep_lazily(_as_sequence, class_tokens, patches)
        for layer in self.layers:
            class_tokens, patches = layer(class_tokens, patches, recorder=recorder)
            recorder.keep_lazily(_as_sequence, class_tokens, patches)
        return class_tokens, patches

    def _encode_for_pooling(self, class_tokens: torch.Tensor, patches: torch.Tensor, recorder: Recorder) -> Tokens:
        """Only the class tokens are right: patches may be merged, and the last layer skips them."""
        merger = TokenMerger(0.0 if self.training else self.config.token_merging)
        *earlier, last = self.layers
        for layer in earlier:
            class_tokens, patches = layer(class_tokens, patches, recorder=recorder, key_bias=merger.key_bias)
            if merger.is_active:
                patches = merger.merge(patches.flatten(2, 3))[:, :, None]
        return last(class_tokens, patches, recorder=recorder, key_bias=merger.key_bias, class_only=True)


class TimeSformerForVideoClassification(TimeSformerPreTrainedModel, VideoClassifier):
    """TimeSformer with a linear head, which says what happens in a video.

    Args:
        config: a `TimeSformerConfig`.

    Example:
        >>> config = TimeSformerConfig(num_hidden_layers=1, num_frames=2, image_size=32)
        >>> inputs = TimeSformerVideoProcessor(num_frames=2, crop_size=32)("clip.mp4")
        >>> TimeSformerForVideoClassification(config)(**inputs).logits.shape
        torch.Size([1, 400])
    """

    parameter_roles = {
        "time_embedding": r"\.times\.",
        "embedding": r"\.(patches|times)\.",
    } | VideoClassifier.parameter_roles

    def __init__(self, config: TimeSformerConfig) -> None:
        super().__init__(config)
        self.timesformer = TimeSformerModel(config)
        self.classifier = Linear(config.pooled_size, config.num_labels)
        self.post_init()

    @property
    def has_strong_features(self) -> bool:
        return self.config.layer_scale or self.config.embedding_norm
