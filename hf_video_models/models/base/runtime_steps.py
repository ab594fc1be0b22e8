"""The seam between a model and a runtime that executes exported parts of it."""

from collections.abc import Callable
from functools import wraps
from typing import Protocol, cast

import torch
from transformers import PreTrainedModel

Outputs = torch.Tensor | tuple[torch.Tensor, ...]
# From a model and tensors to tensors. All have the batch as their first axis, and its samples do not mix.
Step = Callable[..., Outputs]


class Runtime(Protocol):
    # Names whatever makes its results differ from PyTorch's by more than rounding.
    approximation: str | None

    def run(self, step: Step, model: PreTrainedModel, inputs: tuple[torch.Tensor, ...]) -> Outputs: ...


def runtime_step[SomeStep: Step](step: SomeStep) -> SomeStep:
    """The model's runtime, if it has one, takes over this step whenever no gradients are recorded."""

    @wraps(step)
    def call(model: PreTrainedModel, *inputs: torch.Tensor) -> Outputs:
        runtime = getattr(model, "runtime", None)
        if runtime is None or model.training or torch.is_grad_enabled() or torch.compiler.is_compiling():
            return step(model, *inputs)
        return runtime.run(step, model, inputs)

    return cast(SomeStep, call)
