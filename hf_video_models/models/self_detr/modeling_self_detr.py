"""Self-DETR: a one-dimensional DAB-DETR over clip features. Each query refines an anchor (centre, width)."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import nn
from transformers import initialization
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.utils import ModelOutput, can_return_tuple

from ..base.backbones import BACKBONES
from ..base.encoder_output import Recorder, Tensors, pooled_features
from ..base.pretrained import Paper, VideoPreTrainedModel, processor_example
from ..layers.attention import Attention, Maps, padding_bias
from ..layers.layers import LearnedEmbedding, ReluMlp
from ..layers.linear import Linear
from .configuration_self_detr import INPUT_NORM_GROUPS, SelfDetrConfig
from .dense_proposals import DenseProposals, Proposals, best_proposals, dense_losses
from .segment_matching import AMBIGUOUS, Target
from .self_feedback import attention_diversity, feedback_losses
from .set_loss import mean_target_count, set_losses
from .video_processing_self_detr import SelfDetrVideoProcessor

_CLASS_PRIOR = 0.01
_POSITIONS_PER_ROW = 2


@dataclass
class SelfDetrModelOutput(ModelOutput):
    """`layer_states` (layers, batch, queries, width) are the decoder's normed outputs and `layer_segments` their
    segments. `hidden_states` and `attentions` are the encoder's."""

    last_hidden_state: torch.Tensor | None = None
    layer_states: torch.Tensor | None = None
    layer_segments: torch.Tensor | None = None
    hidden_states: Tensors | None = None
    attentions: Tensors | None = None
    decoder_attentions: Tensors | None = None
    cross_attentions: Tensors | None = None


