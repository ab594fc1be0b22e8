"""Training stock models, what `train` picks for them, and what a run shows."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoModelForVideoClassification, AutoVideoProcessor, pipeline

from hf_video_models import VideoReader, load_model
from hf_video_models.recipes.recipe_choice import suited_recipe
from tests.support.commands import WITHOUT_THE_PACKAGE, hf_video, python
from tests.support.stock_models import IMAGE_MODELS, TEXT_MODELS, VIDEO_CLASSIFIERS
from tests.support.videos import write_encoded
from tests.training.test_reuse import interrupted, same_weights


def encoder_changed(before, after):
    old, new = (load_model(folder, device="cpu")[0] for folder in (before, after))
    old.prepare_to_learn_labels()
    weights = new.base_model.state_dict()
    return any(not torch.equal(tensor, weights[name]) for name, tensor in old.base_model.state_dict().items())


@pytest.mark.parametrize("kind", VIDEO_CLASSIFIERS)
@pytest.mark.parametrize("way", [{}, {"lora_rank": 2}, {"freeze_backbone": False}], ids=str)
def test_a_fine_tuned_stock_classifier_stays_a_stock_folder(kind, way, stock, clips, video):
    folder, theirs, their_processor = stock(kind)
    trained = hf_video("train", folder, clips, "model", "--json", **way)
    assert trained.json()["accuracy"] == hf_video("evaluate", "model", clips, "--json").json()["accuracy"] == 1
    assert ("Recipe gentle" if way else "Recipe head") in trained.err
    assert encoder_changed(folder, "model") == bool(way)

    reloaded, report = AutoModelForVideoClassification.from_pretrained("model", output_loading_info=True)
    assert (type(reloaded), reloaded.config.id2label) == (type(theirs), {0: "blue", 1: "red"})
    assert not any(report.values())
    assert load_file("model/model.safetensors").keys() == load_file(Path(folder, "model.safetensors")).keys()
    assert type(AutoVideoProcessor.from_pretrained("model")) is type(their_processor)
    assert not list(Path("model").glob("*.py"))
    model, processor = load_model("model", device="cpu")
    pixels = processor(video)["pixel_values"]
    torch.testing.assert_close(reloaded(pixels).logits.flatten(1), model(pixels).logits)
    assert len(model.trained_on.videos) == 8
    assert folder not in "".join(path.read_text() for path in Path("model").glob("*.[jm][sd]*"))


def test_a_stock_folder_of_ours_is_replaced_but_no_other(stock, clips):
    folder = stock("videomae")[0]
    hf_video("train", folder, clips, "model", frame_stride=3)
    assert load_model("model")[1].frame_stride == 3
    hf_video("train", folder, clips, "model", "--overwrite")
    assert "was not written by" in hf_video("train", "model", clips, folder, "--overwrite", status=1).err
    assert "cannot change" in hf_video("train", folder, clips, "other", image_mean=0.1, status=1).err


def test_a_stock_regression_answers_in_the_targets_unit(stock):
    Path("data").mkdir()
    for level in range(40, 240, 10):
        write_encoded(f"data/{level}.mp4", np.full((6, 32, 32, 3), level, np.uint8))
    rows = "".join(f"{level}.mp4,{1000.5 + level}\n" for level in range(40, 240, 10))
    Path("data/metadata.csv").write_text("file_name,label\n" + rows)
    hf_video("train", stock("videomae")[0], "data", "model")
    pixels = load_model("model")[1]("data/120.mp4")["pixel_values"]
    assert AutoModelForVideoClassification.from_pretrained("model")(pixels).logits.item() == pytest.approx(1120, abs=15)


@pytest.mark.parametrize("kind", [*IMAGE_MODELS, *TEXT_MODELS, "vjepa2 without a head"])
def test_an_encoder_becomes_a_classifier(kind, stock, clips):
    assert hf_video("train", stock(kind)[0], clips, "model", "--json").json()["accuracy"] == 1
    assert not encoder_changed(stock(kind)[0], "model")
    assert not any("text_model" in name for name in load_file("model/model.safetensors"))
    path = str(next(clips.glob("test/red/*")))
    (record,) = hf_video("classify", path, "--model", "model", "--json").json()
    best = pipeline("video-classification", model="model")(path)[0]
    assert best == {"label": "red", "score": pytest.approx(record["predictions"][0]["score"], abs=1e-5)}


def test_a_trained_encoder_runs_without_the_package(stock, clips):
    hf_video("train", stock("xclip")[0], clips, "model", "--recipe", "gentle", "--epochs", "1", "--batch-size", "2")
    assert encoder_changed(stock("xclip")[0], "model")
    program = (
        "from transformers import pipeline\n"
        "print(pipeline('video-classification', model='model', trust_remote_code=True)(sys.argv[1])[0]['label'])"
    )
    assert python("-c", WITHOUT_THE_PACKAGE + program, next(clips.glob("test/red/*"))).out.strip() == "red"


@pytest.mark.parametrize("kind", ["dinov2", "xclip"])
def test_a_head_tells_a_fade_in_from_a_fade_out(kind, stock):
    random = np.random.default_rng(0)
    for number in range(32):
        picture = random.uniform(60, 255, (4, 4, 3)).repeat(8, 0).repeat(8, 1)
        frames = (picture * np.linspace(0, 1, 16)[:, None, None, None]).astype(np.uint8)
        folder = Path("data", "train" if number < 20 else "test", "in" if number % 2 else "out")
        folder.mkdir(parents=True, exist_ok=True)
        write_encoded(folder / f"{number}.mp4", frames if number % 2 else frames[::-1])
    hf_video("train", stock(kind)[0], "data", "model")
    assert hf_video("evaluate", "model", "data", "--json").json()["accuracy"] == 1
    backwards = VideoReader("data/test/in/21.mp4").frames_at(range(15, -1, -1))
    assert pipeline("video-classification", model="model")([backwards])[0][0]["label"] == "out"


def test_fine_tuning_a_stock_model_resumes_exactly(stock, clips, monkeypatch):
    command = ("train", stock("vivit")[0], clips)
    hf_video(*command, "whole", "--recipe", "gentle")
    interrupted(monkeypatch, *command, "model", "--recipe", "gentle", at_step=2)
    assert "Epoch 1/4" not in hf_video(*command, "model", "--recipe", "gentle").err
    assert same_weights("model", "whole")


def test_the_choice_follows_the_data_and_the_device(stock, tiny, monkeypatch):
    encoder, ours = (load_model(folder, device="cpu")[0] for folder in (stock("dinov2")[0], tiny("mtv")))

    def choice(model, videos, **given):
        recipe, _ = suited_recipe(model, videos, given)
        return recipe.freeze_backbone, recipe.solve_head, recipe.cached_clips

    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    assert choice(encoder, 20) == (True, True, 4)
    assert choice(encoder, 5000) == choice(encoder, 20, lora_rank=4) == (False, True, 1)
    assert choice(encoder, 5000, use_cpu=True) == (True, True, 1)
    assert choice(ours, 20)[:2] == (False, False)


def test_a_run_shows_a_line_for_each_epoch_and_leaves_its_curves(tiny, clips):
    options = ("--epochs", "3", "--learning-rate", "0.02", "--batch-size", "2")
    err = hf_video("train", tiny("mtv"), clips, "model", *options).err
    assert re.findall(r"Epoch (\d)/3: loss \d\.\d{3}, validation accuracy \d\.\d{3}\n", err) == ["1", "2", "3"]
    assert "{" not in err
    state = json.loads(Path("model/checkpoint-12/trainer_state.json").read_text())
    assert max(entry.get("learning_rate", 0) for entry in state["log_history"]) == pytest.approx(0.02, abs=0.002)
    assert Image.open("model/training_curves.png").size == (1440, 540)
    Path("model/training_curves.png").write_text("mine")
    assert "is kept" in hf_video("train", tiny("mtv"), clips, "model", "--overwrite", "--epochs", "1").err
    assert Path("model/training_curves.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("epochs", "num_train_epochs"),
        ("n_epochs", "num_train_epochs"),
        ("lr", "learning_rate"),
        ("batch_size", "per_device_train_batch_size"),
        ("frames", "num_frames"),
        ("image_sise", "image_size"),
        ("lora", "lora_rank"),
    ],
)
def test_a_near_miss_gets_the_right_name(typed, meant, tiny, clips):
    assert hf_video("train", tiny("mtv"), clips, "model", status=1, **{typed: 2}).err.endswith(f"mean {meant}?\n")


def test_other_mistakes_get_one_short_line(tiny, clips, monkeypatch):
    monkeypatch.setattr("hf_video_models.recipes.recipe.get_available_reporting_integrations", list)
    for settings, advice in (({"qqq": 1}, "Unknown setting"), ({"report_to": "trackio"}, "pip install trackio")):
        (line,) = hf_video("train", tiny("mtv"), clips, "model", status=1, **settings).err.splitlines()
        assert advice in line
        assert len(line) < 120
