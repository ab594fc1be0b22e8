"""Two processes against one, and runs that are killed."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from hf_video_models import load_model
from tests.support.commands import hf_video, python, words
from tests.support.tiny import MODEL_TYPES, data_for, save_tiny

JOBS = ("-m", "tests.support.process_jobs")
STEPS = {
    "optim": "sgd",
    "learning_rate": 0.01,
    "max_steps": 2,
    "warmup_steps": 0,
    "save_strategy": "no",
    "eval_strategy": "no",
}


def in_two_processes(jobs):
    python(
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        2,
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
        *JOBS,
        json.dumps(jobs),
        GLOO_SOCKET_IFNAME="lo",
    )
    return json.loads(Path("outputs.json").read_text())


def assert_same_weights(first, second, tolerance):
    torch.testing.assert_close(
        *(load_file(f"{folder}/model.safetensors") for folder in (first, second)), atol=tolerance, rtol=0
    )


def rounded(text):
    return json.loads(text, parse_float=lambda number: pytest.approx(float(number), abs=1e-4))


def test_two_processes_equal_one(tiny, clips, tmp_path):
    data = {name: str(data_for(name, clips, tmp_path / f"{name}-data")) for name in MODEL_TYPES}
    # Batch norm, which only the tracker's corner head has, sees each process's own half.
    starts = {name: tiny(name) for name in MODEL_TYPES} | {
        "cswintt": save_tiny("cswintt", "no-norms", corner_head_sizes=[])
    }

    def train(name, output, batch):
        settings = (
            STEPS
            | {"per_device_train_batch_size": batch, "validation_fraction": 0}
            | ({"stage": "boxes"} if name == "cswintt" else {})
        )
        return words(["train", starts[name], data[name], f"{name}-{output}"], settings)

    reports = [["evaluate", tiny(name), data[name], "--json"] for name in MODEL_TYPES]
    reports += [["classify", str(clips / "test"), "--model", tiny("mtv"), "--json", "--results", "results.jsonl"]]
    reports += [
        ["detect", "self_detr-data", "--model", tiny("self_detr"), "--json"],
        ["embed", "self_detr-data", "--model", tiny("mtv"), "--output", "features", "--json"],
    ]
    sharded = {"sharded": [tiny("video_swin"), str(clips), "sharded", STEPS | {"per_device_train_batch_size": 2}]}
    outputs = in_two_processes(
        [{"command": command} for command in reports + [train(name, "two", 2) for name in MODEL_TYPES]] + [sharded]
    )

    assert len(Path("results.jsonl").read_text().splitlines()) == 5
    Path("results.jsonl").unlink()
    for command, output in zip(reports, outputs, strict=False):
        assert hf_video(*command).json() == rounded(output)
    for name in MODEL_TYPES:
        hf_video(*train(name, "one", 4))
        assert_same_weights(f"{name}-one", f"{name}-two", 1e-5)
    assert_same_weights("video_swin-one", "sharded", 1e-5)
    validation = hf_video(
        "evaluate", "video_swin-one", clips, "--split", "validation", "--protocol", "single", "--json"
    ).json()
    assert outputs[-1]["eval_loss"] == pytest.approx(validation["loss"], abs=1e-4)


@pytest.mark.parametrize("kill", [("training_step", 7), ("_save_rng_state", 6)], ids=["mid-epoch", "while saving"])
def test_a_killed_run_resumes_to_the_same_weights(kill, clips):
    start = save_tiny("video_swin", "start", drop_path_rate=0.3, classifier_dropout=0.3)
    settings = {
        "num_train_epochs": 3,
        "per_device_train_batch_size": 2,
        "save_steps": 3,
        "mixup": 0.5,
        "load_best_model_at_end": False,
    }
    command = words(["train", start, clips, "killed"], settings)
    python(*JOBS, json.dumps([{"kill": kill, "command": command}]), status=-9)
    assert not Path("killed/config.json").exists()
    load_model("killed/checkpoint-3")
    log = hf_video(*command).err
    whole = hf_video(*words(["train", start, clips, "whole"], settings | {"dataloader_num_workers": 1})).err
    assert 0 < log.count("validation accuracy") < whole.count("validation accuracy")
    assert_same_weights("killed", "whole", 0)
