"""TimeSformer: a ViT whose layers also attend over time.

Between layers, patches are (batch, frames, rows, columns, width) and class tokens (batch, 1, width).
With space-only attention, each frame has its own class token.
"""

import math
from typing import Any

import torch
from einops import rearrange
from torch import nn
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.utils import can_return_tuple

from ..base.classification import VideoClassifier
from ..base.encoder_output import ClipEncoderOutput, Recorder, checked_clips
from ..base.pretrained import VideoPreTrainedModel
from ..layers.attention import Maps, SelfAttention
from ..layers.layers import Mlp, Table, drop_path, resize_grid, resize_positions, rising_rates
from ..layers.linear import Linear, is_plain, linear
from ..layers.token_merging import merge_places
from .configuration_timesformer import ATTENTION_SCHEMES, TimeSformerConfig
from .token_groups import TokenGroups
from .video_processing_timesformer import TimeSformerVideoProcessor

Tokens = tuple[torch.Tensor, torch.Tensor]

STOCK_RENAMES = {
    r"embeddings\.cls_token$": "embeddings.class_token.weight",
    r"embeddings\.position_embeddings$": "embeddings.positions.weight",
    r"embeddings\.time_embeddings$": "embeddings.times.weight",
    r"patch_embeddings\.projection\.": "patches.",
    r"encoder\.layer\.": "layers.",
    r"\.temporal_layernorm\.": ".added_steps.0.norm.",
    r"\.temporal_attention\.attention\.qkv\.": ".added_steps.0.attention.qkv.",
    r"\.temporal_attention\.output\.dense\.": ".added_steps.0.attention.projection.",
    r"\.temporal_dense\.": ".added_steps.0.output.",
    r"\.layernorm_before\.": ".attention_norm.",
    r"\.attention\.attention\.qkv\.": ".attention.qkv.",
    r"\.attention\.output\.dense\.": ".attention.projection.",
    r"\.layernorm_after\.": ".mlp_norm.",
    r"\.intermediate\.dense\.": ".mlp.up.",
    r"\.output\.dense\.": ".mlp.down.",
    r"\blayernorm\.": "norm.",
}


