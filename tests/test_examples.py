"""Each example and conversion script, at a size that takes moments. The Space runs in `app/test_app.py`."""

import json
import runpy
import sys
from pathlib import Path

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from transformers import TimesformerConfig, TimesformerForVideoClassification

from examples import (
    attention_ablation,
    detect_actions,
    motion_demo,
    plain_trainer,
    self_feedback_study,
    train_small_tracker,
)
from hf_video_models import load_model
from tests.support.checkpoints import official_swin
from tests.support.image_models import save_image_model
from tests.support.shared import ROOT
from tests.support.tiny import data_for


def test_motion_demo(capsys):
    save_image_model("swin", "image")
    motion_demo.main(["--image-model", "image", "--clips", "2"])
    assert "of 4 unseen files are labelled rightly" in capsys.readouterr().out


def test_attention_ablation(capsys):
    attention_ablation.main(["--steps", "1", "--test-clips", "4"])
    assert capsys.readouterr().out.count("% |") == 11


def test_small_tracker():
    save_image_model("resnet", "image")
    train_small_tracker.main(["tracker", "--backbone", "image", "--steps", "1"])
    assert load_model("tracker")[0].task == "object-tracking"


def test_detect_actions(clips, capsys):
    save_image_model("swin", "image")
    detect_actions.main(
        [str(clips), "out", "--background", "blue", "--image-model", "image", "--videos", "1", "--epochs", "1"]
    )
    assert "mAP at IoU 0.5" in capsys.readouterr().out


def test_self_feedback_study(capsys):
    video = {"duration": 40, "annotations": [{"segment": [5, 9], "label": "run"}]}
    Path("a.json").write_text(
        json.dumps({"database": {subset: video | {"subset": subset} for subset in ("training", "validation")}})
    )
    self_feedback_study.main(["a.json", "maps.png", "--steps", "1", "--seeds", "1"])
    assert "| on | " in capsys.readouterr().out
    assert Path("maps.png").exists()


@pytest.mark.parametrize(
    ("model_type", "score"), [("mtv", "accuracy"), ("cswintt", "success_auc"), ("self_detr", "average_map")]
)
def test_plain_trainer(model_type, score, tiny, clips, tmp_path, capsys):
    plain_trainer.main([tiny(model_type), str(data_for(model_type, clips, tmp_path / "data")), "out", "--steps", "1"])
    assert score in capsys.readouterr().out
    assert load_model("out")[0].config.model_type == model_type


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
