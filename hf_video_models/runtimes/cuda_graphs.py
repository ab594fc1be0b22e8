"""Replaying a small step on an NVIDIA GPU, where launching its kernels takes longer than running them."""

import threading
from collections import Counter

import torch
from transformers import PreTrainedModel

from ..models.base.runtime_steps import Outputs, Step
from ..models.base.weights import weight_places
from ..models.layers.geometry import tables_in_use

Inputs = tuple[torch.Tensor, ...]

_CALLS_BEFORE_RECORDING = 2
# A larger input keeps the GPU busy anyway, and a recording holds on to the memory of its activations.
_MOST_INPUT_VALUES = 1 << 24
_MOST_RECORDINGS = 8


class _Recording:
    """It reads the weights and the tables where they lie, so it sees changes that are made in place."""

    def __init__(self, step: Step, model: PreTrainedModel, inputs: Inputs) -> None:
        self.places, self._graph = weight_places(model), torch.cuda.CUDAGraph()
        self._inputs = [part.clone() for part in inputs]
        # Reading threads go on pinning memory meanwhile.
        recording = torch.cuda.graph(self._graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local")
        with tables_in_use() as self._tables:
            step(model, *self._inputs)
            with recording:
                self._outputs = step(model, *self._inputs)

    def __call__(self, inputs: Inputs) -> Outputs:
        for own, given in zip(self._inputs, inputs, strict=True):
            own.copy_(given)
        self._graph.replay()
        outputs = self._outputs
        return tuple(part.clone() for part in outputs) if isinstance(outputs, tuple) else outputs.clone()


class CudaGraphRuntime:
    """Records a step as a CUDA graph once it has come with the same shapes a few times."""

    approximation = None

    def __init__(self) -> None:
        self._calls: Counter[tuple] = Counter()
        self._recordings: dict[tuple, _Recording] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy of a model makes its own recordings."""
        return type(self), ()

    def run(self, step: Step, model: PreTrainedModel, inputs: Inputs) -> Outputs:
        is_small = 0 < sum(part.numel() for part in inputs) <= _MOST_INPUT_VALUES
        if not (inputs[0].is_cuda and is_small and model.can_be_replayed) or torch.is_autocast_enabled("cuda"):
            return step(model, *inputs)
        key = step, id(model), *((part.shape, part.dtype) for part in inputs)
        with self._lock, torch.cuda.device(inputs[0].device), torch.inference_mode(False), torch.no_grad():
            if key in self._recordings and self._recordings[key].places != weight_places(model):
                del self._recordings[key], self._calls[key]
            if key not in self._recordings:
                self._calls[key] += 1
                if self._calls[key] <= _CALLS_BEFORE_RECORDING or len(self._recordings) == _MOST_RECORDINGS:
                    return step(model, *inputs)
                self._recordings[key] = _Recording(step, model, inputs)
            return self._recordings[key](inputs)
