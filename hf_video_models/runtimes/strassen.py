"""Strassen's method for a graph's wide linear layers: seven half-size products in place of eight."""

import math
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
import torch

if TYPE_CHECKING:
    import openvino

# In narrower layers, the added sums outweigh the product that is saved. The gain is measured only with AVX2.
SUITS_THE_PROCESSOR = torch.backends.cpu.get_cpu_capability() == "AVX2"
LEAST_WIDTH = 768
LEAST_ROWS = 384
# Each rewritten weight takes 1.75 times the memory.
MOST_WEIGHTS = 1 << 28


def with_fewer_products(graph: openvino.Model) -> openvino.Model | None:
    """A rewritten copy of a float32 graph whose constants are folded, or None if it would gain nothing."""
    if not SUITS_THE_PROCESSOR:
        return None
    operations, graph = import_module("openvino.opset13"), graph.clone()
    layers = [(node, weight) for node in graph.get_ordered_ops() if (weight := _wide_weight(node)) is not None]
    if not layers or sum(weight.size for _, weight in layers) > MOST_WEIGHTS:
        return None
    for node, weight in layers:
        shape, width = list(node.output(0).get_shape()), len(weight)
        rows, count = operations.reshape(node.input_value(0), [-1, width], False), math.prod(shape[:-1])
        if count % 2:  # joining and splitting rows copies nothing, unlike padding and slicing
            rows = operations.concat([rows, operations.constant(np.zeros((1, width), np.float32))], 0)
        product = _product(rows, weight).output(0)
        if count % 2:
            product = operations.variadic_split(product, 0, [count, 1]).output(0)
        node.output(0).replace(operations.reshape(product, shape, False).output(0))
    graph.validate_nodes_and_infer_types()
    return graph


def _wide_weight(node: openvino.Node) -> np.ndarray | None:
    """(inputs, outputs), if the node is a linear layer that is large enough."""
    if node.get_type_name() != "MatMul" or node.get_attributes()["transpose_a"]:
        return None
    factor, shape = node.input_value(1).get_node(), node.get_output_partial_shape(0)
    if factor.get_type_name() != "Constant" or shape.is_dynamic:
        return None
    weight = factor.get_data().T if node.get_attributes()["transpose_b"] else factor.get_data()
    is_wide = weight.ndim == 2 and all(side >= LEAST_WIDTH and side % 2 == 0 for side in weight.shape)
    return weight if is_wide and math.prod(shape.to_shape()) >= LEAST_ROWS * weight.shape[1] else None


def _product(rows: openvino.Node, weight: np.ndarray) -> openvino.Node:
    """The two halves of the input are its even and its odd rows, so one split gives all four blocks."""
    operations = import_module("openvino.opset13")
    add, subtract = operations.add, operations.subtract

    def times(block: openvino.Node | openvino.Output, factor: np.ndarray) -> openvino.Node:
        return operations.matmul(block, operations.constant(np.ascontiguousarray(factor.T)), False, True)

    a11, a12, a21, a22 = operations.split(operations.reshape(rows, [-1, 2 * len(weight)], False), 1, 4).outputs()
    (b11, b12), (b21, b22) = (np.hsplit(half, 2) for half in np.vsplit(weight, 2))
    m1 = times(add(a11, a22), b11 + b22)
    m2 = times(add(a21, a22), b11)
    m3 = times(a11, b12 - b22)
    m4 = times(a22, b21 - b11)
    m5 = times(add(a11, a12), b22)
    m6 = times(subtract(a21, a11), b11 + b12)
    m7 = times(subtract(a12, a22), b21 + b22)
    blocks = [add(subtract(add(m1, m4), m5), m7), add(m3, m5), add(m2, m4), add(add(subtract(m1, m2), m3), m6)]
    return operations.reshape(operations.concat(blocks, 1), [-1, weight.shape[1]], False)
