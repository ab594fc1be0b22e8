"""What users stored with each release still opens whole and gives the same answers."""

import hashlib
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from hf_video_models import load_model
from hf_video_models.models.base.feature_files import as_features
from hf_video_models.models.base.training_record import TrainingRecord
from hf_video_models.video.video_fingerprint import video_fingerprint
from tests.support.commands import hf_video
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
    settings = {name: value for name, value in saved.items() if name != "auto_map"}  # which names the saved code
    assert settings.items() <= processor.to_dict().items()
    return answer(model(**{name: noise(name, shape) for name, shape in record["inputs"].items()}))


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_model_folders(path):
    record = json.loads(path.read_text())
    torch.testing.assert_close(answer_of(record), torch.tensor(record["answer"]), atol=1e-4, rtol=0)


def test_feature_files():
    features = as_features(STORED / "v1_features.safetensors")
    assert (features.values.tolist(), features.timestamps.tolist()) == ([[1, 2], [3, 4]], [0.25, 0.75])
    assert (features.duration_seconds, features.extractor, features.source) == (1, "video_swin-0", "0")


def test_feature_files_of_version_1_are_known_by_their_videos_name_size_and_time(tiny, video):
    stamp = str([(video.name, video.stat().st_size, video.stat().st_mtime_ns)])
    command = ("embed", video, "--model", tiny("mtv"), "--output", ".")
    for source, status in ((hashlib.sha256(stamp.encode()).hexdigest()[:16], 0), ("0" * 16, 1)):
        facts = {"format_version": "1", "source": f"{source}@None-None"}
        save_file({"features": torch.ones(2, 2), "timestamps": torch.arange(2.0)}, "video.safetensors", facts)
        hf_video(*command, status=status)
        assert (as_features("video.safetensors").source == facts["source"]) == bool(status)


def test_checkpoints_of_version_1_resume_when_asked(tiny, clips):
    command = ("train", tiny("mtv"), clips, "model")
    hf_video(*command, max_steps=2)
    for name in ("config.json", "checkpoint-2/run_fingerprint.json", "checkpoint-2/trained_on.json"):
        Path("model", name).unlink()
    processor = Path("model/checkpoint-2/video_preprocessor_config.json")
    processor.write_text(processor.read_text().replace('"format_version": 2,', ""))
    assert "an earlier release" in hf_video(*command, max_steps=4, status=1).err
    assert "'epoch': '1'" not in hf_video(*command, max_steps=4, resume_from_checkpoint=True).err
    assert Path("model/checkpoint-4").exists()


def test_the_record_of_training_videos():
    Path("trained_on.json").write_text('{"format_version": 1, "videos": ["ab"], "parts": {"cd": [[0, 2.5]]}}')
    assert TrainingRecord.load(".") == TrainingRecord({"ab"}, {"cd": {(0, 2.5)}})
    # Stored records would be worthless under another hash.
    assert video_fingerprint(b"abc") == "ba7816bf8f01cfea4141"
