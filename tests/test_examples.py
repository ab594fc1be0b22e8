"""Each example and conversion script, at a size that takes moments. The Space runs in `app/test_app.py`."""

import ast
import json
import re
import runpy
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from transformers import TimesformerConfig, TimesformerForVideoClassification

from examples import (
    attention_ablation,
    detect_actions,
    detector_ablation,
    motion_demo,
    plain_trainer,
    train_small_tracker,
)
from examples.sprite_scenes import SpriteScenes, sample_pictures
from hf_video_models import VideoCollator, evaluate_model, load_model, load_video_dataset, score_model
from tests.support.checkpoints import official_swin
from tests.support.image_models import save_image_model
from tests.support.shared import ROOT
from tests.support.tiny import data_for
from tests.training.test_small_detectors import recording


def test_motion_demo(capsys):
    save_image_model("swin", "image")
    share = motion_demo.main(["--image-model", "image", "--clips", "5"])
    assert f"{round(share * 12)} of 12 unseen files are labelled rightly" in capsys.readouterr().out
    scores = score_model("demo-output/model", "demo-output/unseen")
    assert (scores["accuracy"], list(scores["per_class"])) == (share, ["down", "left", "right", "up"])


def test_attention_ablation(capsys):
    def accuracies(*options):
        attention_ablation.main(list(options))
        return [int(number) for number in re.findall(r"(\d+)% \|", capsys.readouterr().out)]

    assert len(accuracies("--steps", "1", "--test-clips", "4")) == 11
    (blind,), (joint,) = (
        accuracies("--steps", "120", "--test-clips", "60", "--only", name) for name in ("space_only", "joint_space")
    )
    assert blind < 70 < 85 < joint


def test_small_tracker(monkeypatch):
    monkeypatch.setattr(train_small_tracker, "_USES_OF_A_SAMPLE", 8)  # which makes steps cheap
    monkeypatch.setattr(train_small_tracker, "BATCH_SIZE", 6)
    save_image_model("resnet", "image")
    scenes, misses = list(islice(SpriteScenes(sample_pictures(), seed=9), 32)), []
    for steps in ("1", "100"):
        train_small_tracker.main([steps, "--backbone", "image", "--steps", steps])
        model, processor = load_model(steps, device="cpu")
        batch = VideoCollator(processor, training=False)(scenes)
        misses.append((model(**batch).pred_boxes - batch["labels"]).abs().mean())
    assert misses[1] < 0.9 * misses[0]


def test_detect_actions(clips, stock, capsys, monkeypatch):
    monkeypatch.setattr("hf_video_models.tasks.detection.steps_per_epoch", lambda actions: 10)
    detect_actions.main([str(clips), "out", "--background", "blue", "--encoder", stock("dinov2")[0], "--videos", "2"])
    assert float(re.findall(r"mAP at IoU 0.3 +([\d.]+)", capsys.readouterr().out)[-1]) > 0.7
    assert Path("out/report.html").exists()


def test_detector_ablation(capsys):
    database = {}
    for seed, subset in enumerate(("training", "validation", "test")):
        features, actions = recording(seed, 60, signal=4)
        np.save(f"{subset}.npy", features)
        annotations = [{"segment": [start, end], "label": label} for start, end, label in actions]
        database[subset] = {"subset": subset, "duration": 60, "annotations": annotations}
    Path("a.json").write_text(json.dumps({"database": database}))

    def means(*options):
        detector_ablation.main(["a.json", "--feature-size", "8", "--seeds", "0", *options])
        return [float(row.split("|")[3]) for row in capsys.readouterr().out.splitlines()[2:]]

    untrained, (default,) = means("--steps", "1"), means("--steps", "150", "--only", "the default")
    assert len(untrained) == 4
    assert max(untrained) < 0.5 < 0.8 < default


@pytest.mark.parametrize(
    ("model_type", "score"), [("mtv", "accuracy"), ("cswintt", "success_auc"), ("self_detr", "average_map")]
)
def test_plain_trainer(model_type, score, tiny, clips, tmp_path, capsys):
    data = data_for(model_type, clips, tmp_path / "data")
    plain_trainer.main([tiny(model_type), str(data), "out", "--steps", "2"])
    printed = ast.literal_eval(capsys.readouterr().out.splitlines()[-1])
    before, (model, processor) = load_model(tiny(model_type))[0].state_dict(), load_model("out")
    assert any(not torch.equal(tensor, before[name]) for name, tensor in model.state_dict().items())
    scores = evaluate_model(model, processor, load_video_dataset(data, task=model.task)["validation"])
    assert printed[score] == pytest.approx(scores[score], abs=1e-3)


@pytest.mark.parametrize("path", sorted((ROOT / "examples" / "accelerate").glob("*.yaml")), ids=lambda path: path.stem)
def test_accelerate_reads_the_configs(path):
    assert load_config_from_file(str(path)).num_machines == 2


def test_conversion_scripts(monkeypatch, capsys):
    def script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_module(f"conversion.{name}", run_name="__main__")
        return capsys.readouterr().out

    torch.save({"state_dict": official_swin()}, "file.pth")
    assert "every tensor is used" in script("video_swin", "out", "file.pth")
    shape = {
        "image_size": 32,
        "num_frames": 2,
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 8,
    }
    TimesformerForVideoClassification(TimesformerConfig(**shape)).save_pretrained("stock")
    assert "logits equal the original's" in script("stock_timesformer", "out", "stock")
    for name in ("timesformer", "mmaction2", "mtv", "cswintt", "self_detr", "torchvision_swin"):
        with pytest.raises(SystemExit, match="0"):
            script(name, "--help")
