"""Whatever is resumed or reused belongs to the same weights, settings, labels and videos."""

import json
import os
import shutil
import tarfile
from dataclasses import asdict
from pathlib import Path

import datasets
import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainingArguments

from hf_video_models import VideoTrainer, load_model, load_video_dataset, recipe_for
from hf_video_models.models.base.feature_files import as_features
from hf_video_models.training import guarded_trainer
from tests.support.commands import hf_video
from tests.support.data import write_text
from tests.support.tiny import data_for, save_tiny
from tests.support.videos import write_distinct, write_label_folders, zero_the_middle


def interrupted(monkeypatch, *command, at_step=3, **settings):
    step = VideoTrainer.training_step

    def stopping(trainer, *args, **kwargs):
        if trainer.state.global_step == at_step:
            raise KeyboardInterrupt
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(VideoTrainer, "training_step", stopping)
        hf_video(*command, status=130, **settings)


def same_weights(first, second):
    one, other = (load_file(f"{folder}/model.safetensors") for folder in (first, second))
    return all(torch.equal(one[name], other[name]) for name in one)


def swap_keeping_times(first, second):
    """As a copy that keeps times would leave them. Both get one size, since MP4 allows padding at its end."""
    contents, times = [Path(path).read_bytes() for path in (second, first)], Path(first).stat()
    for path, content in zip((first, second), contents, strict=True):
        Path(path).write_bytes(content.ljust(max(map(len, contents)), b"\0"))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


def edit_config(folder, **changes):
    path = Path(folder, "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: swap_keeping_times("data/red/red0.mp4", "data/blue/blue0.mp4"), "other videos or labels"),
        (lambda: save_tiny("video_swin", "start", embed_dim=16), "another start model"),
        (lambda: edit_config("start", layer_norm_eps=0.1), "other settings (layer_norm_eps)"),
    ],
    ids=["videos", "weights", "config"],
)
def test_a_run_never_resumes_over_other_inputs(change, cause, monkeypatch):
    command = ("train", save_tiny("video_swin", "start"), write_label_folders("data"))
    interrupted(monkeypatch, *command, "model", num_train_epochs=2)
    change()
    assert cause in hf_video(*command, "model", num_train_epochs=2, status=1).err
    if "settings" not in cause:
        assert cause in hf_video(*command, "model", num_train_epochs=2, resume_from_checkpoint=True, status=1).err
    for folder in ("model", "fresh"):
        hf_video(*command, folder, "--overwrite", num_train_epochs=2)
    assert same_weights("model", "fresh")


@pytest.mark.parametrize("mark_version", [2, 3])
def test_a_stored_run_resumes_by_itself_and_only_with_its_settings(mark_version, tiny, clips, monkeypatch):
    """A checkpoint of version 3 also outlasts an upgrade that adds and removes `TrainingArguments`."""
    command, as_given = ("train", tiny("video_swin"), clips, "model"), TrainingArguments.to_dict

    def of_an_older_release(arguments):
        settings = as_given(arguments) | {"removed_since": 1}
        del settings["use_liger_kernel"], settings["accelerator_config"]["even_batches"]
        return settings

    def mark_of_version_2(folder, run):
        folder.mkdir(parents=True, exist_ok=True)
        stored = asdict(run) | {"settings": run.settings["all"]}
        mark = {"format_version": 2, "folder": folder.name, "run": stored}
        (folder / "run_fingerprint.json").write_text(json.dumps(mark))

    with monkeypatch.context() as patch:
        if mark_version == 2:
            patch.setattr(guarded_trainer, "mark_checkpoint", mark_of_version_2)
        else:
            patch.setattr(TrainingArguments, "to_dict", of_an_older_release)
        interrupted(monkeypatch, *command, num_train_epochs=2)
    assert "other settings" in hf_video(*command, num_train_epochs=2, weight_decay=0.5, status=1).err
    said = hf_video(*command, num_train_epochs=2).err
    assert ("Epoch 1/2" in said, "Epoch 2/2" in said, "other settings" in said) == (False, True, False)


@pytest.mark.parametrize("saving", [{}, {"save_steps": 2}], ids=["each epoch", "mid-epoch"])
def test_resuming_is_exact_with_persistent_workers_and_moved_data(saving, monkeypatch):
    start = save_tiny("video_swin", "start", drop_path_rate=0.3, classifier_dropout=0.3)
    settings = {"num_train_epochs": 3, "dataloader_num_workers": 1, "dataloader_persistent_workers": True}
    settings |= {"load_best_model_at_end": False} | saving
    hf_video("train", start, write_label_folders("data"), "whole", **settings)
    interrupted(monkeypatch, "train", start, "data", "model", at_step=5, **settings)
    shutil.move("data", "moved")
    assert "Epoch 1/" not in hf_video("train", start, "moved", "model", **settings).err
    assert same_weights("model", "whole")


