"""Running transformers' ResNet with frozen batch norms, which fold into the convolutions."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import ResNetModel

from ..layers.linear import suits_onednn
from ..layers.private_operators import falling_back_to


def convolve(
    convolution: Any,
    norm: Any,
    inputs: torch.Tensor,
    *,
    relu: bool,
    residual: torch.Tensor | None = None,
) -> torch.Tensor:
    """A convolution and a batch norm on its running statistics, then the residual, then ReLU."""
    if hasattr(convolution, "_hf_hook") or hasattr(convolution, "base_layer"):  # offloaded, or under an adapter
        return _finished(norm(convolution(inputs)), relu, residual)
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    bias = norm.bias - scale * (norm.running_mean - (0 if convolution.bias is None else convolution.bias))
    weight = convolution.weight * scale[:, None, None, None]
    learns = any(part is not None and part.requires_grad for part in (inputs, weight, bias, residual))
    run = _fused_convolution if suits_onednn(inputs, weight) and not learns else _plain_convolution
    return run(convolution, inputs, weight, bias, relu, residual)


def _finished(outputs: torch.Tensor, relu: bool, residual: torch.Tensor | None) -> torch.Tensor:
    if residual is not None:
        outputs = outputs + residual
    return outputs.relu() if relu else outputs


def _plain_convolution(
    layer: nn.Conv2d,
    inputs: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    relu: bool,
    residual: torch.Tensor | None,
) -> torch.Tensor:
    return _finished(functional.conv2d(inputs, weight, bias, layer.stride, layer.padding), relu, residual)


@falling_back_to(_plain_convolution)
def _fused_convolution(
    layer: nn.Conv2d,
    inputs: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor,
    relu: bool,
    residual: torch.Tensor | None,
) -> torch.Tensor:
    operator, geometry = (
        torch.ops.mkldnn._convolution_pointwise,
        (layer.padding, layer.stride, layer.dilation, layer.groups),
    )
    if residual is None:
        return operator(inputs, weight, bias, *geometry, "relu" if relu else "none", [], "")
    return operator.binary(inputs, residual, weight, bias, *geometry, "add", None, "relu" if relu else None, [], None)


def resnet_features(resnet: ResNetModel, crops: torch.Tensor) -> torch.Tensor:
    stem = resnet.embedder.embedder
    features = crops.contiguous(memory_format=torch.channels_last)
    features = resnet.embedder.pooler(convolve(stem.convolution, stem.normalization, features, relu=True))
    for stage in resnet.encoder.stages:
        for block in stage.layers:
            residual = features
            if not isinstance(block.shortcut, nn.Identity):
                residual = convolve(block.shortcut.convolution, block.shortcut.normalization, features, relu=False)
            *inner, last = block.layer
            for layer in inner:
                features = convolve(layer.convolution, layer.normalization, features, relu=True)
            features = convolve(last.convolution, last.normalization, features, relu=True, residual=residual)
    return features


def freeze_norms(resnet: nn.Module) -> None:
    """Their scales and offsets become buffers, so that loading, which resets `requires_grad`, cannot thaw them."""
    for norm in resnet.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for name in ("weight", "bias"):
                values = getattr(norm, name).detach()
                delattr(norm, name)
                norm.register_buffer(name, values)
