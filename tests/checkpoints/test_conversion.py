import os
import shutil
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import msgpack
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from hf_video_models import CheckpointError, convert_checkpoint, load_model
from hf_video_models.checkpoints.files import read_checkpoint
from tests.support.checkpoints import official_swin
from tests.support.parity import load_case, write_case


class Payload:
    def __reduce__(self):
        return os.mkdir, ("code-ran",)


class Settings(dict):
    pass


@pytest.mark.parametrize("options", [{}, {"_use_new_zipfile_serialization": False}, {"pickle_protocol": 4}], ids=str)
@pytest.mark.parametrize("wrapper", ["state_dict", "model_state", "model", "net"])
def test_foreign_objects_are_skipped_and_never_run(wrapper, options):
    weights = official_swin(5)
    foreign = [
        Payload(),
        Namespace(a=np.ones(3)),
        Settings(b={1, 2}),
        defaultdict(list, c=[1]),
        torch.float16,
        Path("x"),
    ]
    meta = {"config": "dict(type='SampleFrames', clip_len=16, frame_interval=4)"}
    torch.save(
        {wrapper: {f"module.{name}": tensor for name, tensor in weights.items()}, "hub": foreign, "meta": meta},
        "file",
        **options,
    )
    model, processor = load_model(convert_checkpoint("file", "model"))
    assert not Path("code-ran").exists()
    assert torch.equal(model.classifier.weight, weights["cls_head.fc_cls.weight"])
    assert (model.config.num_frames, processor.frame_stride, model.config.id2label[0]) == (16, 4, "LABEL_0")


def test_a_folders_own_code_is_not_run(tiny):
    for path in Path(shutil.copytree(tiny("mtv"), "model")).glob("*.py"):
        path.write_text("raise SystemExit('the code ran')")
    assert load_model("model")[0].config.model_type == "mtv"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backbone.extra": torch.ones(1)}, "unexpected tensors: backbone.extra"),
        ({"backbone.norm.gamma": torch.ones(1)}, "unexpected tensors: backbone.norm.gamma"),
        ({"backbone.norm.bias": None}, "lacks the tensors for: video_swin.norm.bias"),
        ({"backbone.norm.bias": torch.ones(3)}, r"backbone.norm.bias is \(3,\), not \(16,\)"),
        ({"cls_head.fc_cls.weight": None}, "lacks the tensor for classifier.weight"),
    ],
)
def test_every_tensor_is_accounted_for(change, message):
    torch.save({name: tensor for name, tensor in (official_swin() | change).items() if tensor is not None}, "file")
    with pytest.raises(CheckpointError, match=message):
        convert_checkpoint("file", "model")
    assert [path.name for path in Path().iterdir()] == ["file"]


def test_labels_settings_and_overwriting(server):
    save_file(
        {name: tensor.half() if tensor.is_floating_point() else tensor for name, tensor in official_swin(2).items()},
        "file",
    )
    server.files["weights"] = Path("file").read_bytes()
    Path("names.txt").write_text("\ufeffrun\r\n\r\nwalk \r\n")
    model, processor = load_model(
        convert_checkpoint(f"{server.url}/weights", "model", labels="names.txt", num_frames=4, paper_clips=2)
    )
    assert (model.config.label2id, processor.num_frames, processor.paper_clips) == ({"run": 0, "walk": 1}, 4, 2)
    with pytest.raises(FileExistsError, match="already holds a model"):
        convert_checkpoint("file", "model")
    with pytest.raises(ValueError, match="2 classes, but 400 labels"):
        convert_checkpoint("file", "model", labels="kinetics-400", overwrite=True)
    assert (
        load_model(convert_checkpoint("file", "model", labels=["a", "b"], overwrite=True))[0].config.id2label[1] == "b"
    )


def test_the_users_own_files_are_never_replaced():
    torch.save(official_swin(2), "file")
    Path("README.md").write_text("# My project")
    Path("hfvm_layers.py").write_text("mine = True")
    with pytest.raises(FileExistsError, match=r"hfvm_layers\.py was not written by"):
        convert_checkpoint("file", ".")
    assert sorted(path.name for path in Path().iterdir()) == ["README.md", "file", "hfvm_layers.py"]
    Path("hfvm_layers.py").rename("layers.py")
    assert load_model(convert_checkpoint("file", "."))[0].config.num_labels == 2
    assert Path("README.md").read_text() == "# My project"


def test_files_that_are_no_checkpoints():
    Path("page").write_text("<html>Sign in</html>")
    torch.save(torch.nn.Linear(2, 2), "object")
    torch.save(torch.nn.Linear(2, 2).state_dict(), "other")
    for name, cause in {"page": "not a PyTorch", "object": "not a state dict", "other": "is none of"}.items():
        with pytest.raises(CheckpointError, match=cause):
            convert_checkpoint(name, "model")


@pytest.mark.parametrize("wrapper", [("optimizer", "target"), ("optimizer", "target", "params"), ("params",)])
def test_flax_files(wrapper):
    def array(dtype, data):
        return msgpack.ExtType(1, msgpack.packb(([2], dtype, data)))

    tree = {
        "a": {"kernel": array("float32", np.float32([1, 2]).tobytes()), "bias": array("bfloat16", b"\x80\x3f\x00\x40")}
    }
    for key in reversed(wrapper):
        tree = {key: tree}
    moments = {"a": {"kernel": msgpack.ExtType(1, b"never decoded")}}
    tree.setdefault("optimizer", {})["state"], tree["opt_state"], tree["global_step"] = moments, moments, 7
    Path("file").write_bytes(msgpack.packb(tree))
    assert {name: tensor.tolist() for name, tensor in read_checkpoint(Path("file")).tensors.items()} == {
        "a/kernel": [1, 2],
        "a/bias": [1, 2],
    }


def test_the_authors_preprocessing_comes_along():
    case = load_case("timesformer_tiny_divided")
    case["checkpoint"]["extras"]["cfg"] = case["checkpoint"]["extras"]["cfg"].replace("kinetics", "ssv2")
    model, processor = load_model(
        convert_checkpoint(write_case(case, "file"), "model", num_attention_heads=3, num_frames=8)
    )
    assert (processor.sampling, processor.channel_order, processor.image_std[0], model.config.num_frames) == (
        "segments",
        "bgr",
        0.225,
        8,
    )
    with pytest.raises(CheckpointError, match="set num_attention_heads"):
        convert_checkpoint("file", "other")
    names = ["cup", "pan", "tap", "egg", "take", "wash", "cut"]
    model, _ = load_model(
        convert_checkpoint(
            write_case(load_case("mtv_tiny_multihead"), "flax"), "kitchen", head_sizes=[4, 3], labels=names
        )
    )
    assert model.config.id2label[1 * 3 + 1] == "wash pan"