def test_a_stream_resumes_only_over_the_same_shards(tiny, monkeypatch):
    def write_shard(labels):
        videos = [path.read_bytes() for path in sorted(Path("data").glob("*/*"))]
        table = datasets.Dataset.from_dict({"video": videos, "label": labels * 4})
        table.cast_column("video", datasets.Video()).to_parquet("train.parquet")

    write_label_folders("data", 4)
    write_shard(["a", "b"])
    command = ("train", tiny("video_swin"), "train.parquet", "model")
    interrupted(monkeypatch, *command, num_train_epochs=3)
    write_shard(["b", "a"])
    assert "other videos or labels" in hf_video(*command, num_train_epochs=3, status=1).err
    write_shard(["a", "b"])
    hf_video(*command, num_train_epochs=3)
    assert len(load_model("model")[0].trained_on.videos) == 8


def test_the_trainer_checks_what_it_resumes(tiny, clips):
    def trainer(rows):
        (model, processor), recipe = load_model(tiny("video_swin")), recipe_for("video-classification", max_steps=1)
        args = recipe.training_arguments("run", has_validation=False)
        return VideoTrainer(model, args, None, load_video_dataset(clips)["train"].select(rows), None, processor)

    trainer(range(8)).train()
    with pytest.raises(ValueError, match="other videos or labels"):
        trainer(range(7)).train(resume_from_checkpoint="run/checkpoint-1")


def test_results_and_features_follow_content_and_config(server):
    model = save_tiny("mtv", "model")
    write_distinct("red.mp4", "blue.mp4")
    swap_keeping_times("red.mp4", "blue.mp4")

    def answers():
        url = server.serve("clip.mp4", Path("red.mp4").read_bytes())
        records = hf_video("classify", "red.mp4", url, "--model", model, "--results", "all.jsonl", "--json").json()
        files = hf_video("embed", "red.mp4", url, "--model", model, "--output", "features", "--json").json()
        return [one["predictions"] for one in records] + [as_features(one["features"]).values.tolist() for one in files]

    before = answers()
    assert answers() == before
    swap_keeping_times("red.mp4", "blue.mp4")
    after = answers()
    assert all(old != new for old, new in zip(before, after, strict=True))
    edit_config(model, layer_norm_eps=0.5)
    assert (
        "something other" in hf_video("classify", "red.mp4", "--model", model, "--results", "all.jsonl", status=1).err
    )
    hf_video("embed", "red.mp4", "--model", model, "--output", "features")
    assert as_features("features/red.safetensors").values.tolist() != after[2]


def test_an_evaluation_follows_corrected_labels(tiny):
    command = ("evaluate", tiny("video_swin"), write_label_folders("data", 2), "--json")
    hf_video(*command, "--results", "all.jsonl")
    Path("data/red/red0.mp4").rename("data/blue/red0.mp4")
    assert hf_video(*command, "--results", "all.jsonl").json() == hf_video(*command).json()


@pytest.mark.parametrize("mode", ["full", "frozen", "stream", "cswintt", "self_detr"])
def test_skipping_unreadable_videos_in_every_mode(mode, tiny, clips, tmp_path):
    model_type = mode if mode in ("cswintt", "self_detr") else "video_swin"
    data = write_label_folders("data", 4) if model_type == "video_swin" else data_for(mode, clips, tmp_path / "data")
    broken, *others = sorted(Path("data").rglob("*.mp4"))
    write_text(broken, "no video")
    if model_type == "video_swin":
        write_distinct(others[0], count=100)
        zero_the_middle(others[0])
    if mode == "stream":
        with tarfile.open(data := "train.tar", "w") as shard:
            for number, path in enumerate([broken, *others]):
                shard.add(path, f"{number}.mp4")
                shard.add(write_text("label", path.parent.name), f"{number}.txt")
    settings = {"max_steps": 4} | ({"freeze_backbone": True} if mode == "frozen" else {})
    assert "mp4" in hf_video("train", tiny(model_type), data, "refused", status=1, **settings).err
    hf_video("train", tiny(model_type), data, "model", "--skip-unreadable", **settings)
    record = load_model("model")[0].trained_on
    assert 0 < len(record.videos) + len(record.parts) <= len(others)
