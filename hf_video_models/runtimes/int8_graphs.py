"""Quantising an OpenVINO graph to 8 bits, in the form that the processor runs fastest."""

import logging
import math
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import TYPE_CHECKING

from ..extras import import_without_telemetry
from ..models.layers.instructions import lacks_vnni
from .graph_edits import channel_steps_after, constant_of, is_constant, operations, repeated
from .graphs import Sample, in_float32

if TYPE_CHECKING:
    import openvino

# The share of an input channel's range that moves into the weights. NNCF's 0.95 doubles the error of fine-tuned models.
_SMOOTHING = 0.55


def quantised_graph(graph: openvino.Model, samples: Sequence[Sample]) -> openvino.Model:
    """Its linear layers get 8-bit weights and inputs, with the ranges that the samples show."""
    nncf = import_without_telemetry("nncf")
    ranges = import_module("nncf.quantization.range_estimator")
    nncf.set_log_level(logging.ERROR)
    # The patch embedding is little work, and rounding the pixels causes a fifth of the error.
    products = [node for node in graph.get_ordered_ops() if node.get_type_name() in ("MatMul", "Convolution")]
    # Products without a weight are little work too, and some choose which tokens to merge.
    exact = products[:1] + [node for node in products[1:] if not any(map(is_constant, node.input_values()))]
    settings = nncf.AdvancedQuantizationParameters(
        overflow_fix=nncf.OverflowFix.ENABLE if lacks_vnni() else nncf.OverflowFix.DISABLE,
        smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=_SMOOTHING),
        # By default, the range is the mean of the samples' extremes, which cuts off half of them.
        activations_range_estimator_params=ranges.RangeEstimatorParametersSet.MINMAX,
    )
    with redirect_stdout(sys.stderr):  # its progress bars
        quantised = nncf.quantize(
            graph,
            nncf.Dataset(samples, lambda sample: [part.numpy() for part in in_float32(sample)]),
            subset_size=len(samples),
            model_type=nncf.ModelType.TRANSFORMER,
            ignored_scope=nncf.Scope(
                names=[node.get_friendly_name() for node in exact], types=["ScaledDotProductAttention"], validate=False
            ),
            advanced_parameters=settings,
        )
    if lacks_vnni():
        _use_convolutions(quantised)
    return quantised


def _use_convolutions(graph: openvino.Model) -> None:
    """Each 8-bit linear layer becomes a 1x1 convolution over a row of tokens, which is twice as fast without VNNI."""
    ops = operations()
    for layer in graph.get_ordered_ops():
        if (kernel := _int8_kernel(layer)) is None:
            continue
        *tokens, width = layer.get_input_shape(0)
        row = ops.reshape(layer.input_value(0), [1, 1, math.prod(tokens), width], False)
        # The transposes copy nothing, because the kernel wants its channels last in memory.
        row = ops.convolution(ops.transpose(row, [0, 3, 1, 2]), kernel, [1, 1], [0, 0], [0, 0], [1, 1]).output(0)
        steps = channel_steps_after(layer)  # which are fused only if no transpose stands before them
        for step in steps:
            row = repeated(step, row, [constant_of(value).reshape(1, -1, 1, 1) for value in step.input_values()[1:]])
        outputs = ops.reshape(ops.transpose(row, [0, 2, 3, 1]), list(layer.get_output_shape(0)), False)
        [layer, *steps][-1].output(0).replace(outputs.output(0))
    graph.validate_nodes_and_infer_types()


def _int8_kernel(node: openvino.Node) -> openvino.Node | None:
    """Its weight as a 1x1 kernel, if the node is a linear layer whose weight is integers times scales."""
    if node.get_type_name() != "MatMul" or node.get_attributes() != {"transpose_a": False, "transpose_b": True}:
        return None
    weight = node.input_value(1).get_node()
    if weight.get_type_name() != "Multiply" or len(node.get_input_partial_shape(1)) != 2:
        return None
    converted, scales = weight.input_value(0).get_node(), weight.input_value(1)
    if converted.get_type_name() != "Convert" or not (is_constant(converted.input_value(0)) and is_constant(scales)):
        return None
    ops, integers = operations(), constant_of(converted.input_value(0))
    return ops.multiply(ops.convert(integers[..., None, None], "f32"), constant_of(scales)[..., None, None])
