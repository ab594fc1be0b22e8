"""Seeded truncations and byte changes: each gives a result or our own error, within a cap on time and memory."""

import json
import shutil
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest
import torch

from hf_video_models import CheckpointError, VideoError, VideoReader, convert_checkpoint, load_model, load_video_dataset
from hf_video_models.data.text_files import DataError
from hf_video_models.models.base.feature_files import Features, as_features
from tests.support.checkpoints import file_bytes, official_swin
from tests.support.videos import numbered_frames, write_encoded, write_sequences, write_untrimmed

HANG_SECONDS = 60
MEMORY_CAP_BYTES = 1 << 30


def survives_damage(path, count, attempt, our_errors, region=None):
    """Most changes hit the two ends, where headers and indices are."""
    path, random = Path(path), np.random.default_rng(0)
    whole = path.read_bytes()
    attempt()
    tracemalloc.stop()
    tracemalloc.start()
    for number in range(count):
        damaged = bytearray(whole[: random.integers(len(whole))] if number % 4 == 0 else whole)
        reach = min(region or len(whole), len(whole))
        for place in random.integers(-reach, reach, random.integers(1, 6) * bool(number % 4)):
            damaged[place] = random.choice(list(b'\n\r\t ,;"[]{}:-0123456789') if number % 2 else range(256))
        path.unlink()
        path.write_bytes(damaged)
        began = time.monotonic()
        with suppress(our_errors):
            attempt()
        assert time.monotonic() - began < HANG_SECONDS
    assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP_BYTES
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4"), ("a.webm", "libvpx")],
)
def test_videos(name, codec):
    def read():
        with VideoReader(name) as reader:
            assert reader.frames_at([len(reader) - 1, 0]).shape == (2, 3, reader.height, reader.width)
            assert reader.fps > 0
            assert reader.frames_between() == range(len(reader))

    survives_damage(write_encoded(name, numbered_frames(20), codec, options={"g": "8"}), 100, read, VideoError)


@pytest.mark.parametrize(
    "name", ["actions.csv", "actions.json", "metadata.jsonl", "metadata.csv", "train.txt", "square0/groundtruth.txt"]
)
def test_annotations(name):
    write_untrimmed(Path("data"), 2)
    write_sequences(Path("data"), 1)
    actions = {
        "subset": "training",
        "duration": 4.0,
        "fps": 25,
        "annotations": [{"segment": [0.5, 2], "label": "run"}] * 2,
    }
    texts = {
        "actions.json": json.dumps({"database": {"long0": actions, "long1": actions}}),
        "metadata.jsonl": '{"file_name": "long0.mp4", "label": ["a", "b"], "start": 1}\n'
        '{"file_name": "long1.mp4", "label": 3}\n',
        "metadata.csv": 'file_name,labels,end\nlong0.mp4,"[1, 2]",0:01.5\nlong1.mp4,a;b,2\n',
        "train.txt": "long0.mp4 0\nlong1 1 2\n",
    }
    if name in texts:
        Path("data", name).write_text(texts[name])
    survives_damage(Path("data", name), 70, lambda: load_video_dataset(f"data/{name}"), DataError)


@pytest.mark.parametrize("kind", ["archive", "legacy", "flax"])
def test_checkpoints(kind):
    weights = {name: tensor for name, tensor in official_swin(3).items() if "index" not in name}
    array = msgpack.ExtType(1, msgpack.packb(([1, 1, 1, 1, 2], "float32", bytes(8))))
    flax = msgpack.packb({"params": {"embedding_view0": {"kernel": array, "bias": array}}})
    Path("file").write_bytes(
        flax
        if kind == "flax"
        else file_bytes({"state_dict": weights}, _use_new_zipfile_serialization=kind == "archive")
    )

    def convert():
        with suppress(CheckpointError if kind == "flax" else ()):  # this one is no whole model to begin with
            convert_checkpoint("file", "model", overwrite=True)

    survives_damage("file", 30, convert, CheckpointError, region=6000)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "video_preprocessor_config.json"])
def test_model_folders(name, tiny):
    shutil.copytree(tiny("video_swin"), "model")
    survives_damage(Path("model", name), 30, lambda: load_model("model"), CheckpointError, region=3000)


def test_feature_files():
    Features(torch.ones(3, 2), torch.arange(3.0), 3.0, "a", "b").save("a.safetensors")
    np.savez("a.npz", np.ones((3, 2)))
    for name in ("a.safetensors", "a.npz"):
        survives_damage(name, 30, lambda name=name: as_features(name), ValueError)
