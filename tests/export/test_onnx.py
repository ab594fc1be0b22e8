import json
from pathlib import Path

import onnxruntime
import pytest
import torch

from hf_video_models import export_onnx, load_model
from hf_video_models.export import onnx_export
from tests.support.commands import hf_video
from tests.support.shared import ROOT
from tests.support.tiny import MODEL_TYPES, QUICK_TO_EXPORT, save_tiny, tiny_model, tiny_processor


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_onnx_equals_pytorch(model_type, tiny):
    assert hf_video("export", tiny(model_type), "model.onnx", "--json").json()["largest_difference"] < 1e-4
    session, (model, processor) = onnxruntime.InferenceSession("model.onnx"), load_model(tiny(model_type))
    for batch in (1, 3, 5):
        inputs = onnx_export.example_inputs(model, processor, batch)
        expected = model(**inputs)
        for output, values in zip(
            session.get_outputs(), session.run(None, {name: one.numpy() for name, one in inputs.items()}), strict=True
        ):
            torch.testing.assert_close(torch.from_numpy(values), expected[output.name], atol=1e-4, rtol=0)
    assert json.loads(session.get_modelmeta().custom_metadata_map["id2label"])["1"] == "red"
    assert str(ROOT).encode() not in Path("model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("time_sformer", {"attention_type": "sparse_local_global", "image_size": 24, "num_hidden_layers": 1}),
        ("time_sformer", {"attention_type": "space_only"}),
        ("video_swin", {"attention_type": "factorized", "image_size": 22, "depths": [2, 1]}),
        ("mtv", {"fusion": "mlp", "head_sizes": [2, 3], "depths": [1, 1]}),
        ("mtv", {"fusion": "bottleneck", "depths": [1, 1]}),
    ],
)
def test_variants_export(model_type, settings):
    model = tiny_model(model_type, **settings)
    assert export_onnx(model, tiny_processor(model), "model.onnx") < 1e-4


def test_a_wrong_export_is_not_written(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(onnx_export, "_largest_difference", lambda *args: float("nan"))
    model = save_tiny("time_sformer", tmp_path_factory.mktemp("shallow"), **QUICK_TO_EXPORT)
    assert "differs from PyTorch" in hf_video("export", model, "model.onnx", status=1).err
    assert not list(Path().iterdir())
