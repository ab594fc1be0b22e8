"""One step of a model as an OpenVINO graph for one sample: exporting and running it."""

import copy
import threading
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn
from transformers import PreTrainedModel

from ..extras import import_without_telemetry
from ..files.forks import NativeThreads
from ..models.base.runtime_steps import Outputs, Step
from ..models.layers.instructions import HAS_ONLY_AVX2
from .graph_edits import fold_constants, use_sigmoid_for_tanh
from .strassen import with_fewer_products

if TYPE_CHECKING:
    import openvino

Sample = tuple[torch.Tensor, ...]

TOLERANCE = 1e-4
# Rounding can decide which of two equally alike tokens are merged.
_TOLERANCE_WITH_MERGING = 0.1
_OPENVINO_TYPES = {torch.float32: "f32", torch.bfloat16: "bf16", torch.float16: "f16"}


class ConversionError(ValueError):
    """OpenVINO cannot run this model, or does not give PyTorch's answer."""


@cache
def core() -> openvino.Core:
    """One for the whole process. With the last one, OpenVINO unloads its plugin under threads that may still use it."""
    return import_without_telemetry("openvino").Core()


class CompiledGraph(NativeThreads):
    """It takes and gives float32, and computes in `dtype`. Without one, OpenVINO picks the processor's fastest."""

    def __init__(self, graph: openvino.Model, dtype: torch.dtype | None) -> None:
        super().__init__()
        # Pinned threads would wait for their own core while it decodes video.
        options: dict[str, object] = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "ENABLE_CPU_PINNING": False}
        options |= {"INFERENCE_PRECISION_HINT": _OPENVINO_TYPES[dtype]} if dtype else {}
        compiled = core().compile_model(graph, "CPU", options)
        self._request, self._lock = compiled.create_infer_request(), threading.Lock()

    def __call__(self, sample: Sample) -> Sample:
        with self._lock:
            outputs = self._request.infer([part.numpy() for part in in_float32(sample)], share_inputs=True)
        return tuple(map(torch.from_numpy, outputs.to_tuple()))


class _StepModule(nn.Module):
    def __init__(self, step: Step, model: PreTrainedModel) -> None:
        super().__init__()
        self.model, self._step = model, step

    def forward(self, *sample: torch.Tensor) -> Sample:
        outputs: Outputs = self._step(self.model, *sample)
        return outputs if isinstance(outputs, tuple) else (outputs,)


def in_float32(sample: Sample) -> Sample:
    return tuple((part.float() if part.is_floating_point() else part).detach().contiguous() for part in sample)


def exported_graph(step: Step, model: PreTrainedModel, sample: Sample, stays_float32: bool) -> openvino.Model:
    """In float32, for the sample's shapes, and checked against PyTorch on it."""
    openvino, sample = import_without_telemetry("openvino"), in_float32(sample)
    module = _StepModule(step, _plain_float32(model))
    expected = module(*sample)  # first, so that bad input gets the model's own error
    tolerance = _TOLERANCE_WITH_MERGING if getattr(model.config, "token_merging", 0) else TOLERANCE
    try:
        graph = openvino.convert_model(torch.export.export(module, sample))
        graph.reshape({index: list(part.shape) for index, part in enumerate(sample)})
        fold_constants(graph)
        # The gain of these rewrites is measured only with AVX2.
        faster = with_fewer_products(graph) if HAS_ONLY_AVX2 and stays_float32 else None
        if HAS_ONLY_AVX2:
            for candidate in filter(None, (faster, graph)):
                use_sigmoid_for_tanh(candidate)
        # Strassen's sums round a little more, so that graph must keep well within the tolerance.
        if faster is not None and _difference(faster, sample, expected) <= tolerance / 2:
            return faster
        difference = _difference(graph, sample, expected)
    except Exception as error:  # both libraries have many kinds of their own
        raise ConversionError(f"OpenVINO cannot run this model ({type(error).__name__}).") from error
    if not difference <= tolerance:
        raise ConversionError(f"OpenVINO's answer differs from PyTorch's by {difference:.1e}.")
    return graph


def _difference(graph: openvino.Model, sample: Sample, expected: Sample) -> float:
    pairs = zip(expected, CompiledGraph(graph, torch.float32)(sample), strict=True)
    return float(np.max([(ours - theirs).abs().max() / ours.abs().max().clamp(min=1) for ours, theirs in pairs]))


def _plain_float32(model: PreTrainedModel) -> PreTrainedModel:
    """A copy without a runtime. It shares the model's weights if those are float32."""
    tensors = (*model.parameters(), *model.buffers()) if model.dtype == torch.float32 else ()
    return copy.deepcopy(model, {id(tensor): tensor for tensor in tensors} | {id(model.runtime): None}).float()
