"""Strassen's method for a graph's wide linear layers: seven half-size products in place of eight.

A matrix of tokens has four blocks: the left and right channels of its even rows, and those of its odd rows.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from .graph_edits import channel_steps_after, constant_of, is_constant, operations, repeated

if TYPE_CHECKING:
    import openvino

type Blocks = list[openvino.Output]

# In narrower layers, the added sums outweigh the product that is saved.
LEAST_WIDTH = 512
LEAST_ROWS = 384
# Each rewritten weight takes 1.75 times the memory.
MOST_WEIGHTS = 1 << 28


def with_fewer_products(graph: openvino.Model) -> openvino.Model | None:
    """A rewritten copy of a float32 graph whose constants are folded, or None if it would gain nothing."""
    graph = graph.clone()
    layers = [(node, weight) for node in graph.get_ordered_ops() if (weight := _wide_weight(node)) is not None]
    if not layers or sum(weight.size for _, weight in layers) > MOST_WEIGHTS:
        return None
    # An MLP's inner tokens go from one layer to the next as blocks, and are never joined.
    blocks_of: dict[openvino.Output, Blocks] = {}
    for layer, weight in layers:
        inputs, steps = layer.input_value(0), channel_steps_after(layer)
        blocks = _product(blocks_of.get(inputs) or _split(inputs), weight)
        for step in steps:
            blocks = _after(step, blocks)
        outputs = _joined(blocks, list(layer.get_output_shape(0)))
        [layer, *steps][-1].output(0).replace(outputs)
        blocks_of[outputs] = blocks
    graph.validate_nodes_and_infer_types()
    return graph


def _wide_weight(node: openvino.Node) -> np.ndarray | None:
    """(inputs, outputs), if the node is a linear layer that is large enough."""
    if node.get_type_name() != "MatMul" or node.get_attributes()["transpose_a"]:
        return None
    factor, shape = node.input_value(1), node.get_output_partial_shape(0)
    if not is_constant(factor) or shape.is_dynamic:
        return None
    weight = constant_of(factor).T if node.get_attributes()["transpose_b"] else constant_of(factor)
    is_wide = weight.ndim == 2 and all(side >= LEAST_WIDTH and side % 2 == 0 for side in weight.shape)
    return weight if is_wide and math.prod(shape.to_shape()) >= LEAST_ROWS * weight.shape[1] else None


def _split(tokens: openvino.Output) -> Blocks:
    ops, (*counts, width) = operations(), tokens.shape
    rows = ops.reshape(tokens, [-1, width], False)
    if math.prod(counts) % 2:
        rows = ops.concat([rows, ops.constant(np.zeros((1, width), np.float32))], 0)
    return ops.split(ops.reshape(rows, [-1, 2 * width], False), 1, 4).outputs()


def _joined(blocks: Blocks, shape: list[int]) -> openvino.Output:
    ops, count = operations(), math.prod(shape[:-1])
    rows = ops.reshape(ops.concat(blocks, 1), [-1, shape[-1]], False).output(0)
    if count % 2:  # splitting rows copies nothing, unlike slicing
        rows = ops.variadic_split(rows, 0, [count, 1]).output(0)
    return ops.reshape(rows, shape, False).output(0)


def _after(step: openvino.Node, blocks: Blocks) -> Blocks:
    """A bias or an activation on each block, where it is fused with the block's sums."""
    width = 2 * blocks[0].shape[1]
    halves = [np.resize(constant_of(value), width).reshape(2, -1) for value in step.input_values()[1:]]
    return [repeated(step, block, [both[number % 2] for both in halves]) for number, block in enumerate(blocks)]


def _product(blocks: Blocks, weight: np.ndarray) -> Blocks:
    ops = operations()
    add, subtract = ops.add, ops.subtract

    def times(block: openvino.Node | openvino.Output, factor: np.ndarray) -> openvino.Node:
        return ops.matmul(block, ops.constant(np.ascontiguousarray(factor.T)), False, True)

    a11, a12, a21, a22 = blocks
    (b11, b12), (b21, b22) = (np.hsplit(half, 2) for half in np.vsplit(weight, 2))
    m1 = times(add(a11, a22), b11 + b22)
    m2 = times(add(a21, a22), b11)
    m3 = times(a11, b12 - b22)
    m4 = times(a22, b21 - b11)
    m5 = times(add(a11, a12), b22)
    m6 = times(subtract(a21, a11), b11 + b12)
    m7 = times(subtract(a12, a22), b21 + b22)
    sums = [add(subtract(add(m1, m4), m5), m7), add(m3, m5), add(m2, m4), add(add(subtract(m1, m2), m3), m6)]
    return [block.output(0) for block in sums]
