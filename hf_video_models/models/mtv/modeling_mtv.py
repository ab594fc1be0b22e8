"""MTV: one ViT per tubelet length, fused on the way, under a small encoder that joins their summaries.

The clip is cut into as many groups as the coarsest view has steps. All attention in the views stays within a group,
so a view's tokens are (batch, groups, length, width).
"""

from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers.utils import can_return_tuple

from ..base.backbones import usable_as_backbone
from ..base.classification import VideoClassifier, classification_loss, merge_views
from ..base.encoder_output import ClipEncoderOutput, Recorder, checked_clips
from ..base.pretrained import Paper, VideoPreTrainedModel
from ..layers.layers import (
    LearnedEmbedding,
    TransformerLayer,
    TubeletEmbedding,
    optional_norm,
    resize_grid,
    resize_positions,
    rising_rates,
)
from ..layers.linear import Linear
from .configuration_mtv import Grid, MTVConfig
from .video_processing_mtv import MTVVideoProcessor
from .view_fusion import CrossViewFusion, MlpFusion, bottleneck_projections
from .view_shortcuts import ViewShortcuts


def _pool(tokens: torch.Tensor, pooling: str) -> torch.Tensor:
    """Summarise (..., length, width) over its length."""
    reduce = {"mean": torch.mean, "max": torch.amax, "sum": torch.sum}.get(pooling)
    return tokens[..., 0, :] if reduce is None else reduce(tokens, -2)  # type: ignore[operator]


def _resized_in_time(tokens: torch.Tensor, steps: int) -> torch.Tensor:
    """For learned tokens (1, steps, count, width)."""
    table = resize_grid(tokens[0].flatten(1), (tokens.shape[1],), (steps,), "linear", align_corners=True)
    return table.reshape(1, steps, *tokens.shape[2:])


class MTVView(nn.Module):
    def __init__(self, config: MTVConfig, index: int) -> None:
        super().__init__()
        self.config, self.index = config, index
        width, (steps, rows, columns) = config.hidden_sizes[index], config.grids[index]
        frames, patch_height, patch_width = config.tubelet_sizes[index]
        self.patches = TubeletEmbedding(config.num_channels, width, (frames, patch_height, patch_width))
        self.class_tokens = LearnedEmbedding(1, steps, 1, width, zero_init=True) if config.has_class_tokens else None
        self.positions = LearnedEmbedding(1, config.num_class_tokens + rows * columns, width)
        self.norm = optional_norm(config, width, config.embedding_norm)
        num_heads, inner_width = config.num_attention_heads[index], config.intermediate_sizes[index]
        self.layers = nn.ModuleList(
            TransformerLayer(config, width, num_heads, inner_width, rate, is_scaled=config.layer_scale)
            for rate in rising_rates(config.drop_path_rate, config.depths[index])
        )

    def resized_embeddings(self, grid: Grid) -> dict[str, torch.Tensor]:
        plane = self.config.grids[self.index][1:]
        tables = {
            "positions": resize_positions(self.positions()[0], plane, grid[1:], "bilinear", align_corners=True)[None]
        }
        if self.class_tokens is not None:
            tables["class_tokens"] = _resized_in_time(self.class_tokens(), grid[0])
        return tables

    def embed(self, clips: torch.Tensor, grid: Grid, num_groups: int) -> torch.Tensor:
        """Each step has its own class token; there is no other sign of time."""
        tokens, tables = self.patches(clips).flatten(2, 3), self.resized_embeddings(grid)
        if "class_tokens" in tables:
            tokens = torch.cat(
                [tables["class_tokens"].to(tokens.device).expand(clips.shape[0], -1, -1, -1), tokens], dim=2
            )
        tokens = self.norm(tokens + tables["positions"].to(tokens.device))
        return tokens.reshape(clips.shape[0], num_groups, -1, tokens.shape[-1])


