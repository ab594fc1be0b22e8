"""A linear layer with 8-bit weights, whose input is rounded to 8 bits token by token."""

import torch
from torch import nn

from .instructions import lacks_vnni
from .linear import HAS_ONEDNN


class Int8Linear(nn.Module):
    """It replaces the float layer for good, so there are no float weights that it could fall out of step with."""

    is_int8 = True
    weight: torch.Tensor
    scale: torch.Tensor
    bias: torch.Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight = layer.weight.detach().float()
        largest = 63 if lacks_vnni() else 127
        self.register_buffer("scale", weight.abs().amax(1).clamp(min=1e-12) / largest)
        self.register_buffer("weight", (weight / self.scale[:, None]).round().to(torch.int8))
        self.register_buffer(
            "bias", weight.new_zeros(len(weight)) if layer.bias is None else layer.bias.detach().float()
        )
        self._packed = torch.ops.onednn.qlinear_prepack(self.weight, None)
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)

    @staticmethod
    def is_supported() -> bool:
        return HAS_ONEDNN and all(hasattr(torch.ops.onednn, name) for name in ("qlinear_prepack", "qlinear_pointwise"))

    def _load_from_state_dict(self, *args: object, **kwargs: object) -> None:
        raise ValueError("An int8 model takes no other weights. Load them first, and choose int8 afterwards.")

    @torch.no_grad()
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        # Each token has its own scale: a few tokens of a ViT are far larger than the rest.
        step = torch.maximum(inputs.amax(-1, keepdim=True), -inputs.amin(-1, keepdim=True)).clamp_(min=1e-12) / 127
        quantised = torch.addcmul(inputs.new_tensor(128.5), inputs, step.reciprocal()).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            quantised,
            1.0,
            128,
            self._packed,
            self.scale,
            self._zero_points,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        return torch.addcmul(self.bias, product, step, out=product)
