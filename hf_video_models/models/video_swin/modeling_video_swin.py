"""Video Swin: attention within shifting windows of space and time. Tokens are (batch, steps, rows, columns, width)."""

import math

import torch
from einops import rearrange
from torch import nn
from torch.nn import functional
from transformers.backbone_utils import BackboneMixin
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.modeling_outputs import BackboneOutput
from transformers.utils import can_return_tuple

from ..base.backbones import usable_as_backbone
from ..base.classification import VideoClassifier
from ..base.encoder_output import ClipEncoderOutput, Recorder, checked_clips
from ..base.pretrained import Paper, VideoPreTrainedModel
from ..layers.attention import Maps, SelfAttention
from ..layers.layers import (
    LearnedEmbedding,
    Mlp,
    TransformerLayer,
    TubeletEmbedding,
    drop_path,
    resize_grid,
    rising_rates,
)
from ..layers.linear import Linear
from .configuration_video_swin import VideoSwinConfig
from .swin_windows import Shape, WindowAttention, WindowChunk, WindowLayout, Windows, window_layout
from .video_processing_video_swin import VideoSwinVideoProcessor

_SHIFTED_AXES = {"space_time": (True, True, True), "space": (False, True, True), "none": (False, False, False)}
# How much of the change between a tubelet's frames is added to their mean, when fine-tuning an image model begins.
_MOTION_GAIN = 2.0


class VideoSwinEmbeddings(nn.Module):
    def __init__(self, config: VideoSwinConfig) -> None:
        super().__init__()
        frames, height, width = config.patch_size
        self.patches = TubeletEmbedding(config.num_channels, config.embed_dim, (frames, height, width))
        self.norm = nn.LayerNorm(config.embed_dim, eps=config.layer_norm_eps)

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        sides = (clips.shape[1], *clips.shape[3:])
        frames, height, width = (-side % size for side, size in zip(sides, self.patches.kernel_size, strict=True))
        if frames or height or width:
            clips = functional.pad(clips, (0, width, 0, height, 0, 0, 0, frames))
        return self.norm(self.patches(clips))