class MTVGlobalEncoder(nn.Module):
    def __init__(self, config: MTVConfig) -> None:
        super().__init__()
        self.config = config
        width = config.pooled_size
        joins_on_time = config.merge_axis == "time"
        self.projections = nn.ModuleList(
            Linear(size, width, init="xavier") for size in config.hidden_sizes if joins_on_time
        )
        self.class_token = LearnedEmbedding(1, 1, width, zero_init=True) if config.has_class_tokens else None
        self.positions = LearnedEmbedding(1, config.num_class_tokens + config.global_length(config.grids), width)
        self.layers = nn.ModuleList(
            TransformerLayer(
                config, width, config.global_num_attention_heads, config.global_intermediate_size, rate, init="xavier"
            )
            for rate in rising_rates(config.drop_path_rate, config.global_depth)
        )
        self.norm = nn.LayerNorm(width, eps=config.layer_norm_eps)

    def position_embeddings(self, length: int) -> torch.Tensor:
        old_length = self.config.global_length(self.config.grids)
        return resize_positions(self.positions()[0], (old_length,), (length,), "linear", align_corners=True)[None]

    def forward(self, summaries: list[torch.Tensor], recorder: Recorder) -> torch.Tensor:
        """Summaries and the result are (batch, positions, steps, width)."""
        if self.projections:
            tokens = torch.cat(
                [project(view) for project, view in zip(self.projections, summaries, strict=True)], dim=2
            )
        else:  # the authors tile shorter views (a b a b), so they are not aligned in time
            steps = max(view.shape[2] for view in summaries)
            tokens = torch.cat([view.repeat(1, 1, steps // view.shape[2], 1) for view in summaries], dim=-1)
        positions = self.position_embeddings(tokens.shape[2])
        if self.class_token is not None:
            tokens = torch.cat([self.class_token().expand(*tokens.shape[:2], -1, -1), tokens], dim=2)
        tokens = tokens + positions
        recorder.keep(tokens.flatten(1, 2))
        for layer in self.layers:
            tokens = layer(tokens, maps=recorder.temporal_attentions)
            recorder.keep(tokens.flatten(1, 2))
        return self.norm(tokens)


class MTVPreTrainedModel(VideoPreTrainedModel):
    paper = Paper("MTV", "Multiview Transformers for Video Recognition", "2201.04288")
    config_class = MTVConfig
    video_processor_class = MTVVideoProcessor
    base_model_prefix = "mtv"
    auto_classes = {"AutoModel": "MTVModel", "AutoModelForVideoClassification": "MTVForVideoClassification"}
    resizable_settings = ("num_frames", "image_size", "tubelet_sizes")
    _no_split_modules = ["TransformerLayer", "CrossViewFusion", "MlpFusion", "MTVGlobalEncoder"]

    def input_layers(self) -> list[nn.Module]:
        return [view.patches for view in self.base_model.views]


@usable_as_backbone
class MTVModel(MTVPreTrainedModel):
    """MTV without a head, for the features of clips (batch, frames, 3, height, width).

    Args:
        config: a `MTVConfig`.

    Example:
        >>> model = MTVModel(MTVConfig(depths=[1, 1, 1], global_depth=1, num_frames=8, image_size=32))
        >>> model(torch.randn(1, 8, 3, 32, 32)).pooler_output.shape
        torch.Size([1, 1344])
    """

    def __init__(self, config: MTVConfig) -> None:
        super().__init__(config)
        self.views: Any = nn.ModuleList(MTVView(config, index) for index in range(config.num_views))
        self.fusions, self.bottleneck = nn.ModuleDict(), None
        if config.fusion == "bottleneck":
            num_groups, width = min(config.grids)[0], config.hidden_sizes[config.fusion_path[0]]
            self.bottleneck = LearnedEmbedding(1, num_groups, config.num_bottleneck_tokens, width)
            self.fusions = bottleneck_projections(config)
        elif config.num_views > 1:
            fusion_class = MlpFusion if config.fusion == "mlp" else CrossViewFusion
            self.fusions.update({str(layer): fusion_class(config, layer) for layer in config.fused_layers})
        self.global_encoder = MTVGlobalEncoder(config)
        self.post_init()

    def resized_weights(self, config: MTVConfig) -> dict[str, torch.Tensor]:
        weights = {
            "global_encoder.positions.weight": self.global_encoder.position_embeddings(
                config.global_length(config.grids)
            )
        }
        for index, (view, grid, tubelet) in enumerate(zip(self.views, config.grids, config.tubelet_sizes, strict=True)):
            weights |= {f"views.{index}.{name}.weight": table for name, table in view.resized_embeddings(grid).items()}
            kernel = view.patches.weight
            resized = functional.interpolate(kernel.float(), tubelet, mode="trilinear", align_corners=True)
            weights[f"views.{index}.patches.weight"] = resized.to(kernel.dtype)
        if self.bottleneck is not None:
            weights["bottleneck.weight"] = _resized_in_time(self.bottleneck(), min(config.grids)[0])
        return weights

    @can_return_tuple
    def forward(
        self,
        pixel_values: torch.Tensor,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        pooled_only: bool = False,
    ) -> ClipEncoderOutput:
        """`last_hidden_state`, `hidden_states` and `temporal_attentions` are the global encoder's.

        `attentions` holds the views' maps in the order in which they run: layer by layer, along `fusion_path`.
        Work that no output needs is always skipped, so `pooled_only` changes nothing.
        """
        config = self.config
        recorder = Recorder(config, output_hidden_states, output_attentions)
        clips = checked_clips(pixel_values, config.num_channels, self.dtype)
        grids = config.grids_for(clips.shape[1], *clips.shape[3:])
        summaries = []
        for tokens, grid in zip(self._encode_views(clips, grids, recorder), grids, strict=True):
            steps = tokens.reshape(tokens.shape[0], grid[0], -1, tokens.shape[-1])
            keeps_positions = config.keep_spatiotemporal_features
            summaries.append(steps.transpose(1, 2) if keeps_positions else _pool(steps, config.pooling)[:, None])
        last_hidden_state = self.global_encoder(summaries, recorder).transpose(1, 2).flatten(1, 2)
        return recorder.output(last_hidden_state, _pool(last_hidden_state, config.pooling))

    def _encode_views(self, clips: torch.Tensor, grids: list[Grid], recorder: Recorder) -> list[torch.Tensor]:
        """Layer by layer: the views are fused, and then each takes its own step."""
        config, num_groups = self.config, min(grids)[0]
        views = [view.embed(clips, grid, num_groups) for view, grid in zip(self.views, grids, strict=True)]
        is_watched = recorder.attentions is not None
        shortcuts = [
            ViewShortcuts(
                config,
                index,
                grid[0] // num_groups,
                may_skip=not is_watched,
                may_merge=not (is_watched or self.training),
            )
            for index, grid in enumerate(grids)
        ]
        bottleneck = None
        if self.bottleneck is not None:
            bottleneck = _resized_in_time(self.bottleneck(), num_groups).expand(clips.shape[0], -1, -1, -1)

        for depth in range(max(config.depths)):
            views, mlp_offsets = self._fuse(depth, views, grids, recorder)
            for index in (index for index in config.fusion_path if depth < config.depths[index]):
                tokens, own = views[index], shortcuts[index]
                if bottleneck is not None and depth in config.fused_layers:
                    tokens, bottleneck = self._step_with_bottleneck(depth, index, tokens, bottleneck, own, recorder)
                else:
                    tokens = self.views[index].layers[depth](
                        tokens,
                        None,
                        mlp_offsets.get(index),
                        maps=recorder.attentions,
                        **own.layer_options(depth, tokens),
                    )
                views[index] = own.after_layer(depth, tokens)
        return views

    def _fuse(
        self, depth: int, views: list[torch.Tensor], grids: list[Grid], recorder: Recorder
    ) -> tuple[list[torch.Tensor], dict[int, torch.Tensor]]:
        """The views, and what MLP fusion adds within their MLPs. Views without layers left still give and take."""
        if str(depth) not in self.fusions:
            return views, {}
        if self.config.fusion == "mlp":
            return views, self.fusions[str(depth)](views, grids)
        return list(self.fusions[str(depth)](*views, maps=recorder.cross_attentions)), {}

    def _step_with_bottleneck(
        self,
        depth: int,
        index: int,
        tokens: torch.Tensor,
        bottleneck: torch.Tensor,
        shortcuts: ViewShortcuts,
        recorder: Recorder,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if f"{depth}_{index}" in self.fusions:
            bottleneck = self.fusions[f"{depth}_{index}"](bottleneck)
        joined = torch.cat([tokens, bottleneck.to(tokens.device)], dim=2)
        bias = shortcuts.attention_bias(extra_tokens=bottleneck.shape[2])
        joined = self.views[index].layers[depth](joined, maps=recorder.attentions, bias=bias)
        return joined[:, :, : tokens.shape[2]], joined[:, :, tokens.shape[2] :]


class MTVForVideoClassification(MTVPreTrainedModel, VideoClassifier):
    """MTV with a linear head, which says what happens in a video.

    With `head_sizes`, `head_logits` holds the noun and then the verb logits, and `logits` the log probability of
    each pair. `labels` may then also be (batch, 2): noun and verb.

    Args:
        config: a `MTVConfig`.

    Example:
        >>> config = MTVConfig(depths=[1, 1, 1], global_depth=1, num_frames=8, image_size=32)
        >>> inputs = MTVVideoProcessor(num_frames=8, crop_size=32)("clip.mp4")
        >>> MTVForVideoClassification(config)(**inputs).logits.shape
        torch.Size([1, 400])
    """

    parameter_roles = {
        "embedding": r"\.(patches|class_tokens)\.",
        "fusion": r"mtv\.(?!views\.)",
    } | VideoClassifier.parameter_roles

    def __init__(self, config: MTVConfig) -> None:
        super().__init__(config)
        self.mtv = MTVModel(config)
        self.classifier = Linear(config.pooled_size, sum(config.head_sizes or [config.num_labels]), init="zeros")
        self.post_init()

    @property
    def has_strong_features(self) -> bool:
        return self.config.layer_scale or self.config.embedding_norm

    def score(self, view_logits: torch.Tensor, labels: torch.Tensor | None, is_real: torch.Tensor | None) -> dict:
        if self.config.head_sizes is None:
            return super().score(view_logits, labels, is_real)
        heads = view_logits.split(self.config.head_sizes, dim=-1)
        nouns, verbs = (merge_views(head, self.config, is_real) for head in heads)
        pairs = (nouns.log_softmax(-1)[:, :, None] + verbs.log_softmax(-1)[:, None]).flatten(1)
        loss = None
        if labels is not None:
            if labels.shape == (len(pairs), 2):
                labels = labels[:, 0] * verbs.shape[-1] + labels[:, 1]
            # A pair's cross-entropy is the sum of the two heads', smoothing included; the authors take their mean.
            loss = classification_loss(pairs, labels, self.config) / 2
        return {"loss": loss, "logits": pairs, "head_logits": torch.cat([nouns, verbs], dim=-1)}
