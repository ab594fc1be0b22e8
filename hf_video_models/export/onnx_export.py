"""Exporting to ONNX with a dynamic batch, checked against PyTorch before the file appears."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from ..extras import require_extra
from ..files.outputs import check_output, output_file
from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import VideoClassifier
from ..models.base.pretrained import VideoPreTrainedModel
from ..tasks.known_tasks import task_named
from ..tasks.task import Batch
from .frames_to_scores import FramesToScores
from .metadata import file_metadata

TOLERANCE = 1e-4
# The first is exported, and the others are checked.
_BATCHES = (2, 1, 3)
_FRAME_SIZES = ((120, 160), (360, 202), (45, 80))


class _Plan(NamedTuple):
    """The module gives a list of tensors. `axes` names those of each input that are dynamic."""

    module: nn.Module
    examples: list[Batch]
    axes: dict[int, str]
    output_names: list[str]


class _Flat(nn.Module):
    def __init__(self, model: VideoPreTrainedModel, input_names: list[str]) -> None:
        super().__init__()
        self.model, self._input_names = model, input_names

    def forward(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        output = self.model(**dict(zip(self._input_names, inputs, strict=True)), return_dict=True)
        return [output[name] for name in task_named(self.model.task).exported_outputs]


def example_inputs(model: VideoPreTrainedModel, processor: VideoProcessor, batch: int) -> Batch:
    return task_named(model.task).example_inputs(model, processor, batch, torch.Generator().manual_seed(batch))


def _plain_plan(model: VideoPreTrainedModel, processor: VideoProcessor) -> _Plan:
    examples = [example_inputs(model, processor, batch) for batch in _BATCHES]
    return _Plan(_Flat(model, list(examples[0])), examples, {0: "batch"}, [*task_named(model.task).exported_outputs])


def _plan_from_frames(model: VideoPreTrainedModel, processor: VideoProcessor) -> _Plan:
    if not isinstance(model, VideoClassifier):
        raise ValueError(f"Only a classifier can be exported with its preprocessing, not a {model.config.model_type}.")
    (clips,) = example_inputs(model, processor, 1).values()
    random = torch.Generator().manual_seed(0)
    examples: list[Batch] = [
        {"frames": torch.randint(256, (batch, clips.shape[1], *size, 3), dtype=torch.uint8, generator=random)}
        for batch, size in zip(_BATCHES, _FRAME_SIZES, strict=True)
    ]
    return _Plan(
        FramesToScores(model, processor.settings()), examples, {0: "batch", 2: "height", 3: "width"}, ["scores"]
    )


def export_onnx(
    model: VideoPreTrainedModel, processor: VideoProcessor, path: str | os.PathLike, *, with_preprocessing: bool = False
) -> float:
    """Write a model as ONNX with a dynamic batch, as `hf-video export` does.

    The file appears only if onnxruntime agrees with PyTorch, and the largest difference is returned. The file's
    metadata holds the labels and the preprocessing.

    Args:
        with_preprocessing: a classifier then takes uint8 `frames` (batch, frames, height, width, 3) of any size, and
            gives `scores`.

    Example:
        >>> export_onnx(*load_model("my_detector", device="cpu"), "detector.onnx") < 1e-4
        True
    """
    require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    target = Path(path).expanduser()
    if target.suffix.lower() != ".onnx":
        raise ValueError(f"The output's name ends in .onnx, unlike {path}.")
    check_output(path)
    plan = (_plan_from_frames if with_preprocessing else _plain_plan)(model, processor)
    inputs, shapes = tuple(plan.examples[0].values()), torch.export.ShapesCollection()
    for tensor in inputs:
        shapes[tensor] = dict.fromkeys(plan.axes, torch.export.Dim.DYNAMIC)
    with torch.no_grad():
        # Exported here, a size that the model fixes by accident is an error, not a silent fallback.
        graph = torch.export.export(plan.module.eval(), inputs, dynamic_shapes=shapes)
        program = torch.onnx.export(
            graph, input_names=list(plan.examples[0]), output_names=plan.output_names, verbose=False
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with local paths
    given = [one.shape for one in program.model.graph.inputs if one.shape is not None]
    program.rename_axes({str(shape[axis]): name for shape in given for axis, name in plan.axes.items()})
    program.model.metadata_props.update(file_metadata(model, processor))

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        program.save(Path(scratch, target.name))  # past 2 GB, the weights go into a second file
        difference = _largest_difference(plan, Path(scratch, target.name))
        if not difference <= TOLERANCE:
            raise ValueError(
                f"The export differs from PyTorch by {difference:.1e}, more than {TOLERANCE}. Nothing was written."
            )
        with ExitStack() as outputs:
            for file in sorted(Path(scratch).iterdir()):
                file.replace(outputs.enter_context(output_file(target.with_name(file.name))))
    return difference


@torch.no_grad()
def _largest_difference(plan: _Plan, path: Path) -> float:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # some Windows builds ignore the environment
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    differences = []
    for inputs in plan.examples[1:]:
        theirs = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        differences += [
            (ours - torch.from_numpy(other)).abs().max()
            for ours, other in zip(plan.module(*inputs.values()), theirs, strict=True)
        ]
    return float(torch.stack(differences).max())
