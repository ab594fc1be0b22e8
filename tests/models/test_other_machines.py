"""Simulations of machines that the tests do not run on."""

import pickle
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional
from torch.nn.parallel import scatter_gather
from transformers import pipeline

from hf_video_models import VideoCollator, add_features, load_model, load_video_dataset
from hf_video_models.models.layers import linear
from tests.support.commands import python, succeeds_in_a_fork
from tests.support.tiny import MODEL_TYPES, answer, data_for, tiny_inputs, tiny_labels, tiny_model

every_model = pytest.mark.parametrize("model_type", MODEL_TYPES)


def replica_of(model):
    """As `torch.nn.parallel.replicate` makes one: its weights are plain attributes, not parameters."""
    copies = {module: module._replicate_for_data_parallel() for module in model.modules()}
    for module, copy in copies.items():
        copy._modules.update({name: copies.get(child) for name, child in module._modules.items()})
        for name, parameter in module._parameters.items():
            setattr(copy, name, None if parameter is None else parameter * 1)
    return copies[model]


@every_model
def test_data_parallel_with_the_collators_batch(model_type, tiny, clips, monkeypatch):
    model, processor = load_model(tiny(model_type), device="cpu")
    rows = load_video_dataset(data_for(model_type, clips, Path("data")), validation_fraction=0)["train"]
    rows = add_features(rows, model, processor, "cache") if model_type == "self_detr" else rows
    batch = VideoCollator(processor)([rows[0], rows[1]])
    monkeypatch.setattr(scatter_gather.Scatter, "apply", lambda devices, sizes, dim, tensor: tensor.chunk(2, dim))
    _, shares = scatter_gather.scatter_kwargs((), batch, [0, 1])
    outputs = [replica_of(model)(**share) for share in shares]
    torch.testing.assert_close(torch.cat([answer(output) for output in outputs]), answer(model(**batch)))
    for row, output in enumerate(outputs):
        alone = model(**{name: value[row : row + 1] for name, value in batch.items()})
        torch.testing.assert_close(output.loss, alone.loss)
    sum(output.loss for output in outputs).backward()
    assert model.input_layers()[0].weight.grad is not None


def test_a_detectors_labels_as_a_list_or_a_tensor():
    model, inputs, labels = tiny_model("self_detr"), tiny_inputs("self_detr"), tiny_labels("self_detr")
    table = torch.full((2, 3, 3), -100.0)
    table[:, 0] = torch.stack([torch.cat([one["class_labels"], one["segments"][0]]) for one in labels])
    torch.testing.assert_close(model(**inputs, labels=table).loss, model(**inputs, labels=labels).loss)
    with pytest.raises(ValueError, match="DataParallel"):
        replica_of(model)(**inputs, labels=labels)


@every_model
@torch.no_grad()
def test_apples_attention_kernel_is_not_used(model_type, monkeypatch):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)
    expected = answer(model(**inputs))
    monkeypatch.setattr(torch.Tensor, "is_mps", True, raising=False)
    monkeypatch.setattr(functional, "scaled_dot_product_attention", lambda query, *rest, **options: query * torch.nan)
    torch.testing.assert_close(answer(model(**inputs)), expected)


@every_model
def test_a_torch_without_the_private_operators(model_type, monkeypatch):
    monkeypatch.setattr(linear, "_LEAST_WORK", 0)
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)

    def results():
        with torch.no_grad():
            inferred = answer(model(**inputs))
        return inferred, torch.autograd.grad(answer(model(**inputs)).sum(), model.input_layers()[0].weight)

    def without_them():  # in a fork, because a failed operator stays switched off
        torch.set_num_threads(1)
        expected = results()
        torch.ops.mkldnn = SimpleNamespace()
        del torch.utils._python_dispatch._disable_current_modes
        torch.testing.assert_close(results(), expected, atol=1e-4, rtol=1e-4)

    assert succeeds_in_a_fork(without_them)


class OnAGpu(torch.Tensor):
    def numpy(self, **options):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    def to(self, *arguments, **options):
        return super().to(*arguments, **options).as_subclass(torch.Tensor if "cpu" in arguments else OnAGpu)


def test_features_and_timestamps_on_a_gpu(tiny):
    detect = pipeline("temporal-action-detection", model=tiny("self_detr"))
    features = {"features": torch.randn(20, 16), "timestamps": torch.arange(20.0)}
    assert detect({name: one.as_subclass(OnAGpu) for name, one in features.items()}) == detect(features)


def test_streamed_data_goes_to_spawned_workers(clips):
    with tarfile.open("train.tar", "w") as shard:
        for number, path in enumerate(sorted(clips.glob("train/*/*.mp4"))):
            Path("label.json").write_text(f'{{"label": "{path.parent.name}"}}')
            shard.add(path, f"{number}.mp4")
            shard.add("label.json", f"{number}.json")
    stream = pickle.loads(pickle.dumps(load_video_dataset("train.tar")["train"]))
    assert [row["label"] for row in stream] == [0] * 4 + [1] * 4


def test_no_library_is_left_to_phone_home():
    program = "import os; del os.environ['GRADIO_ANALYTICS_ENABLED']; os.environ.pop('ORT_DISABLE_TELEMETRY', 0)\n"
    program += "import sys, hf_video_models; assert not {'onnxruntime', 'gradio'} & sys.modules.keys()\n"
    program += "print(os.environ['ORT_DISABLE_TELEMETRY'], os.environ['GRADIO_ANALYTICS_ENABLED'])"
    assert python("-c", program).out == "1 False\n"