def time_code(tokens: torch.Tensor) -> torch.Tensor:
    """A fixed sine code (steps, width) for tokens (..., steps, width). Without it, attention cannot tell order."""
    steps, width = tokens.shape[-2:]
    channels = torch.arange(width, device=tokens.device)
    angles = torch.arange(steps, device=tokens.device)[:, None] / 100 ** (channels // 2 * 2 / width)
    return torch.sin(angles + channels % 2 * math.pi / 2).to(tokens.dtype)


class VideoSwinTemporalStep(nn.Module):
    """The factorized design's attention over all steps at one position. It starts by adding nothing."""

    def __init__(self, config: VideoSwinConfig, width: int, num_heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.attention = SelfAttention(config, width, num_heads, projection_init="zeros")

    def forward(self, grid: torch.Tensor, maps: Maps) -> torch.Tensor:
        tokens = self.norm(rearrange(grid, "b t y x c -> (b y x) t c"))
        update = self.attention(tokens + time_code(tokens), maps=maps)
        return rearrange(update, "(b y x) t c -> b t y x c", y=grid.shape[2], x=grid.shape[3])


class VideoSwinLayer(GradientCheckpointingLayer):
    def __init__(self, config: VideoSwinConfig, width: int, num_heads: int, drop_rate: float, shifts: bool) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.attention = WindowAttention(config, width, num_heads)
        self.position_bias = LearnedEmbedding(math.prod(offset_counts(config.attention_window)), num_heads)
        is_factorized = config.attention_type == "factorized"
        self.temporal_step = VideoSwinTemporalStep(config, width, num_heads) if is_factorized else None
        self.mlp_norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.inner_width = int(width * config.mlp_ratio)
        self.mlp = Mlp(width, self.inner_width, config.hidden_act)
        self.config = config
        self.drop_rate = drop_rate
        self.shifts = shifts

    def forward(self, grid: torch.Tensor, *, recorder: Recorder) -> torch.Tensor:
        """Attention within (shifted) windows, and the MLP."""
        layout = self._layout(grid, merges_padding=recorder.attentions is None)
        windows = Windows(grid.flatten(1, 3), layout, self.position_bias(), self.inner_width, recorder.attentions)
        if self.temporal_step is None and not self.training:  # the same, while each chunk of windows is in the cache
            return windows.apply(lambda chunk: self._after_mlp(chunk.tokens + self._attend(chunk)))
        grid = grid + self._dropped(windows.apply(self._attend))
        if self.temporal_step is not None:
            grid = grid + self._dropped(self.temporal_step(grid, recorder.temporal_attentions))
        return self._after_mlp(grid)

    def _layout(self, grid: torch.Tensor, merges_padding: bool) -> WindowLayout:
        config, shape = self.config, tuple(grid.shape[1:4])
        shifted_axes = _SHIFTED_AXES[config.shift_mode if self.shifts else "none"]
        return window_layout(
            shape, config.attention_window, shifted_axes, config.scramble_shrunk_bias, merges_padding, grid.device
        )

    def _attend(self, chunk: WindowChunk) -> torch.Tensor:
        tokens = self.attention_norm(chunk.tokens)
        if chunk.is_real is not None:  # padding is zero after the norm
            tokens = tokens * chunk.is_real
        return self.attention(tokens, chunk.regions, chunk.maps)

    def _after_mlp(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens + self._dropped(self.mlp(self.mlp_norm(tokens)))

    def _dropped(self, update: torch.Tensor) -> torch.Tensor:
        return drop_path(update, self.drop_rate, self.training)


def offset_counts(window: Shape) -> Shape:
    """The grid of a bias table: how many offsets two tokens of a window can have along each axis."""
    return tuple(2 * size - 1 for size in window)


def resize_bias_table(table: torch.Tensor, old_window: Shape, new_window: Shape) -> torch.Tensor:
    """Space is resized bicubically, as the authors do. Offsets in time keep their bias; new ones repeat the last."""
    (old_steps, *old_plane), (new_steps, *new_plane) = offset_counts(old_window), offset_counts(new_window)
    planes = table.unflatten(0, (old_steps, -1))
    nearest = (torch.arange(new_steps) + (old_steps - new_steps) // 2).clamp(0, old_steps - 1).tolist()
    return torch.cat([resize_grid(planes[step], tuple(old_plane), tuple(new_plane), "bicubic") for step in nearest])


class VideoSwinPatchMerging(nn.Module):
    """Halves rows and columns and doubles the width. Time is never reduced."""

    def __init__(self, config: VideoSwinConfig, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(4 * width, eps=config.layer_norm_eps)
        self.reduction = Linear(4 * width, 2 * width, bias=False)

    def forward(self, grid: torch.Tensor) -> torch.Tensor:
        odd_row, odd_column = grid.shape[2] % 2, grid.shape[3] % 2
        if odd_row or odd_column:
            grid = functional.pad(grid, (0, 0, 0, odd_column, 0, odd_row))
        return self.reduction(self.norm(rearrange(grid, "b t (y p) (x q) c -> b t y x (q p c)", p=2, q=2)))


class VideoSwinStage(nn.Module):
    def __init__(self, config: VideoSwinConfig, index: int) -> None:
        super().__init__()
        width, num_heads = config.hidden_sizes[index], config.num_attention_heads[index]
        rates = rising_rates(config.drop_path_rate, sum(config.depths))[sum(config.depths[:index]) :]
        self.merging = VideoSwinPatchMerging(config, width // 2) if index else nn.Identity()
        self.layers = nn.ModuleList(
            VideoSwinLayer(config, width, num_heads, rates[number], shifts=number % 2 == 1)
            for number in range(config.depths[index])
        )

    def forward(self, grid: torch.Tensor, recorder: Recorder) -> torch.Tensor:
        grid = self.merging(grid)
        for layer in self.layers:
            grid = layer(grid, recorder=recorder)
        return grid


class VideoSwinPreTrainedModel(VideoPreTrainedModel):
    paper = Paper("Video Swin", "Video Swin Transformer", "2106.13230")
    config_class = VideoSwinConfig
    video_processor_class = VideoSwinVideoProcessor
    base_model_prefix = "video_swin"
    auto_classes = {
        "AutoModel": "VideoSwinModel",
        "AutoBackbone": "VideoSwinBackbone",
        "AutoModelForVideoClassification": "VideoSwinForVideoClassification",
    }
    resizable_settings = ("window_size",)
    _no_split_modules = ["VideoSwinEmbeddings", "VideoSwinLayer", "TransformerLayer"]

    def input_layers(self) -> list[nn.Module]:
        return [self.base_model.embeddings.patches]


@usable_as_backbone
class VideoSwinModel(VideoSwinPreTrainedModel):
    """Video Swin without a head, for the features of clips (batch, frames, 3, height, width).

    Args:
        config: a `VideoSwinConfig`.

    Example:
        >>> model = VideoSwinModel(VideoSwinConfig(depths=[1, 1, 1, 1], num_frames=2, image_size=32))
        >>> model(torch.randn(1, 2, 3, 32, 32)).pooler_output.shape
        torch.Size([1, 768])
    """

    def __init__(self, config: VideoSwinConfig) -> None:
        super().__init__(config)
        width, num_heads = config.hidden_size, config.num_attention_heads[-1]
        self.embeddings = VideoSwinEmbeddings(config)
        self.stages = nn.ModuleList(VideoSwinStage(config, index) for index in range(len(config.depths)))
        self.norm = nn.LayerNorm(width, eps=config.layer_norm_eps)
        self.temporal_layers = nn.ModuleList(
            TransformerLayer(config, width, num_heads, int(width * config.mlp_ratio), 0.0, output_init="zeros")
            for _ in range(config.num_temporal_layers if config.attention_type == "split" else 0)
        )
        self.post_init()

    @torch.no_grad()
    def adapt_image_weights(self, time_asymmetry: float, reset_last_stage: bool) -> None:
        layers = [layer for layer in self.modules() if isinstance(layer, VideoSwinLayer)]
        steps, *window = self.config.attention_window
        tables = [layer.position_bias.weight.unflatten(0, (2 * steps - 1, -1)) for layer in layers]
        kernel = self.embeddings.patches.weight
        # Only weights that come straight from an image model are the same backwards in time.
        if not all(torch.equal(table, table.flip(0)) for table in tables) or steps == 1:
            return
        # Neither change affects a still picture. A third of the heads lean towards earlier frames, and a third later.
        for table in tables:
            offsets, leanings = torch.arange(1 - steps, steps), torch.arange(table.shape[-1]) % 3 - 1
            table += time_asymmetry * (offsets[:, None, None] * leanings).to(table)
        if kernel.shape[2] > 1 and torch.equal(kernel, kernel.flip(2)):
            gains = torch.linspace(-_MOTION_GAIN, _MOTION_GAIN, kernel.shape[2])[:, None, None].to(kernel)
            kernel += time_asymmetry * gains * kernel.sum(2, keepdim=True)
        # On a grid smaller than the window that it learned on, the last stage spoils the features that reach it.
        last_stride = self.config.patch_size[-1] * 2 ** (len(self.stages) - 1)
        if reset_last_stage and min(self.config.picture_size) < min(window) * last_stride:
            for layer in layers[-self.config.depths[-1] :]:
                for parameter in (*layer.attention.projection.parameters(), *layer.mlp.down.parameters()):
                    parameter.zero_()

    def resized_weights(self, config: VideoSwinConfig) -> dict[str, torch.Tensor]:
        return {
            name: resize_bias_table(table, self.config.attention_window, config.attention_window)
            for name, table in self.named_parameters()
            if name.endswith("position_bias.weight")
        }

    @can_return_tuple
    def forward(
        self,
        pixel_values: torch.Tensor,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        pooled_only: bool = False,
    ) -> ClipEncoderOutput:
        """`hidden_states` are the embeddings and each stage's output. `pooler_output` is the mean of all tokens,
        so `pooled_only` saves nothing here."""
        recorder = Recorder(self.config, output_hidden_states, output_attentions)
        grid = self.embeddings(checked_clips(pixel_values, self.config.num_channels, self.dtype))
        recorder.keep(grid)
        for stage in self.stages:
            grid = stage(grid, recorder)
            recorder.keep(grid)
        grid = self.norm(grid)
        steps = grid.mean((2, 3))[:, None]
        for layer in self.temporal_layers:
            steps = layer(steps, time_code(steps), maps=recorder.temporal_attentions)
        return recorder.output(grid, steps.mean((1, 2)))


class VideoSwinForVideoClassification(VideoSwinPreTrainedModel, VideoClassifier):
    """Video Swin with a linear head, which says what happens in a video.

    Args:
        config: a `VideoSwinConfig`.

    Example:
        >>> config = VideoSwinConfig(depths=[1, 1, 1, 1], num_frames=2, image_size=32)
        >>> inputs = VideoSwinVideoProcessor(num_frames=2, crop_size=32)("clip.mp4")
        >>> VideoSwinForVideoClassification(config)(**inputs).logits.shape
        torch.Size([1, 400])
    """

    parameter_roles = {
        "embedding": r"\.patches\.",
        "bias_table": r"\.position_bias\.",
    } | VideoClassifier.parameter_roles

    def __init__(self, config: VideoSwinConfig) -> None:
        super().__init__(config)
        self.video_swin = VideoSwinModel(config)
        self.classifier = Linear(config.pooled_size, config.num_labels)
        self.post_init()


class VideoSwinBackbone(BackboneMixin, VideoSwinPreTrainedModel):
    """Video Swin as a transformers backbone, which gives the feature maps of its stages.

    Feature maps are (batch, steps, channels, rows, columns). The last stage's passes through the final norm.

    Args:
        config: a `VideoSwinConfig`, whose `out_indices` choose the stages.

    Example:
        >>> config = VideoSwinConfig(depths=[1, 1, 1, 1], out_indices=[1])
        >>> VideoSwinBackbone(config)(torch.randn(1, 2, 3, 32, 32)).feature_maps[0].shape
        torch.Size([1, 1, 96, 8, 8])
    """

    _keys_to_ignore_on_load_unexpected = [r"^classifier\."]

    def __init__(self, config: VideoSwinConfig) -> None:
        super().__init__(config)
        self.num_features = [config.embed_dim, *config.hidden_sizes]
        self.video_swin = VideoSwinModel(config)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        pixel_values: torch.Tensor,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> BackboneOutput:
        encoded = self.video_swin(pixel_values, True, output_attentions, return_dict=True)
        stages = [grid.movedim(-1, 2) for grid in (*encoded.hidden_states[:-1], encoded.last_hidden_state)]
        wants_hidden_states = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        return BackboneOutput(
            feature_maps=tuple(stages[index] for index in self.out_indices),
            hidden_states=encoded.hidden_states if wants_hidden_states else None,
            attentions=encoded.attentions,
        )
