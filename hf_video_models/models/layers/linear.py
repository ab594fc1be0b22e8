"""A linear layer that runs on oneDNN with AVX-512, where PyTorch's default product can be half as fast."""

import math
from typing import Any, Literal

import torch
from torch import nn
from torch.nn import functional
from transformers import initialization
from transformers.activations import ACT2FN

from .instructions import HAS_AVX512, IS_X86
from .private_operators import falling_back_to

HAS_ONEDNN = torch.backends.mkldnn.is_available() and IS_X86
# Below this many multiply-adds, oneDNN's set-up costs more than it saves.
_LEAST_WORK = 1 << 22
_FUSED_ACTIVATIONS = {
    None: ("none", ""),
    "relu": ("relu", ""),
    "gelu": ("gelu", "none"),
    "gelu_pytorch_tanh": ("gelu", "tanh"),
}

Init = Literal["normal", "zeros", "xavier"]


def linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, activation: str | None = None
) -> torch.Tensor:
    if not suits_onednn(inputs, weight):
        return _plain_product(inputs, weight, bias, activation)
    if torch.is_grad_enabled():
        outputs = _OneDnnLinear.apply(inputs, weight, bias, "linear")
    elif activation in _FUSED_ACTIVATIONS:
        return _onednn_product(inputs, weight, bias, activation)
    else:
        outputs = _onednn_product(inputs, weight, bias)
    return outputs if activation is None else ACT2FN[activation](outputs)


class Linear(nn.Linear):
    """With a `prior`, the initial bias is such that the sigmoid of the output is that probability."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, *, init: Init = "normal", prior: float = 0.5
    ) -> None:
        super().__init__(in_features, out_features, bias)
        self.init = init
        self.prior = prior

    def init_parameters(self, std: float) -> None:
        if self.init == "normal":
            initialization.normal_(self.weight, std=std)
        elif self.init == "xavier":
            initialization.xavier_uniform_(self.weight)
        else:
            initialization.zeros_(self.weight)
        if self.bias is not None:
            initialization.constant_(self.bias, math.log(self.prior / (1 - self.prior)))

    def with_outputs(self, count: int, std: float) -> Linear:
        """A newly initialised layer of the same kind, for other labels."""
        layer = type(self)(self.in_features, count, init=self.init, prior=self.prior)
        layer.init_parameters(std)
        return layer.to(self.weight)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return linear(inputs, self.weight, self.bias)


def use_our_linear_layers[Module: nn.Module](model: Module) -> Module:
    """Changes another library's plain linear layers in place. Their weights and names stay."""
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear
            vars(layer).update(init="normal", prior=0.5)
    return model


def is_plain(layer: nn.Module) -> bool:
    """Whether the layer's weights may be used without calling it: no adapter, hook or offloading is attached."""
    return type(layer) is Linear and not (layer._forward_hooks or layer._forward_pre_hooks or "forward" in vars(layer))


def through_activation(up: Linear, activation: str, down: Linear, inputs: torch.Tensor) -> torch.Tensor:
    """`down(activation(up(inputs)))`. Inference fuses the activation; training redoes it and so stores half as much."""
    if not torch.is_grad_enabled() and is_plain(up):
        return down(linear(inputs, up.weight, up.bias, activation))
    inner = up(inputs)
    if is_plain(down) and suits_onednn(inner, down.weight):
        return _OneDnnLinear.apply(inner, down.weight, down.bias, activation)
    return down(ACT2FN[activation](inner))


def suits_onednn(inputs: torch.Tensor, weight: torch.Tensor) -> bool:
    return (
        HAS_ONEDNN
        and not torch.compiler.is_compiling()
        and inputs.is_cpu
        and {type(inputs), type(weight)} <= {torch.Tensor, nn.Parameter}
        and inputs.dtype == weight.dtype
        and (weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and _can_infer_in_bfloat16()))
        and inputs.numel() * len(weight) >= _LEAST_WORK
        and bool(torch.backends.mkldnn.enabled)
        and not torch.is_autocast_enabled("cpu")
        and not _may_be_in_a_function_transform()
    )


@falling_back_to(lambda: False)
def _can_infer_in_bfloat16() -> bool:
    return not torch.is_grad_enabled() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


@falling_back_to(lambda: True)
def _may_be_in_a_function_transform() -> bool:
    return torch._C._are_functorch_transforms_active()


def _plain_product(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, activation: str | None = None
) -> torch.Tensor:
    outputs = functional.linear(inputs, weight, bias)
    return outputs if activation is None else ACT2FN[activation](outputs)


@falling_back_to(_plain_product)
def _onednn_product(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, activation: str | None = None
) -> torch.Tensor:
    # With narrower vectors, oneDNN is no faster than PyTorch's default, and much slower on transposed operands.
    if weight.dtype == torch.float32 and not HAS_AVX512:
        return _plain_product(inputs, weight, bias, activation)
    operation, algorithm = _FUSED_ACTIVATIONS[activation]
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, operation, [], algorithm)


class _OneDnnLinear(torch.autograd.Function):
    """A linear layer on the activation of its input."""

    @staticmethod
    def forward(
        ctx: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, activation: str
    ) -> torch.Tensor:
        ctx.activation = activation
        ctx.save_for_backward(inputs if ctx.needs_input_grad[1] or activation != "linear" else None, weight)
        activated = inputs if activation == "linear" else ACT2FN[activation](inputs)
        return _onednn_product(activated, weight, bias).detach()  # not a view, so callers may write into it

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        wants_inputs, wants_weight, wants_bias, _ = ctx.needs_input_grad
        rows, input_gradient = gradient.reshape(-1, len(weight)), linear(gradient, weight.T) if wants_inputs else None
        if ctx.activation != "linear":
            inputs, pull_back, *_ = torch.func.vjp(ACT2FN[ctx.activation], inputs)
            input_gradient = pull_back(input_gradient)[0] if wants_inputs else None
        weight_gradient = _weight_gradient(rows, inputs.reshape(len(rows), -1)) if wants_weight else None
        return input_gradient, weight_gradient, rows.sum(0) if wants_bias else None, None


def _weight_gradient(gradient: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    """oneDNN copies a transposed left operand, so the narrower one goes there."""
    if gradient.shape[1] <= inputs.shape[1] or not HAS_AVX512:
        return linear(gradient.T, inputs.T)
    return linear(inputs.T, gradient.T).T
