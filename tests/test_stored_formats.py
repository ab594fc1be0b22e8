"""What users stored with each release still opens whole and gives the same answers."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from hf_video_models import load_model
from hf_video_models.models.base.feature_files import as_features
from tests.support.tiny import answer

STORED = Path(__file__).with_name("stored")


def noise(name, shape):
    """From NumPy's frozen stream, so that only names and shapes need to be kept."""
    values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-0.5, 0.5, shape)
    return torch.tensor(values + ("running_var" in name), dtype=torch.long if "num_batches" in name else torch.float32)


def answer_of(record):
    Path("model").mkdir(exist_ok=True)
    for name, content in record["files"].items():
        Path("model", name).write_text(json.dumps(content))
    save_file({name: noise(name, shape) for name, shape in record["weights"].items()}, "model/model.safetensors")
    model, processor = load_model("model")
    assert model.state_dict().keys() == record["weights"].keys()
    saved = record["files"]["video_preprocessor_config.json"]
    if "format_version" not in saved and "protocol" in saved:
        saved = saved | {"protocol": "spread"}
    assert saved.items() <= processor.to_dict().items()
    return answer(model(**{name: noise(name, shape) for name, shape in record["inputs"].items()}))


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_model_folders(path):
    record = json.loads(path.read_text())
    torch.testing.assert_close(answer_of(record), torch.tensor(record["answer"]), atol=1e-4, rtol=0)


def test_feature_files():
    features = as_features(STORED / "v1_features.safetensors")
    assert (features.values.tolist(), features.timestamps.tolist()) == ([[1, 2], [3, 4]], [0.25, 0.75])
    assert (features.duration_seconds, features.extractor, features.source) == (1, "video_swin-0", "0")
