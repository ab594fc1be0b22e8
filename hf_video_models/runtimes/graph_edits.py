"""Small rewrites of an OpenVINO graph, and what the larger ones share."""

import math
from importlib import import_module
from itertools import permutations
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import openvino

_ELEMENTWISE = ("Add", "Multiply", "Gelu", "Relu", "FakeQuantize")


def operations() -> ModuleType:
    return import_module("openvino.opset13")


def is_constant(value: openvino.Output) -> bool:
    return value.get_node().get_type_name() == "Constant"


def constant_of(value: openvino.Output) -> np.ndarray:
    return value.get_node().get_data()


def channel_steps_after(layer: openvino.Node) -> list[openvino.Node]:
    """The steps that alone read a linear layer's output in turn, and treat all tokens alike, such as its bias."""
    steps = [layer]
    while len(readers := steps[-1].output(0).get_target_inputs()) == 1:
        if not _treats_tokens_alike(step := readers.pop().get_node()):
            break
        steps.append(step)
    return steps[1:]


def _treats_tokens_alike(step: openvino.Node) -> bool:
    return (
        step.get_type_name() in _ELEMENTWISE
        and step.get_output_partial_shape(0) == step.get_input_partial_shape(0)
        and all(is_constant(value) and math.prod(list(value.shape)[:-1]) == 1 for value in step.input_values()[1:])
    )


def repeated(step: openvino.Node, inputs: openvino.Output, constants: list[np.ndarray]) -> openvino.Output:
    """One of `channel_steps_after`, on other inputs."""
    arguments = [inputs, *(operations().constant(values).output(0) for values in constants)]
    factory = import_module("openvino.utils.node_factory").NodeFactory("opset13")
    return factory.create(step.get_type_name(), arguments, step.get_attributes()).output(0)


def fold_constants(graph: openvino.Model) -> None:
    """Shapes and products of weights become constants, which NNCF can quantise.

    Two constants that are added in a row become one: after a linear layer, OpenVINO 2026.5 would drop the first.
    """
    constant = operations().constant
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "ShapeOf" and (shape := node.input_value(0).get_partial_shape()).is_static:
            node.output(0).replace(constant(list(shape.to_shape()), node.get_output_element_type(0)).output(0))
    import_module("openvino.passes").ConstantFolding().run_on_model(graph)
    for node in graph.get_ordered_ops():
        if (outer := _added_constant(node)) and (inner := _added_constant(outer[0].get_node())):
            node.set_arguments([inner[0], constant(inner[1] + outer[1]).output(0)])


def _added_constant(node: openvino.Node) -> tuple[openvino.Output, np.ndarray] | None:
    """The other term and the constant, if the node adds one."""
    if node.get_type_name() == "Add":
        for term, other in permutations(node.input_values()):
            if is_constant(other):
                return term, constant_of(other)
    return None


def use_sigmoid_for_tanh(graph: openvino.Model) -> None:
    """In GELU's tanh form, (1 + tanh(u)) / 2 becomes sigmoid(2u), which takes a third as long with AVX2."""
    multiply, gain = operations().multiply, np.float32(math.sqrt(8 / math.pi))
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "Gelu" and node.get_attributes().get("approximation_mode", "").lower() == "tanh":
            x = node.input_value(0)
            slope = operations().add(multiply(multiply(x, x), gain * np.float32(0.044715)), gain)
            node.output(0).replace(multiply(x, operations().sigmoid(multiply(x, slope))).output(0))