@dataclass
class DetectorOutput(ModelOutput):
    """`pred_segments` are (centre, width) fractions of the window. `losses` holds the unweighted terms."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    pred_segments: torch.Tensor | None = None
    losses: dict[str, torch.Tensor] | None = None
    hidden_states: Tensors | None = None
    attentions: Tensors | None = None
    decoder_attentions: Tensors | None = None
    cross_attentions: Tensors | None = None


def sine_code(fractions: torch.Tensor, width: int, dtype: torch.dtype) -> torch.Tensor:
    pairs = torch.arange(width // 2, device=fractions.device)
    angles = 2 * math.pi * fractions.float()[..., None] / 10000 ** (2 * pairs / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2).to(dtype)


def _linear(config: SelfDetrConfig) -> Linear:
    return Linear(config.hidden_size, config.hidden_size, init="xavier")


def _norm(config: SelfDetrConfig) -> nn.LayerNorm:
    return nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)


class Slope(nn.PReLU):
    def init_parameters(self, std: float) -> None:
        initialization.constant_(self.weight, 0.25)


class SelfDetrFeedForward(nn.Module):
    def __init__(self, config: SelfDetrConfig) -> None:
        super().__init__()
        self.up = Linear(config.hidden_size, config.intermediate_size, init="xavier")
        self.activation = Slope()
        self.down = Linear(config.intermediate_size, config.hidden_size, init="xavier")
        self.norm = _norm(config)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.norm(tokens + self.dropout(self.down(self.dropout(self.activation(self.up(tokens))))))


class SelfDetrAttention(Attention):
    """Content projections, to which the caller adds what position contributes; then residual and norm."""

    def __init__(self, config: SelfDetrConfig, *, is_relative: bool = False) -> None:
        super().__init__(config, config.num_attention_heads, config.dropout)
        self.query, self.key, self.value, self.projection = (_linear(config) for _ in range(4))
        self.norm = _norm(config)
        self.output_dropout = nn.Dropout(config.dropout)
        num_distances = 2 * config.max_relative_distance + 1
        self.distance_bias = LearnedEmbedding(self.num_heads, num_distances, zero_init=True) if is_relative else None

    def forward(
        self,
        tokens: torch.Tensor,
        query: torch.Tensor,
        key: torch.Tensor,
        source: torch.Tensor,
        bias: torch.Tensor | None,
        maps: Maps,
    ) -> torch.Tensor:
        if self.distance_bias is not None:
            positions, limit = torch.arange(tokens.shape[1], device=tokens.device), self.config.max_relative_distance
            by_distance = self.distance_bias()[None, :, (positions[:, None] - positions).clamp(-limit, limit) + limit]
            bias = by_distance if bias is None else bias + by_distance
        update = self.projection(self.attend(query, key, self.value(source), bias, maps))
        return self.norm(tokens + self.output_dropout(update))


class SelfDetrEncoderLayer(GradientCheckpointingLayer):
    def __init__(self, config: SelfDetrConfig) -> None:
        super().__init__()
        self.attention = SelfDetrAttention(config, is_relative=config.relative_attention)
        self.feed_forward = SelfDetrFeedForward(config)

    def forward(
        self, tokens: torch.Tensor, position: torch.Tensor, bias: torch.Tensor | None, *, wants_maps: bool
    ) -> tuple[torch.Tensor, ...]:
        """The tokens, then the map if wanted. Maps are returned, not recorded, so that checkpointing sees them."""
        maps: Maps = [] if wants_maps else None
        positioned, attention = tokens + position, self.attention
        tokens = attention(tokens, attention.query(positioned), attention.key(positioned), tokens, bias, maps)
        return self.feed_forward(tokens), *(maps or [])


class SelfDetrDecoderLayer(GradientCheckpointingLayer):
    def __init__(self, config: SelfDetrConfig, is_first: bool) -> None:
        super().__init__()
        self.self_attention = SelfDetrAttention(config, is_relative=config.relative_attention)
        self.self_query_position, self.self_key_position = _linear(config), _linear(config)
        self.cross_attention = SelfDetrAttention(config)
        self.cross_query_centre, self.cross_key_position = _linear(config), _linear(config)
        self.cross_query_position = _linear(config) if is_first else None
        self.feed_forward = SelfDetrFeedForward(config)
        self.num_heads = config.num_attention_heads

    def forward(
        self,
        queries: torch.Tensor,
        query_position: torch.Tensor,
        centre_code: torch.Tensor,
        memory: torch.Tensor,
        memory_position: torch.Tensor,
        bias: torch.Tensor | None,
        *,
        wants_maps: bool,
    ) -> tuple[torch.Tensor, ...]:
        maps: Maps = [] if wants_maps else None
        own, cross = self.self_attention, self.cross_attention
        query = own.query(queries) + self.self_query_position(query_position)
        key = own.key(queries) + self.self_key_position(query_position)
        queries = own(queries, query, key, queries, None, maps)

        query, key, key_position = cross.query(queries), cross.key(memory), self.cross_key_position(memory_position)
        if self.cross_query_position is not None:  # the first layer's queries have no content yet
            query, key = query + self.cross_query_position(query_position), key + key_position
        query, key = self._per_head(query, self.cross_query_centre(centre_code)), self._per_head(key, key_position)
        return self.feed_forward(cross(queries, query, key, memory, bias, maps)), *(maps or [])

    def _per_head(self, content: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        """Each head gets its content channels, then its position channels."""
        return torch.cat([part.unflatten(-1, (self.num_heads, -1)) for part in (content, position)], dim=-1).flatten(-2)


class SelfDetrPreTrainedModel(VideoPreTrainedModel):
    paper = Paper("Self-DETR", "Self-Feedback DETR for Temporal Action Detection", "2308.10570")
    config_class = SelfDetrConfig
    video_processor_class = SelfDetrVideoProcessor
    base_model_prefix = "self_detr"
    main_input_name = "features"
    auto_classes = {"AutoModel": "SelfDetrForTemporalActionDetection"}
    _no_split_modules = ["SelfDetrModel"]

    def input_layers(self) -> list[nn.Module]:
        dense = self.base_model.dense
        return [part.projection for part in ([self.base_model] if dense is None else dense.pyramids)]

    def carried_classes(self) -> list[type]:
        return [] if self.base_model.backbone is None else [type(self.base_model.backbone)]


class SelfDetrModel(SelfDetrPreTrainedModel):
    """Self-DETR without its class head, which turns a window of features into queries and their segments.

    Args:
        config: a `SelfDetrConfig`.

    Example:
        >>> SelfDetrModel(SelfDetrConfig(feature_size=8))(torch.randn(1, 20, 8)).last_hidden_state.shape
        torch.Size([1, 40, 256])
    """

    def __init__(self, config: SelfDetrConfig) -> None:
        super().__init__(config)
        backbone = config.backbone_config
        self.backbone = None if backbone is None else BACKBONES[backbone.model_type](backbone)
        self.dense = DenseProposals(config) if config.dense_proposals else None
        if self.dense is None:
            self._add_transformer(config)
        self.post_init()
        self.train()

    def _add_transformer(self, config: SelfDetrConfig) -> None:
        width = config.hidden_size
        self.projection = Linear(config.feature_size, width, init="xavier")
        self.input_norm = nn.GroupNorm(INPUT_NORM_GROUPS, width)
        self.position_scale = ReluMlp(width, width, width)
        self.encoder = nn.ModuleList(SelfDetrEncoderLayer(config) for _ in range(config.encoder_layers))
        self.anchor_logits = LearnedEmbedding(config.num_queries, 2, std=1.0)
        self.anchor_position = ReluMlp(2 * width, width, width)
        self.centre_scale = ReluMlp(width, width, width)
        self.width_guess = ReluMlp(width, width, 1)
        self.decoder = nn.ModuleList(SelfDetrDecoderLayer(config, index == 0) for index in range(config.decoder_layers))
        self.decoder_norm = _norm(config)
        self.segment_head = ReluMlp(width, width, width, 2, last_init="zeros")

    def propose(
        self, features: torch.Tensor | None, attention_mask: torch.Tensor | None, pixel_values: torch.Tensor | None
    ) -> Proposals:
        assert self.dense is not None
        return self.dense(self._features(features, pixel_values), attention_mask)

    def train(self, mode: bool = True) -> Self:
        """The backbone is frozen."""
        super().train(mode)
        if self.backbone is not None:
            self.backbone.eval().requires_grad_(False)
        return self

    @can_return_tuple
    def forward(
        self,
        features: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        pixel_values: torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> SelfDetrModelOutput:
        """
        Args:
            features: (batch, time, channels).
            attention_mask: 1 where real. The transformer's input norm sees padding all the same, as in the author's
                code. Dense proposals do not.
            pixel_values: instead of features, a clip for each step: (batch, time, frames, channels, height, width).
        """
        if self.dense is not None:
            found = self.propose(features, attention_mask, pixel_values)
            return SelfDetrModelOutput(found.states, found.states[None], found.segments[None])
        recorder = Recorder(self.config, output_hidden_states, output_attentions)
        wants_maps, width = recorder.attentions is not None, self.config.hidden_size
        projected = self.projection(self._features(features, pixel_values))
        memory = self.input_norm(projected.transpose(1, 2)).transpose(1, 2)
        steps = (torch.ones_like(memory[..., 0]) if attention_mask is None else attention_mask).float().cumsum(1)
        position = sine_code(steps / (steps[:, -1:] + 1e-6), width, memory.dtype)
        bias = None if attention_mask is None else padding_bias(attention_mask)

        encoder_maps, decoder_maps = [], []
        recorder.keep(memory)
        for layer in self.encoder:
            memory, *maps = layer(memory, position * self.position_scale(memory), bias, wants_maps=wants_maps)
            encoder_maps += maps
            recorder.keep(memory)

        anchors = self.anchor_logits().float().sigmoid().expand(memory.shape[0], -1, -1)
        given_anchors = anchors
        queries = memory.new_zeros(*anchors.shape[:2], width)
        states, segments = [], []
        for index, layer in enumerate(self.decoder):
            codes = sine_code(given_anchors, width, memory.dtype)
            centre_code = codes[..., 0, :] * (self.width_guess(queries).sigmoid() / given_anchors[..., 1:]).to(
                codes.dtype
            )
            if index:
                centre_code = centre_code * self.centre_scale(queries)
            query_position = self.anchor_position(codes.flatten(-2))
            queries, *maps = layer(queries, query_position, centre_code, memory, position, bias, wants_maps=wants_maps)
            decoder_maps += maps
            # Reported segments use the normed output and pass gradients to their anchors; the next anchors do neither.
            states.append(self.decoder_norm(queries))
            segments.append(self._refined(anchors, states[-1]))
            anchors = self._refined(given_anchors, queries)
            given_anchors = anchors.detach()

        recorded = (recorder.hidden_states, encoder_maps, decoder_maps[0::2], decoder_maps[1::2])
        extras = (tuple(part) if part else None for part in recorded)
        return SelfDetrModelOutput(states[-1], torch.stack(states), torch.stack(segments), *extras)

    def _refined(self, anchors: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        logits = (anchors.clamp(min=1e-5) / (1 - anchors).clamp(min=1e-5)).log()
        return (self.segment_head(states) + logits).sigmoid()

    def _features(self, features: torch.Tensor | None, pixel_values: torch.Tensor | None) -> torch.Tensor:
        if pixel_values is not None and features is None:
            if self.backbone is None:
                raise ValueError("This detector has no backbone, so it takes features, not pixel_values.")
            with torch.no_grad():
                features = pooled_features(self.backbone, pixel_values.flatten(0, 1)).unflatten(
                    0, pixel_values.shape[:2]
                )
        if features is None or features.ndim != 3 or features.shape[-1] != self.config.feature_size:
            shape = None if features is None else tuple(features.shape)
            raise ValueError(f"features must be (batch, time, {self.config.feature_size}), got {shape}.")
        return features.to(self.dtype)


class SelfDetrForTemporalActionDetection(SelfDetrPreTrainedModel):
    """Self-DETR, which finds actions in a window of features. Its processor runs it over a whole video.

    Args:
        config: a `SelfDetrConfig`.

    Example:
        >>> model = SelfDetrForTemporalActionDetection(SelfDetrConfig(feature_size=8, num_labels=5))
        >>> output = model(features=torch.randn(1, 20, 8))
        >>> output.logits.shape, output.pred_segments.shape
        (torch.Size([1, 40, 5]), torch.Size([1, 40, 2]))
    """

    task = "temporal-action-detection"
    limits = "It finds only its own labels, and only in features of the extractor that it was trained with."

    def __init__(self, config: SelfDetrConfig) -> None:
        super().__init__(config)
        self.self_detr = SelfDetrModel(config)
        self.classifier = Linear(config.hidden_size, config.num_labels, prior=_CLASS_PRIOR)
        self.post_init()

    @property
    def has_attention_statistics(self) -> bool:
        return not self.config.dense_proposals

    def encoder_module(self) -> VideoPreTrainedModel | None:
        return self.self_detr.backbone

    def usage_example(self) -> str:
        source = "features.npy" if self.encoder_module() is None else "video.mp4"
        return processor_example(f'detect(model, "{source}")')

    def attention_statistics(self, output: ModelOutput) -> dict[str, float]:
        """The paper's measure of collapse, in the last layer of each stack."""
        stacks = {"encoder_diversity": output.attentions, "decoder_diversity": output.decoder_attentions}
        return {
            name: float(attention_diversity(maps[-1].detach().float().mean(1)).mean()) for name, maps in stacks.items()
        }

    @can_return_tuple
    def forward(
        self,
        features: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        pixel_values: torch.Tensor | None = None,
        labels: list[Target] | torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> DetectorOutput:
        """
        Args:
            labels: for each sample, `class_labels` (targets,) and `segments` (targets, 2) like `pred_segments`.
                Or one tensor (batch, targets, 3) of class, centre and width, padded with a class below -1.
                A target of class -1 is an ambiguous span.
        """
        if isinstance(labels, torch.Tensor):
            real = (rows[(rows[:, 0] >= 0) | ((rows[:, 0] == AMBIGUOUS) & (rows[:, 2] > 0))] for rows in labels)
            labels = [{"class_labels": rows[:, 0], "segments": rows[:, 1:]} for rows in real]
        elif labels is not None and self.is_replica:
            raise ValueError("DataParallel cuts a list of labels apart. Pass them as one tensor (batch, targets, 3).")
        config = self.config
        if config.dense_proposals:
            return self._from_proposals(self.self_detr.propose(features, attention_mask, pixel_values), labels)
        shows_maps = config.output_attentions if output_attentions is None else output_attentions
        has_feedback = labels is not None and bool(config.encoder_feedback_weight or config.decoder_feedback_weight)
        decoded = self.self_detr(
            features, attention_mask, pixel_values, output_hidden_states, shows_maps or has_feedback, return_dict=True
        )
        logits, segments = self.classifier(decoded.layer_states), decoded.layer_segments
        maps = {name: decoded.get(name) for name in ("attentions", "decoder_attentions", "cross_attentions")}
        loss = losses = None
        if labels is not None:
            with torch.autocast(logits.device.type, enabled=False):  # the feedback's epsilon is below half precision
                losses = self._set_losses(logits.float(), segments.float(), labels)
                if has_feedback:
                    encoder, decoder, cross = (torch.stack(part).float().mean(2) for part in maps.values())
                    losses |= feedback_losses(encoder, decoder, cross, config)
            loss = sum(self._weight(name) * value for name, value in losses.items())
        return DetectorOutput(
            loss, logits[-1], segments[-1], losses, decoded.hidden_states, **maps if shows_maps else {}
        )

    def _from_proposals(self, proposals: Proposals, labels: list[Target] | None) -> DetectorOutput:
        logits, loss, losses = self.classifier(proposals.states), None, None
        if labels is not None:
            targets = _on_device(labels, logits.device)
            count = mean_target_count(targets, logits.device, self.training)
            losses = dense_losses(logits.float(), proposals, targets, count, self.config)
            loss = sum(self._weight(name) * value for name, value in losses.items())
        # A long sequence holds more actions than a window, so it gets more rows.
        rows = max(self.config.num_queries, logits.shape[1] // _POSITIONS_PER_ROW)
        return DetectorOutput(loss, *best_proposals(logits, proposals, rows), losses)

    def _set_losses(
        self, logits: torch.Tensor, segments: torch.Tensor, labels: list[Target]
    ) -> dict[str, torch.Tensor]:
        """Earlier layers' terms end in their layer's number."""
        targets = [
            {name: values[target["class_labels"] >= 0] for name, values in target.items()}
            for target in _on_device(labels, logits.device)
        ]
        count, last = mean_target_count(targets, logits.device, self.training), len(logits) - 1
        return {
            name if layer == last else f"{name}.{layer}": value
            for layer in range(0 if self.config.auxiliary_loss else last, last + 1)
            for name, value in set_losses(logits[layer], segments[layer], targets, count, self.config).items()
        }

    def _weight(self, name: str) -> float:
        term = name.partition(".")[0]
        return getattr(self.config, f"{term}_weight" if term.endswith("feedback") else f"{term}_loss_weight")


def _on_device(labels: list[Target], device: torch.device) -> list[Target]:
    return [
        {
            "class_labels": target["class_labels"].long().to(device),
            "segments": target["segments"].to(device, torch.float32).reshape(-1, 2),
        }
        for target in labels
    ]
