"""What clip encoders return, and the collecting of its optional parts."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import ModelOutput

from ..layers.attention import Maps
from ..layers.layers import CPU_CHUNK_ELEMENTS
from .runtime_steps import runtime_step

Tensors = tuple[torch.Tensor, ...]

_LARGEST_NORMALISED = 50


@dataclass
class ClipEncoderOutput(ModelOutput):
    """`attentions` has one map for each layer. The maps of a layer's other attentions have their own fields."""

    last_hidden_state: torch.Tensor | None = None
    pooler_output: torch.Tensor | None = None
    hidden_states: Tensors | None = None
    attentions: Tensors | None = None
    temporal_attentions: Tensors | None = None
    cross_attentions: Tensors | None = None


class Recorder:
    """Each list is None unless its contents were asked for."""

    def __init__(self, config: PreTrainedConfig, hidden_states: bool | None, attentions: bool | None) -> None:
        hidden_states = config.output_hidden_states if hidden_states is None else hidden_states
        attentions = config.output_attentions if attentions is None else attentions
        self.is_idle = not (hidden_states or attentions)
        self.hidden_states: list[torch.Tensor] | None = [] if hidden_states else None
        self.attentions: Maps = [] if attentions else None
        self.temporal_attentions: Maps = [] if attentions else None
        self.cross_attentions: Maps = [] if attentions else None

    def keep(self, hidden_state: torch.Tensor) -> None:
        if self.hidden_states is not None:
            self.hidden_states.append(hidden_state)

    def keep_lazily(self, assemble: Callable[..., torch.Tensor], *parts: torch.Tensor) -> None:
        """For a hidden state that would cost a copy to make."""
        if self.hidden_states is not None:
            self.hidden_states.append(assemble(*parts))

    def output(self, last_hidden_state: torch.Tensor, pooler_output: torch.Tensor) -> ClipEncoderOutput:
        recorded = (self.hidden_states, self.attentions, self.temporal_attentions, self.cross_attentions)
        return ClipEncoderOutput(
            last_hidden_state, pooler_output, *(tuple(part) if part else None for part in recorded)
        )


def pooled_features(encoder: PreTrainedModel, clips: torch.Tensor) -> torch.Tensor:
    """A base model's `pooler_output`, without the work that only its other outputs need."""
    return _pooled(encoder, checked_clips(clips, encoder.config.num_channels, encoder.dtype))


@runtime_step
def _pooled(encoder: PreTrainedModel, clips: torch.Tensor) -> torch.Tensor:
    return in_chunks(lambda chunk: encoder(chunk, pooled_only=True, return_dict=True).pooler_output, clips)


def in_chunks(encode: Callable[[torch.Tensor], torch.Tensor], clips: torch.Tensor) -> torch.Tensor:
    is_cpu_inference = clips.is_cpu and not (torch.is_grad_enabled() or torch.compiler.is_compiling())
    # Large batches leave the cache, and the allocator maps fresh pages for every activation.
    chunks = clips.split(max(1, CPU_CHUNK_ELEMENTS // 4 // clips.shape[1:].numel())) if is_cpu_inference else [clips]
    return torch.cat([encode(chunk) for chunk in chunks])


def checked_clips(pixel_values: torch.Tensor, num_channels: int, dtype: torch.dtype) -> torch.Tensor:
    """The clips in the model's precision, or an error that says what is wrong with them."""
    shape = tuple(pixel_values.shape)
    if len(shape) != 5 or shape[2] != num_channels:
        raise ValueError(
            f"pixel_values must be (batch, frames, {num_channels}, height, width), got {shape}. "
            "The model's video processor makes this from any video."
        )
    if not pixel_values.is_floating_point():
        raise ValueError(f"pixel_values must be normalised floats, got {pixel_values.dtype}. Use the video processor.")
    is_checkable = pixel_values.is_cpu and not torch.compiler.is_compiling()  # elsewhere a check would stall the device
    if is_checkable and pixel_values.numel() and pixel_values[..., ::8, ::8].detach().max() > _LARGEST_NORMALISED:
        raise ValueError("pixel_values look like grey levels from 0 to 255. Normalise them with the video processor.")
    return pixel_values.to(dtype)
