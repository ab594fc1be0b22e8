"""CSWinTT: two templates and a search crop attend to each other, and a corner head finds the target."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import torch
from torch import nn
from torch.nn import functional
from transformers import ResNetModel
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.utils import ModelOutput, can_return_tuple

from ..base.encoder_output import ClipEncoderOutput, Recorder, Tensors
from ..base.pretrained import Paper, VideoPreTrainedModel, processor_example
from ..base.runtime_steps import runtime_step
from ..layers.attention import Maps
from ..layers.layers import LearnedEmbedding, Mlp, ReluMlp
from ..layers.linear import Linear, is_plain
from .configuration_cswintt import CSWinTTConfig
from .cyclic_attention import CyclicWindowAttention, HeadGroup, HeadPlanner
from .frozen_resnet import convolve, freeze_norms, resnet_features
from .tracking_losses import tracking_loss
from .video_processing_cswintt import CSWinTTVideoProcessor

_UNTRAINED_CONFIDENCE = 0.01  # so that a head that has not been trained never replaces the template


@dataclass
class TrackerOutput(ModelOutput):
    """`pred_boxes` are cx, cy, w, h as fractions of the search crop; w and h can be negative.

    `corner_logits` is (batch, 2, rows, columns): top left, then bottom right.
    """

    loss: torch.Tensor | None = None
    pred_boxes: torch.Tensor | None = None
    confidence_logits: torch.Tensor | None = None
    corner_logits: torch.Tensor | None = None
    hidden_states: Tensors | None = None
    attentions: Tensors | None = None
    cross_attentions: Tensors | None = None


class CSWinTTEncoderLayer(GradientCheckpointingLayer):
    def __init__(self, config: CSWinTTConfig) -> None:
        super().__init__()
        self.attention = CyclicWindowAttention(config)
        self.attention_norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.mlp = Mlp(config.hidden_size, config.intermediate_size, "relu", init="xavier", dropout=config.dropout)
        self.mlp_norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, tokens: torch.Tensor, groups: list[HeadGroup], *, maps: Maps) -> torch.Tensor:
        tokens = self.attention_norm(tokens + self.dropout(self.attention(tokens, groups, maps)))
        return self.mlp_norm(tokens + self.dropout(self.mlp(tokens)))


class CSWinTTDecoderLayer(GradientCheckpointingLayer):
    """A DETR decoder layer for a single query, whose state is (batch, width)."""

    def __init__(self, config: CSWinTTConfig) -> None:
        super().__init__()
        width = config.hidden_size
        # Self-attention over one token returns its value, so the authors' query and key weights do nothing.
        self.self_value, self.self_projection = (Linear(width, width, init="xavier") for _ in range(2))
        self.query, self.value, self.projection = (Linear(width, width, init="xavier") for _ in range(3))
        self.key = Linear(width, width, bias=False, init="xavier")  # a bias would move all scores alike
        self.mlp = Mlp(width, config.intermediate_size, "relu", init="xavier", dropout=config.dropout)
        self.self_norm, self.cross_norm, self.mlp_norm = (
            nn.LayerNorm(width, eps=config.layer_norm_eps) for _ in range(3)
        )
        self.dropout = nn.Dropout(config.dropout)
        self.num_heads = config.decoder_attention_heads

    def forward(
        self,
        state: torch.Tensor,
        position: torch.Tensor,
        tokens: torch.Tensor,
        is_real: torch.Tensor | None,
        *,
        maps: Maps,
    ) -> torch.Tensor:
        state = self.self_norm(state + self.dropout(self.self_projection(self.self_value(state))))
        state = self.cross_norm(
            state + self.dropout(self.projection(self._read(state + position, tokens, is_real, maps)))
        )
        return self.mlp_norm(state + self.dropout(self.mlp(state)))

    def _read(
        self, state: torch.Tensor, tokens: torch.Tensor, is_real: torch.Tensor | None, maps: Maps
    ) -> torch.Tensor:
        """With one query, key weights go onto the query and value weights after the sum: no token needs them."""
        query = self.query(state).unflatten(-1, (self.num_heads, -1))
        query = query * query.shape[-1] ** -0.5
        if is_plain(self.key):
            scores = torch.einsum(
                "bhd,hdc->bhc", query, self.key.weight.unflatten(0, (self.num_heads, -1))
            ) @ tokens.transpose(1, 2)
        else:
            scores = torch.einsum("bhd,bnhd->bhn", query, self.key(tokens).unflatten(-1, (self.num_heads, -1)))
        if is_real is not None:
            scores = scores.masked_fill(~is_real[:, None], -torch.inf)
        weights = self.dropout(scores.softmax(-1))
        if maps is not None:
            maps.append(weights[:, :, None])
        values = self.value(weights @ tokens).unflatten(-1, (self.num_heads, -1))
        own_head = torch.eye(self.num_heads, device=values.device, dtype=values.dtype)[..., None]
        return (values * own_head).sum(1).flatten(1)


class CornerBranch(nn.Module):
    def __init__(self, config: CSWinTTConfig) -> None:
        super().__init__()
        widths = [config.hidden_size, *config.corner_head_sizes]
        self.convolutions = nn.ModuleList(nn.Conv2d(old, new, 3, padding=1) for old, new in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths[1:])
        self.logit = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            features = (
                norm(convolution(features)).relu()
                if self.training
                else convolve(convolution, norm, features, relu=True)
            )
        return self.logit(features)


class CSWinTTPreTrainedModel(VideoPreTrainedModel):
    paper = Paper("CSWinTT", "Transformer Tracking with Cyclic Shifting Window Attention", "2205.03806")
    config_class = CSWinTTConfig
    video_processor_class = CSWinTTVideoProcessor
    base_model_prefix = "cswintt"
    main_input_name = "search"
    auto_classes = {"AutoModel": "CSWinTTForObjectTracking"}
    _no_split_modules = ["CSWinTTModel", "CornerBranch"]

    def input_layers(self) -> list[nn.Module]:
        return [self.base_model.projection]


class CSWinTTModel(CSWinTTPreTrainedModel):
    """CSWinTT without its heads, which relates two templates of an object to a search crop.

    Args:
        config: a `CSWinTTConfig`.

    Example:
        >>> model = CSWinTTModel.from_pretrained("my_tracker")
        >>> template, search = torch.randn(1, 3, 32, 32), torch.randn(1, 3, 64, 64)
        >>> len(model(template, template, search).pooler_output)
        1
    """

    def __init__(self, config: CSWinTTConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.backbone = ResNetModel(config.backbone_config)
        freeze_norms(self.backbone)
        self.projection = Linear(config.backbone_config.hidden_sizes[-1], width, init="xavier")
        self.positions = LearnedEmbedding(config.num_tokens, width) if config.position_embeddings else None
        self.planner = HeadPlanner(config)
        self.encoder = nn.ModuleList(CSWinTTEncoderLayer(config) for _ in range(config.encoder_layers))
        self.query_position = LearnedEmbedding(1, width)
        self.decoder = nn.ModuleList(CSWinTTDecoderLayer(config) for _ in range(config.decoder_layers))
        self.decoder_norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.post_init()

    def backbone_features(self, crops: torch.Tensor) -> torch.Tensor:
        """(batch, channels, rows, columns). While the backbone is frozen, they can stand for the crops."""
        self.backbone.eval()
        return resnet_features(self.backbone, crops.to(self.dtype))

    def embed(self, crops: torch.Tensor) -> torch.Tensor:
        """From crops (batch, 3, side, side) to tokens (batch, positions, width), which a loop keeps for templates."""
        features = self.backbone_features(crops) if crops.shape[1] == 3 else crops.to(self.dtype)
        return self.projection(features.flatten(2).transpose(1, 2))

    @can_return_tuple
    def forward(
        self,
        template: torch.Tensor,
        online_template: torch.Tensor,
        search: torch.Tensor,
        template_mask: torch.Tensor | None = None,
        online_template_mask: torch.Tensor | None = None,
        search_mask: torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> ClipEncoderOutput:
        """Each crop may be given as what `embed` or `backbone_features` made of it. Masks are 1 on real pixels.

        `last_hidden_state` holds the tokens of all three crops, and `pooler_output` the decoder's query.
        """
        config, stride = self.config, self.config.feature_stride
        recorder = Recorder(config, output_hidden_states, output_attentions)
        crops, masks = (template, online_template, search), (template_mask, online_template_mask, search_mask)
        for crop, side in zip(crops, config.map_sides, strict=True):
            made = (side * side, config.hidden_size), (config.backbone_config.hidden_sizes[-1], side, side)
            if crop.shape[1:] not in ((3, side * stride, side * stride), *made):
                raise ValueError(
                    f"Expected a crop of shape (batch, 3, {side * stride}, {side * stride}), got {tuple(crop.shape)}."
                )
        parts = [crop if crop.ndim == 3 else self.embed(crop) for crop in crops]
        tokens = torch.cat(parts, dim=1)
        if self.positions is not None:
            tokens = tokens + self.positions()
        is_real = None
        if any(mask is not None for mask in masks):
            flags = [
                torch.ones_like(part[..., 0]) if mask is None else mask[:, ::stride, ::stride].flatten(1)
                for part, mask in zip(parts, masks, strict=True)
            ]
            is_real = torch.cat([flag.bool() for flag in flags], dim=1)
            is_real = is_real | ~is_real.any(1, keepdim=True)  # with no picture at all, softmax would give NaN

        groups = self.planner(is_real, tokens.device)
        recorder.keep(tokens)
        for layer in self.encoder:
            tokens = layer(tokens, groups, maps=recorder.attentions)
            recorder.keep(tokens)
        state = torch.zeros_like(tokens[:, 0])
        for layer in self.decoder:
            state = layer(state, self.query_position(), tokens, is_real, maps=recorder.cross_attentions)
        return recorder.output(tokens, self.decoder_norm(state))


class CSWinTTForObjectTracking(CSWinTTPreTrainedModel):
    """CSWinTT, which finds an object in a search crop. Its processor runs it through a whole video.

    Args:
        config: a `CSWinTTConfig`.

    Example:
        >>> model = CSWinTTForObjectTracking.from_pretrained("my_tracker")
        >>> template, search = torch.randn(1, 3, 32, 32), torch.randn(1, 3, 64, 64)
        >>> model(template, template, search).pred_boxes.shape
        torch.Size([1, 4])
    """

    task = "object-tracking"
    parameter_roles = {"backbone": r"\.backbone\."}
    has_labels = False
    limits = "It knows an object only by its looks, so after losing it, it can find a look-alike in its place."

    def __init__(self, config: CSWinTTConfig) -> None:
        super().__init__(config)
        self.cswintt = CSWinTTModel(config)
        self.corner_head = nn.ModuleList(CornerBranch(config) for _ in ("top left", "bottom right"))
        self.confidence_head = ReluMlp(*[config.hidden_size] * 3, 1, prior=_UNTRAINED_CONFIDENCE)
        self.post_init()

    def usage_example(self) -> str:
        return processor_example('track(model, "video.mp4", box=(20, 20, 30, 30))')

    def freeze_for_stage(self, stage: str, frozen_backbone_stages: int | None) -> None:
        """With None, the whole backbone is frozen."""
        backbone = self.base_model.backbone
        self.requires_grad_(stage != "confidence")
        self.confidence_head.requires_grad_(stage != "boxes")
        for part in (backbone.embedder, *backbone.encoder.stages[:frozen_backbone_stages]):
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """While only the confidence head learns, the rest runs as it will in tracking: no dropout, fixed statistics."""
        super().train(mode)
        for part in (self.cswintt, self.corner_head):
            part.train(mode and any(parameter.requires_grad for parameter in part.parameters()))
        return self

    @runtime_step
    def locate(self, *crops_and_masks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """One step of tracking, for the first six arguments of `forward`."""
        output = self(*crops_and_masks, return_dict=True)
        return output.pred_boxes, output.confidence_logits, output.corner_logits

    @can_return_tuple
    def forward(
        self,
        template: torch.Tensor,
        online_template: torch.Tensor,
        search: torch.Tensor,
        template_mask: torch.Tensor | None = None,
        online_template_mask: torch.Tensor | None = None,
        search_mask: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> TrackerOutput:
        """
        Args:
            labels: (batch, 4) boxes like `pred_boxes`, for the box loss; or (batch, 5), ending in 1 where the target
                is present, for the confidence loss or, with a `confidence_loss_weight`, for both.
        """
        inputs = (template, online_template, search, template_mask, online_template_mask, search_mask)
        encoded = self.cswintt(*inputs, output_hidden_states, output_attentions, return_dict=True)
        side, query = self.config.map_sides[-1], encoded.pooler_output
        tokens = encoded.last_hidden_state[:, -side * side :]
        features = (tokens * (tokens @ query[..., None])).unflatten(1, (side, side)).permute(0, 3, 1, 2)
        corner_logits = torch.cat([branch(features) for branch in self.corner_head], dim=1)

        # A corner is the expected position of a cell's own corner, with no half-cell offset.
        maps = functional.softmax(corner_logits.flatten(2).float(), dim=-1).unflatten(2, (side, side))
        positions = torch.arange(side, device=maps.device) / side
        top_left, bottom_right = torch.stack([(maps.sum(axis) * positions).sum(-1) for axis in (2, 3)], dim=-1).unbind(
            1
        )
        boxes = torch.cat([(top_left + bottom_right) / 2, bottom_right - top_left], dim=-1)
        confidence_logits = self.confidence_head(query)[:, 0]

        loss = None if labels is None else tracking_loss(boxes, corner_logits, confidence_logits, labels, self.config)
        recorded: dict = {name: value for name, value in encoded.items() if isinstance(value, tuple)}
        return TrackerOutput(loss, boxes, confidence_logits, corner_logits, **recorded)
