"""Exporting to ONNX with a dynamic batch, checked against PyTorch before the file appears."""

import json
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import torch
from torch import nn

from ..extras import require_extra
from ..files.outputs import check_output, output_file
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..tasks.known_tasks import task_named
from ..tasks.task import Batch

TOLERANCE = 1e-4
_CHECKED_BATCHES = (1, 3)


class _Flat(nn.Module):
    def __init__(self, model: VideoPreTrainedModel, input_names: list[str]) -> None:
        super().__init__()
        self.model, self._input_names = model, input_names

    def forward(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        output = self.model(**dict(zip(self._input_names, inputs, strict=True)), return_dict=True)
        return [output[name] for name in task_named(self.model.task).exported_outputs]


def example_inputs(model: VideoPreTrainedModel, processor: VideoProcessor, batch: int) -> Batch:
    return task_named(model.task).example_inputs(model, processor, batch, torch.Generator().manual_seed(batch))


def export_onnx(model: VideoPreTrainedModel, processor: VideoProcessor, path: str | os.PathLike) -> float:
    """Write a model as ONNX with a dynamic batch, as `hf-video export` does.

    The file appears only if onnxruntime agrees with PyTorch, and the largest difference is returned. The file's
    metadata holds the labels and the preprocessing.

    Example:
        >>> export_onnx(*load_model("my_detector", device="cpu"), "detector.onnx") < 1e-4
        True
    """
    require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    target = Path(path).expanduser()
    if target.suffix.lower() != ".onnx":
        raise ValueError(f"The output's name ends in .onnx, unlike {path}.")
    check_output(path)
    inputs = example_inputs(model, processor, 2)
    flat, batch = _Flat(model, list(inputs)).eval(), torch.export.Dim("batch")
    with torch.no_grad():
        # Exported here, a batch size that the model fixes by accident is an error, not a silent fallback.
        graph = torch.export.export(
            flat, (list(inputs.values()),), dynamic_shapes=([{0: torch.export.Dim.DYNAMIC}] * len(inputs),)
        )
        program = torch.onnx.export(
            graph,
            input_names=list(inputs),
            output_names=task_named(model.task).exported_outputs,
            dynamic_shapes=([{0: batch}] * len(inputs),),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with local paths
    program.model.metadata_props.update(
        id2label=json.dumps(model.config.id2label), preprocessing=json.dumps(vars(processor.settings()))
    )

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        program.save(Path(scratch, target.name))  # past 2 GB, the weights go into a second file
        difference = _largest_difference(flat, processor, Path(scratch, target.name))
        if not difference <= TOLERANCE:
            raise ValueError(
                f"The export differs from PyTorch by {difference:.1e}, more than {TOLERANCE}. Nothing was written."
            )
        with ExitStack() as outputs:
            for file in sorted(Path(scratch).iterdir()):
                file.replace(outputs.enter_context(output_file(target.with_name(file.name))))
    return difference


@torch.no_grad()
def _largest_difference(flat: _Flat, processor: VideoProcessor, path: Path) -> float:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # some Windows builds ignore the environment
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    differences = []
    for batch in _CHECKED_BATCHES:
        inputs = example_inputs(flat.model, processor, batch)
        theirs = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        differences += [
            (ours - torch.from_numpy(other)).abs().max()
            for ours, other in zip(flat(list(inputs.values())), theirs, strict=True)
        ]
    return float(torch.stack(differences).max())
