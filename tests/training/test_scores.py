"""A score is earned on videos that the model has not seen, and comes with its count and its interval."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.stats import binomtest
from transformers import pipeline

from hf_video_models import VideoTrainer, evaluate_model, load_model, load_video_dataset, recipe_for
from hf_video_models.checkpoints.labels import label_settings
from hf_video_models.metrics.intervals import effective_count, share_interval
from hf_video_models.training import trainer
from tests.support.commands import hf_video
from tests.support.data import stems_in, write_text
from tests.support.tiny import MODEL_TYPES, data_for, save_tiny, tiny_model, tiny_processor
from tests.support.videos import (
    write_distinct,
    write_encoded,
    write_label_folders,
    write_sequences,
    write_untrimmed,
)


def scored(model, data, *options):
    hf_video("evaluate", model, data, "--results", "scored.jsonl", *options)
    lines = Path("scored.jsonl").read_text().splitlines()
    Path("scored.jsonl").unlink()
    return {Path(json.loads(line)["video"]).stem for line in lines}


def trainer_on(model, processor, train, validation=None):
    recipe = recipe_for(model.task, max_steps=1)
    args = recipe.training_arguments("run", has_validation=validation is not None)
    return VideoTrainer(model, args, None, train, validation, processor, recipe=recipe)


@pytest.mark.parametrize("way", [{}, {"lora_rank": 2}, {"freeze_backbone": True}], ids=str)
def test_evaluation_leaves_out_what_was_trained_on(way, tiny):
    root = write_label_folders("data")
    held = stems_in(load_video_dataset(root)["validation"])
    result = hf_video("train", tiny("video_swin"), root, "model", "--json", max_steps=1, **way).json()
    assert result["videos"] == len(held)
    assert result["accuracy_interval"][0] <= result["accuracy"] <= result["accuracy_interval"][1]
    assert f"On {len(held)} validation videos" in Path("model/README.md").read_text()
    assert "red" not in Path("model/trained_on.json").read_text()
    shutil.move(root, "moved")
    write_distinct("moved/red/new.mp4")
    for model in ("model", "model/checkpoint-1")[: 1 if "lora_rank" in way else 2]:
        assert scored(model, "moved") == scored(model, "moved", "--split", "val") == held | {"new"}
    outcome = hf_video("evaluate", "model", "moved", "--json")
    assert outcome.json()["left_out"] == 12 - len(held)
    assert f"Left out {12 - len(held)}" in outcome.err
    assert len(scored("model", "moved", "--include-trained")) == 13


def test_the_record_passes_to_later_models(tiny):
    root = write_label_folders("data", 3)
    hf_video("train", tiny("video_swin"), root, "first", max_steps=1, validation_fraction=0)
    write_distinct("data/red/new.mp4")
    load_model("first")[0].save_pretrained("copy")
    load_model("first")[1].save_pretrained("copy")
    hf_video("init", "video_swin", "resized", "--from", "copy", num_frames=2)
    assert hf_video("train", "resized", root, "second", "--json", max_steps=1).json()["videos"] == 1
    assert scored("second", root) == {"new"}
    assert "trained on all 7" in hf_video("evaluate", "second", root, "--group-by", "^red/", status=1).err
    hf_video("init", "self_detr", "detector", "--from", "second")
    assert load_model("detector")[0].trained_on == load_model("first")[0].trained_on
    hf_video("init", "video_swin", "second", "--from", tiny("video_swin"), "--overwrite")
    assert not load_model("second")[0].trained_on


def test_a_detector_knows_the_features_of_its_videos_and_the_parts_of_one_recording(tiny):
    actions = write_untrimmed(Path("data"), 1)
    write_text(actions, actions.read_text() + "long0.mp4,1.6,2.2,blue\nlong0.mp4,3.6,3.9,red\n")
    assert hf_video("train", tiny("self_detr"), actions, "model", "--json", max_steps=1).json()["videos"] == 1
    hf_video("embed", "data", "--model", "model", "--output", "features")
    from_video, from_features = (
        hf_video("evaluate", "model", actions, "--videos", folder, "--json").json() for folder in ("data", "features")
    )
    assert (
        (from_video["actions"], from_video["left_out"])
        == (from_features["actions"], from_features["left_out"])
        == (1, 1)
    )


def test_a_tracker_is_scored_on_the_rest_of_its_one_sequence(tiny):
    root = write_sequences(Path("data"), 1)
    hf_video("train", tiny("cswintt"), root, "model", max_steps=1)
    assert hf_video("evaluate", "model", root, "--json").json()["frames"] == 2


def test_the_trainer_refuses_to_validate_on_its_training_videos(tiny, clips):
    data = load_video_dataset(clips)["train"]
    with pytest.raises(ValueError, match="is in the validation split and also in train"):
        trainer_on(*load_model(tiny("video_swin")), data, data.select([0])).train()
    trainer = trainer_on(*load_model(tiny("video_swin")), data, data)
    trainer.train()
    assert (trainer.evaluate()["eval_videos"], trainer.validation_scores()) == (8, {})
    with pytest.raises(ValueError, match="trained on all 8"):
        evaluate_model(trainer.model, trainer.processing_class, data)


@pytest.mark.parametrize("model_type", MODEL_TYPES[2:])
def test_every_score_has_an_interval(model_type, tiny, clips, tmp_path):
    command = ("evaluate", tiny(model_type), data_for(model_type, clips, tmp_path / "data"))
    scores = hf_video(*command, "--json").json()
    for name in [name for name, value in scores.items() if isinstance(value, float) and name != "threshold"]:
        low, high = scores[f"{name}_interval"]
        assert low <= scores[name] <= high > low
    assert scores["videos"] in (3, 5)
    assert "95% interval" in hf_video(*command).out


def test_intervals_are_wilsons_and_count_a_video_once():
    assert share_interval(14 / 16, 16) == pytest.approx(tuple(binomtest(14, 16).proportion_ci(method="wilson")))
    assert [effective_count(units) for units in ("abcd", "aabb", "aaaa")] == [4, 2, 4]


def test_what_cannot_be_scored_gets_no_score(tiny):
    root = write_sequences(Path("data"), 2)
    write_text(root / "square0" / "video.mp4", "no video")
    scores = hf_video("evaluate", tiny("cswintt"), root, "--json", status=1).json()
    assert scores["per_sequence"]["square0"] == 0 < scores["per_sequence"]["square1"]
    write_text(root / "square1" / "groundtruth.txt", "10,20,16,16\n")
    outcome = hf_video("evaluate", tiny("cswintt"), root, "--json", status=1)
    assert (outcome.out, "only its first box" in outcome.err) == ("", True)
    write_text("clips/red/a.mp4", "no video")
    assert hf_video("evaluate", tiny("mtv"), "clips", "--json", status=1).out == ""


def test_sequences_of_one_name_keep_their_own_scores(tiny):
    for folder in ("data/day", "data/night"):
        write_sequences(Path(folder), 1)
    assert list(hf_video("evaluate", tiny("cswintt"), "data", "--json").json()["per_sequence"]) == [
        "day/square0",
        "night/square0",
    ]


def test_labels_match_by_name_and_never_by_a_guess():
    root = write_label_folders("data", 2)

    def recalls(folders, known, **options):
        for old, new in zip(sorted(root.iterdir()), folders, strict=True):
            old.rename(root / new)
        model = tiny_model("video_swin", **label_settings(known))
        data = load_video_dataset(root, validation_fraction=0, **options)["train"]
        return {
            name: one["videos"] for name, one in evaluate_model(model, tiny_processor(model), data)["per_class"].items()
        }

    assert recalls(["a+", "a-"], ["A+", "A-"]) == {"A+": 2, "A-": 2}
    assert recalls(["ShakingHands", "sit_up"], ["sit up", "shaking hands"]) == {"shaking hands": 2, "sit up": 2}
    assert recalls(["0", "1"], ["LABEL_0", "LABEL_1"]) == {"LABEL_0": 2, "LABEL_1": 2}
    assert recalls(["0", "1"], ["x", "y"], labels=["y", "x"]) == {"x": 2, "y": 2}
    for folders, labels in ((["0", "1"], ["x", "y"]), (["C", "D"], ["C++", "D"]), (["1-2", "3"], ["12", "3"])):
        with pytest.raises(ValueError, match="does not know the labels"):
            recalls(folders, labels)


def test_the_trainer_and_the_command_fit_the_same_head():
    root = write_label_folders("data", 2)
    for old, new in (("blue", "0"), ("red", "2")):
        (root / old).rename(root / new)
    start = save_tiny("video_swin", "start", **label_settings(["abseiling", "archery", "bowling"]))
    hf_video("train", start, root, "model", max_steps=1)
    trainer = trainer_on(*load_model(start), load_video_dataset(root)["train"])
    assert trainer.model.config.id2label == load_model("model")[0].config.id2label == {0: "0", 1: "2"}


def test_amounts_are_learned_and_predicted_in_their_own_unit(tiny):
    Path("data").mkdir()
    levels = range(20, 240, 10)
    for level in levels:
        write_encoded(Path(f"data/{level}.mp4"), np.full((8, 32, 32, 3), (level, 100, 255 - level), np.uint8))
    write_text("data/metadata.csv", "file_name,label\n" + "".join(f"{level}.mp4,{1000 + level}\n" for level in levels))
    assert "problem_type=regression" in hf_video("train", tiny("video_swin"), "data", "model", status=1).err
    settings = {"problem_type": "regression", "num_train_epochs": 20, "learning_rate": 0.02, "save_strategy": "no"}
    hf_video("train", tiny("video_swin"), "data", "model", eval_strategy="no", **settings)
    scores = hf_video("evaluate", "model", "data", "--include-trained", "--json", "--plot", "fit.png").json()
    assert scores["mae"] < scores["mae_of_the_mean"] / 3
    assert "accuracy" not in scores
    (answer,) = hf_video("classify", "data/200.mp4", "--model", "model", "--json").json()[0]["predictions"]
    assert answer["score"] == pytest.approx(1200, abs=30)
    assert pipeline("video-classification", model="model")("data/200.mp4") == [pytest.approx(answer)]
    assert "mae" in hf_video("train", "model", "data", "again", "--json", max_steps=1, mixup=1).json()


def test_a_model_without_its_record_has_no_validation_split_to_give(tiny):
    hf_video("train", tiny("mtv"), write_label_folders("data", 2), "model", max_steps=1)
    Path("model/trained_on.json").unlink()
    assert "are not known" in hf_video("evaluate", "model", "data", "--split", "validation", status=1).err
    assert hf_video("evaluate", tiny("mtv"), "data", "--split", "validation", "--json").json()["videos"] == 2


@pytest.mark.parametrize(("videos", "kept"), [(20, 3), (2000, 2)])
def test_an_earlier_epoch_is_kept_only_if_it_is_clearly_better(videos, kept, tiny, clips, monkeypatch):
    accuracies, evaluate = iter([0.3, 0.6, 0.5]), trainer.evaluate_model

    def scripted(*arguments, **options):
        accuracy = next(accuracies)
        shares = {"accuracy": accuracy, "accuracy_interval": share_interval(accuracy, videos)}
        return evaluate(*arguments, **options) | shares

    monkeypatch.setattr(trainer, "evaluate_model", scripted)
    result = hf_video("train", tiny("mtv"), clips, "model", "--epochs", "3", "--batch-size", "8", "--json").json()
    assert result["accuracy"] == {2: 0.6, 3: 0.5}[kept]
    saved, checkpoint = (
        load_file(Path(folder, "model.safetensors")) for folder in ("model", f"model/checkpoint-{kept}")
    )
    assert torch.equal(saved["classifier.weight"], checkpoint["classifier.weight"])
