"""Running a model's steps in OpenVINO, always or once that pays."""

import math
import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from ..files.fingerprints import bytes_fingerprint, fingerprint
from ..files.messages import logger
from ..models.base.runtime_steps import Outputs, Step
from ..models.base.weights import model_fingerprint
from .graph_store import graph_folder, store_graph, stored_graph
from .graphs import CompiledGraph, ConversionError, Sample, exported_graph
from .int8_graphs import quantised_graph

if TYPE_CHECKING:
    import openvino

# Once a step has taken this long in PyTorch, its job is likely to last long enough to repay loading or converting.
SECONDS_BEFORE_LOADING = 3.0
SECONDS_BEFORE_CONVERTING = 30.0
_TRIAL_RUNS = 3


@dataclass
class _Plan:
    """How one step runs for one shape, while the model stays as it was."""

    step: Step
    model: PreTrainedModel
    shapes: tuple
    graph: CompiledGraph | None = None
    is_given_up: bool = False
    seconds_in_pytorch: float = 0.0
    fastest_in_pytorch: float = math.inf
    _folder: Path | None = None
    _state: object = None

    def folder(self) -> Path:
        if self._folder is None:
            self._state = _state_of(self.model)
            self._folder = graph_folder(model_fingerprint(self.model), self.step.__qualname__, self.shapes)
        return self._folder

    def is_stale(self) -> bool:
        """Nothing depends on the weights until the graph's folder is named."""
        return self._folder is not None and self._state != _state_of(self.model)


class OpenVinoRuntime:
    """With `calibration` clips, the graphs are int8."""

    def __init__(self, calibration: Sequence[torch.Tensor] = ()) -> None:
        self._calibration = [(clip[None],) for clip in calibration]
        self._plans: dict[tuple, _Plan] = {}
        digests = [bytes_fingerprint(clip.contiguous().numpy().data) for clip in calibration]
        self.approximation = fingerprint("int8", digests) if digests else None

    def __getstate__(self) -> dict[str, object]:
        """A copy of a model compiles its own graphs."""
        return vars(self) | {"_plans": {}}

    def run(self, step: Step, model: PreTrainedModel, inputs: Sample) -> Outputs:
        if not (inputs[0].is_cpu and len(inputs[0])):
            return step(model, *inputs)
        shapes = tuple((tuple(part.shape[1:]), part.is_floating_point()) for part in inputs)
        key = step, id(model), shapes
        if key not in self._plans or self._plans[key].is_stale():
            self._plans[key] = _Plan(step, model, shapes)
        return self._follow(self._plans[key], inputs)

    def _follow(self, plan: _Plan, inputs: Sample) -> Outputs:
        samples = list(zip(*(part.split(1) for part in inputs), strict=True))
        if plan.graph is None:
            try:
                plan.graph = self._compiled(plan, samples[0])
            except ConversionError as error:
                raise ConversionError(f'{error} Use runtime="torch" (--runtime torch).') from error
        outputs = tuple(torch.cat(parts) for parts in zip(*map(plan.graph, samples), strict=True))
        return outputs if len(outputs) > 1 else outputs[0]

    def _compiled(self, plan: _Plan, sample: Sample) -> CompiledGraph:
        graph = stored_graph(plan.folder())
        if graph is None:
            logger.warning("Converting the model for OpenVINO. Later runs will find it in the cache.")
            store_graph(graph := self._converted(plan, sample), plan.folder())
        return CompiledGraph(graph, None if self._calibration else plan.model.dtype)

    def _converted(self, plan: _Plan, sample: Sample) -> openvino.Model:
        if self._calibration and self._calibration[0][0].shape != sample[0].shape:
            raise ValueError(
                f"This int8 model was calibrated on clips of shape {tuple(self._calibration[0][0].shape[1:])}, "
                f"and cannot take {tuple(sample[0].shape[1:])}."
            )
        stays_float32 = plan.model.dtype == torch.float32 and not self._calibration
        graph = exported_graph(plan.step, plan.model, sample, stays_float32)
        return quantised_graph(graph, self._calibration) if self._calibration else graph


class WhenItPays(OpenVinoRuntime):
    """Begins in PyTorch, and changes to OpenVINO when the job turns out to be long and OpenVINO to be faster."""

    def _follow(self, plan: _Plan, inputs: Sample) -> Outputs:
        if plan.graph is None and not plan.is_given_up and plan.seconds_in_pytorch >= SECONDS_BEFORE_LOADING:
            self._try_openvino(plan, tuple(part[:1] for part in inputs))
        if plan.graph is not None:
            return super()._follow(plan, inputs)
        began = time.perf_counter()
        outputs = plan.step(plan.model, *inputs)
        seconds = time.perf_counter() - began
        plan.seconds_in_pytorch += seconds
        plan.fastest_in_pytorch = min(plan.fastest_in_pytorch, seconds / len(inputs[0]))
        return outputs

    def _try_openvino(self, plan: _Plan, sample: Sample) -> None:
        if plan.seconds_in_pytorch < SECONDS_BEFORE_CONVERTING and not plan.folder().exists():
            return
        try:
            graph = self._compiled(plan, sample)
        except ConversionError as error:
            logger.warning(f"{error} PyTorch goes on.")
        else:
            trials = (timeit.timeit(lambda: graph(sample), number=1) for _ in range(_TRIAL_RUNS))
            plan.graph = graph if any(seconds < plan.fastest_in_pytorch for seconds in trials) else None
        plan.is_given_up = plan.graph is None


def _state_of(model: PreTrainedModel) -> object:
    """Changes with the weights, at far less cost than their hash. Writes to `.data` leave a tensor's version alone."""
    facts = [
        (tensor.data_ptr(), tensor.is_inference() or tensor._version, tensor[(-1,) * tensor.ndim].item())
        for tensor in _tensors_of(model)
        if tensor.numel()
    ]
    return facts, repr(_settings_of(model.config))


def _settings_of(config: PreTrainedConfig) -> dict[str, object]:
    """A config's own `repr` takes as long as a small model's step."""
    return {
        name: _settings_of(value) if isinstance(value, PreTrainedConfig) else value
        for name, value in vars(config).items()
        if "label" not in name
    }


def _tensors_of(module: torch.nn.Module) -> list[torch.Tensor]:
    """Parameters and buffers. A runtime asks at every step, and PyTorch's iterators take several times as long."""
    tensors = [tensor for tensor in (*module._parameters.values(), *module._buffers.values()) if tensor is not None]
    for child in module._modules.values():
        if child is not None:
            tensors += _tensors_of(child)
    return tensors