class TimeSformerEmbeddings(nn.Module):
    def __init__(self, config: TimeSformerConfig) -> None:
        super().__init__()
        self.config = config
        width, (rows, columns) = config.hidden_size, config.grid_size
        self.patches = nn.Conv2d(config.num_channels, width, config.patch_size, stride=config.patch_size)
        self.class_token = Table(1, 1, width)
        self.positions = Table(1, 1 + rows * columns, width) if config.position_embeddings != "none" else None
        self.times = Table(1, config.num_frames, width, starts_at_zero=True) if config.embeds_time else None

    def tables(self, num_frames: int, grid_size: tuple[int, ...]) -> dict[str, torch.Tensor]:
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
        tables = self.tables(frames, patches.shape[2:4])
        if "positions" in tables:
            class_tokens = class_tokens + tables["positions"][:1]
            patches = patches + tables["positions"][1:].unflatten(0, patches.shape[2:4])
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
        self.output = Linear(config.hidden_size, config.hidden_size, start="zeros")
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
        self.config = config
        self.drop_rate = drop_rate

    def forward(
        self,
        class_tokens: torch.Tensor,
        patches: torch.Tensor,
        sizes: torch.Tensor | None,
        *,
        recorder: Recorder,
        class_only: bool,
    ) -> Tokens:
        """With `class_only`, the returned patches are not updated. `sizes` count the patches in merged places."""
        order = self.config.attention_order
        if order == "time_first":
            patches = self._after_added_steps(patches, recorder)
        class_update, patch_update = self._attend(class_tokens, patches, sizes, recorder.attentions, class_only)
        class_tokens = class_tokens + class_update
        if patch_update is None:
            return class_tokens + self._dropped(
                self.mlp(self.mlp_norm(class_tokens)).flatten(0, 1), class_tokens
            ), patches
        if order == "parallel":
            patches = sum((step(patches, recorder.temporal_attentions) for step in self.added_steps), patches)
        patches = patches + patch_update
        if order == "space_first":
            patches = self._after_added_steps(patches, recorder)

        # One row for each class token, so that stochastic depth is drawn per clip, or per frame if space-only.
        tokens = _joined(
            class_tokens.flatten(0, 1), patches.flatten(1, 3).unflatten(1, (class_tokens.shape[1], -1)).flatten(0, 1)
        )
        tokens = tokens + self._dropped(self.mlp(self.mlp_norm(tokens)), tokens)
        return tokens[:, 0].reshape_as(class_tokens), tokens[:, 1:].reshape_as(patches)

    def _dropped(self, update: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
        return drop_path(update, self.drop_rate, self.training).view_as(like)

    def _after_added_steps(self, patches: torch.Tensor, recorder: Recorder) -> torch.Tensor:
        for step in self.added_steps:
            patches = patches + step(patches, recorder.temporal_attentions)
        return patches

    def _attend(
        self,
        class_tokens: torch.Tensor,
        patches: torch.Tensor,
        sizes: torch.Tensor | None,
        maps: Maps,
        class_only: bool,
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The ViT's attention. A class token joins each of its groups, and its updates are averaged."""
        groups = TokenGroups(self.pattern, patches.shape)
        members = groups.split(patches)
        groups_per_class_token = groups.count // class_tokens.shape[1]
        copies = class_tokens[:, :, None].expand(-1, -1, groups_per_class_token, -1)
        tokens = self.attention_norm(_joined(copies.flatten(0, 2), members))
        bias = groups.padding_bias(patches.device, with_class_token=True)
        if sizes is not None:  # a merged token draws the attention that its patches would have
            weights = groups.split(sizes[:, None, None, :, None].expand(*patches.shape[:-1], 1))[..., 0]
            bias = nn.functional.pad(weights.log(), (1, 0))[:, None, None]
        update = self.attention(tokens, bias, maps, queries=slice(1) if class_only else None)
        update = drop_path(update, self.drop_rate, self.training)
        return update[:, 0].reshape_as(copies).mean(2), None if class_only else groups.merge(update[:, 1:])


def _joined(class_tokens: torch.Tensor, members: torch.Tensor) -> torch.Tensor:
    return torch.cat([class_tokens[:, None], members], dim=1)


def _as_sequence(class_tokens: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
    """The authors' order: class tokens, then patches by row, column and frame."""
    return torch.cat([class_tokens, rearrange(patches, "b t y x c -> b (y x t) c")], dim=1)


class TimeSformerPreTrainedModel(VideoPreTrainedModel):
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
    def foreign_key_mapping(cls, saved_config: dict[str, Any]) -> dict[str, str] | None:
        return STOCK_RENAMES if saved_config.get("is_stock_checkpoint") else None

    def input_layers(self) -> list[nn.Module]:
        return [self.base_model.embeddings.patches]


class TimeSformerModel(TimeSformerPreTrainedModel):
    def __init__(self, config: TimeSformerConfig) -> None:
        super().__init__(config)
        self.embeddings = TimeSformerEmbeddings(config)
        rates = rising_rates(config.drop_path_rate, config.num_hidden_layers)
        self.layers = nn.ModuleList(TimeSformerLayer(config, rate) for rate in rates)
        self.norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.post_init()

    def resized_weights(self, config: TimeSformerConfig) -> dict[str, torch.Tensor]:
        tables = self.embeddings.tables(config.num_frames, config.grid_size)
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
        sizes = None
        for layer in self.layers:
            if recorder.hidden_states is not None:
                recorder.keep(_as_sequence(class_tokens, patches))
            class_only = pooled_only and layer is self.layers[-1]
            class_tokens, patches = layer(class_tokens, patches, sizes, recorder=recorder, class_only=class_only)
            if self.config.token_merging and pooled_only and not (self.training or class_only):
                merged, sizes = merge_places(patches.flatten(2, 3), sizes, self.config.token_merging)
                patches = merged[:, :, None]
        if recorder.hidden_states is not None:
            recorder.keep(_as_sequence(class_tokens, patches))

        if self.config.attention_type == "space_only":  # frames are averaged before the norm
            class_tokens, patches = class_tokens.mean(1, keepdim=True), patches.mean(1, keepdim=True)
        last_hidden_state = self.norm(class_tokens if pooled_only else _as_sequence(class_tokens, patches))
        return recorder.output(last_hidden_state, last_hidden_state[:, 0])


class TimeSformerForVideoClassification(TimeSformerPreTrainedModel, VideoClassifier):
    def __init__(self, config: TimeSformerConfig) -> None:
        super().__init__(config)
        self.timesformer = TimeSformerModel(config)
        self.classifier = Linear(config.pooled_size, config.num_labels)
        self.post_init()
