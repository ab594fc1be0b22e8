import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import Trainer, TrainingArguments

from hf_video_models import (
    VideoCollator,
    VideoTrainer,
    add_features,
    evaluate_model,
    from_image_model,
    load_model,
    load_video_dataset,
    recipe_for,
)
from hf_video_models.checkpoints.labels import label_settings
from hf_video_models.models.base import feature_extraction
from hf_video_models.models.cswintt.video_processing_cswintt import CSWinTTVideoProcessor
from hf_video_models.tasks.task import TASKS
from tests.support.commands import hf_video
from tests.support.image_models import save_image_model
from tests.support.tiny import CLASSIFIER_TYPES, MODEL_TYPES, data_for, tiny_model, tiny_processor
from tests.support.videos import moving_square, numbered_frames, write_distinct, write_untrimmed

TASK_TYPES = {
    "video-classification": "video_swin",
    "object-tracking": "cswintt",
    "temporal-action-detection": "self_detr",
}


def weights(folder):
    return load_file(Path(folder, "model.safetensors"))


def changed(before, after):
    return {name for name, tensor in weights(after).items() if not torch.equal(tensor, weights(before)[name])}


def trainer_for(model, data, name="default", **settings):
    recipe = recipe_for(model.task, name, **settings)
    args = recipe.training_arguments("run", has_validation=False)
    return VideoTrainer(model, args, train_dataset=data, processing_class=tiny_processor(model), recipe=recipe)


@pytest.mark.parametrize("model_type", CLASSIFIER_TYPES)
@pytest.mark.parametrize(
    "way", [{}, {"lora_rank": 2}, {"freeze_backbone": True}, {"bf16": True, "activation_checkpointing": True}], ids=str
)
def test_each_way_of_fine_tuning_learns(model_type, way, tiny, clips):
    result = hf_video(
        "train", tiny(model_type), clips, "model", "--json", num_train_epochs=6, learning_rate=0.03, **way
    ).json()
    scores = hf_video("evaluate", "model", clips, "--split", "val", "--protocol", "single", "--json").json()
    assert result["accuracy"] == scores["accuracy"] == 1
    assert "bf16" in way or scores["loss"] == pytest.approx(result["loss"], abs=1e-4)
    assert (changed(tiny(model_type), "model") == {"classifier.weight", "classifier.bias"}) == (
        "freeze_backbone" in way
    )
    assert any("norm" in name for name in changed(tiny(model_type), "model")) == way.keys().isdisjoint(
        {"lora_rank", "freeze_backbone"}
    )
    assert str(clips) not in Path("model/README.md").read_text() + Path("model/config.json").read_text()


@pytest.mark.parametrize(("task", "name"), [(task, name) for task in TASKS for name in TASKS[task].recipes])
def test_each_recipe_takes_a_step(task, name, clips, tmp_path):
    model = tiny_model(TASK_TYPES[task])
    data = load_video_dataset(data_for(TASK_TYPES[task], clips, tmp_path / "data"))["train"]
    trainer = trainer_for(
        model, data, name, max_steps=1, gradient_accumulation_steps=1, per_device_train_batch_size=2, save_strategy="no"
    )
    assert 0 < trainer.train().training_loss < 1000
    if getattr(trainer.recipe, "drop_path_rate", None):
        assert model.base_model.stages[-1].layers[-1].drop_rate == pytest.approx(trainer.recipe.drop_path_rate)


def test_rates_decay_and_schedules(clips):
    data = load_video_dataset(clips)["train"]
    swin = trainer_for(tiny_model("video_swin"), data, "video-swin-base")
    groups = {
        id(one): (group["lr"], group["weight_decay"])
        for group in swin.create_optimizer().param_groups
        for one in group["params"]
    }
    layer = swin.model.base_model.stages[0].layers[0]
    found = [
        groups[id(module.weight)]
        for module in (swin.model.classifier, layer.mlp.up, layer.mlp_norm, layer.position_bias)
    ]
    np.testing.assert_allclose(found, [(1e-3, 0.05), (1e-4, 0.05), (1e-4, 0), (1e-4, 0)])
    timesformer = trainer_for(tiny_model("time_sformer"), data, "timesformer")
    (group,) = timesformer.create_optimizer().param_groups
    assert (group["momentum"], group["nesterov"], group["weight_decay"]) == (0.9, True, 1e-4)
    assert list(map(timesformer.create_scheduler(150).lr_lambdas[0], (109, 110, 140))) == pytest.approx([1, 0.1, 0.01])


def test_augmentation_is_the_same_across_a_clip():
    strong = {
        "crop_area": (0.2, 1),
        "mirror": 0.5,
        "colour_jitter": 1,
        "rand_augment": (3, 9),
        "erasing": 1,
        "mixup": 1,
        "cutmix": 1,
    }
    for model_type in ("time_sformer", "video_swin"):
        collator = VideoCollator(
            tiny_processor(tiny_model(model_type)), recipe=recipe_for("video-classification", **strong), num_labels=2
        )
        for seed in range(6):
            rows = [
                {"video": numbered_frames(9)[[4 + label] * 9], "label": label, "seed": seed + 9 * label}
                for label in (0, 1)
            ]
            batch = collator(rows)
            assert torch.equal(batch["pixel_values"], batch["pixel_values"][:, :1].expand(-1, 4, -1, -1, -1))
            assert torch.equal(batch["pixel_values"], collator(rows)["pixel_values"])
            torch.testing.assert_close(batch["labels"].sum(1), torch.ones(2))


def test_mirroring_never_corrupts_sided_labels():
    assert recipe_for("video-classification").mirror == 0
    for names, mirror in ((["turn_Left", "go"], 0), (["stop", "go"], 0.5)):
        assert (
            trainer_for(tiny_model("video_swin", **label_settings(names)), [], "video-swin-tiny").recipe.mirror
            == mirror
        )


def test_the_trainer_fits_the_head_to_the_data(clips):
    model = tiny_model("video_swin", **label_settings(["green", "red", "black"]))
    known = model.classifier.weight[1].clone()
    trainer_for(model, load_video_dataset(clips)["train"])
    assert model.config.label2id == {"blue": 0, "red": 1}
    assert torch.equal(model.classifier.weight[1], known)


def test_balanced_class_weights(clips):
    trainer = trainer_for(
        tiny_model("video_swin"), load_video_dataset(clips)["train"].select([0, 1, 2, 7]), class_weights="balanced"
    )
    for label, weight in ((0, 2 / 3), (1, 2)):
        batch = {"pixel_values": torch.randn(1, 4, 3, 32, 32), "labels": torch.tensor([label])}
        torch.testing.assert_close(trainer.compute_loss(trainer.model, batch), weight * trainer.model(**batch).loss)


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_a_plain_trainer_works(model_type, tiny, clips, tmp_path):
    (model, processor), data = (
        load_model(tiny(model_type)),
        load_video_dataset(data_for(model_type, clips, tmp_path / "data"))["train"],
    )
    data = add_features(data, model, processor, "features") if model_type == "self_detr" else data

    def trainer(**settings):
        args = TrainingArguments("run", max_steps=1, use_cpu=True, report_to="none", **settings)
        return Trainer(model, args, VideoCollator(processor), data, data, processor)

    with pytest.raises(ValueError, match="remove_unused_columns=False"):
        trainer().train()
    working = trainer(remove_unused_columns=False)
    working.train()
    assert working.evaluate()["eval_loss"] > 0
    assert changed(tiny(model_type), "run/checkpoint-1")
    assert load_model("run/checkpoint-1")[1].to_dict() == processor.to_dict()


def test_triplets_put_the_label_on_the_target():
    frames, boxes = moving_square()
    processor = CSWinTTVideoProcessor(template_size=32, search_size=96, image_mean=0, image_std=1)
    collator = VideoCollator(
        processor, recipe=recipe_for("object-tracking", centre_jitter=1.5, scale_jitter=0.2, greyscale=0)
    )
    batch = collator([{"video": frames, "boxes": boxes, "seed": seed} for seed in range(20)])
    for search, label in zip(batch["search"], batch["labels"], strict=True):
        places = (search[0] > 0.45).nonzero().flip(1).float()
        found = torch.cat([places.mean(0) + 0.5, places.amax(0) - places.amin(0) + 1]) / 96
        torch.testing.assert_close(found, label, atol=0.025, rtol=0)


def test_the_second_stage_changes_only_the_confidence_head(tiny, clips, tmp_path):
    data = data_for("cswintt", clips, tmp_path / "data")
    hf_video("train", tiny("cswintt"), data, "first", stage="boxes", max_steps=2, warmup_steps=0)
    hf_video("train", "first", data, "second", stage="confidence", max_steps=2, warmup_steps=0)
    hf_video("train", tiny("cswintt"), data, "both", max_steps=2, warmup_steps=0)
    assert {name.partition(".")[0] for name in changed("first", "second")} == {"confidence_head"}
    assert not any(
        "confidence" in name or "normalization" in name or "embedder" in name
        for name in changed(tiny("cswintt"), "first")
    )
    assert {name.partition(".")[0] for name in changed(tiny("cswintt"), "both")} == {
        "cswintt",
        "corner_head",
        "confidence_head",
    }


def test_a_detector_learns_from_raw_video_and_notices_a_stale_cache(tiny, monkeypatch):
    actions, extracted, windows = write_untrimmed(Path("data")), [], feature_extraction.file_windows
    monkeypatch.setattr(
        feature_extraction,
        "file_windows",
        lambda reader, *args, **kwargs: extracted.append(reader.name) or windows(reader, *args, **kwargs),
    )
    settings = {"validation_fraction": 0, "learning_rate": 2e-3, "save_strategy": "no", "logging_steps": 50}
    log = hf_video("train", tiny("self_detr"), actions, "model", num_train_epochs=300, **settings).err
    assert "encoder_diversity" in log
    assert not any("backbone" in name for name in changed(tiny("self_detr"), "model"))
    assert (
        hf_video("evaluate", "model", actions, "--thresholds", "0.5", "--include-trained", "--json").json()[
            "average_map"
        ]
        > 0.8
    )
    del extracted[3:]  # evaluation reads the videos itself
    write_distinct("data/long1.mp4", count=100)
    hf_video("train", tiny("self_detr"), actions, "model", "--overwrite", max_steps=1, **settings)
    hf_video("train", tiny("self_detr"), actions, "model", "--overwrite", max_steps=1, step_seconds=0.2, **settings)
    assert [Path(name).stem[-1] for name in extracted] == list("0121012")


def test_the_best_checkpoint_is_saved_and_never_overwritten_unasked(tiny, clips):
    shutil.copytree(clips, "data")
    for old, new in (("red", "x"), ("blue", "red"), ("x", "blue")):  # so that training makes validation worse
        Path("data/validation", old).rename(Path("data/validation", new))
    hf_video("train", tiny("video_swin"), "data", "model", learning_rate=0.01, metric_for_best_model="loss")
    best = json.loads(Path("model/checkpoint-16/trainer_state.json").read_text())["best_model_checkpoint"]
    assert not changed(best, "model")
    assert changed("model/checkpoint-16", "model")
    assert "already holds a model" in hf_video("train", tiny("video_swin"), "data", "model", status=1).err
    Path("model/config.json").unlink()
    assert (
        "checkpoints of a run with other settings"
        in hf_video("train", tiny("video_swin"), "data", "model", status=1).err
    )


def test_unreadable_videos_are_listed_and_count_as_wrong(tiny, clips):
    shutil.copytree(clips, "data")
    for name in ("train/red/bad.mp4", "train/blue/worse.mp4", "test/red/bad.mp4"):
        Path("data", name).write_text("no video")
    error = hf_video("train", tiny("video_swin"), "data", "model", status=1).err
    assert all(word in error for word in ("2 of 10 videos", "bad.mp4", "worse.mp4"))
    assert not Path("model").exists()
    hf_video("train", tiny("video_swin"), "data", "model", "--skip-unreadable", learning_rate=0.03)
    scores = hf_video("evaluate", "model", "data", "--json", "--plot", "matrix.png", status=1).json()
    assert (scores["accuracy"], scores["videos"], len(scores["unreadable"])) == (5 / 6, 6, 1)
    assert Path("matrix.png").read_bytes().startswith(b"\x89PNG")


def test_labels_are_matched_by_name(clips):
    data, scores = load_video_dataset(clips)["test"], []
    for names in (["blue", "red", "green"], ["Green", "R_E_D", "Blue"]):
        model = tiny_model("video_swin", **label_settings(names))
        if names[0] == "Green":
            model.classifier.load_state_dict(
                {name: value.flip(0) for name, value in model.classifier.state_dict().items()}
            )
        scores.append(evaluate_model(model, tiny_processor(model), data))
    assert scores[0]["loss"] == pytest.approx(scores[1]["loss"])
    assert len(scores[0]["worst_mistakes"]) == round(5 * (1 - scores[0]["accuracy"]))
    with pytest.raises(ValueError, match="does not know the labels red"):
        evaluate_model(tiny_model("video_swin", **label_settings(["blue", "rouge"])), tiny_processor(model), data)


@pytest.mark.parametrize(
    ("task", "setting"), [("temporal-action-detection", "mixup"), ("video-classification", "stage")]
)
def test_a_recipe_holds_only_its_tasks_settings(task, setting):
    assert not hasattr(recipe_for(task), setting)
    with pytest.raises(ValueError, match=f"{setting} has no effect"):
        recipe_for(task, **{setting: 0.2})
    with pytest.raises(ValueError, match="not one for"):
        recipe_for(task, recipe_for("object-tracking"))


def test_the_default_recipe_lets_an_image_swin_see_the_order_of_frames(clips):
    save_image_model("swin", "image")
    model, processor = from_image_model("video_swin", "image", num_frames=4)
    data, still = load_video_dataset(clips)["train"], torch.randn(1, 1, 3, 32, 32).expand(1, 4, -1, -1, -1)
    changing = still * torch.tensor([1, 1, -1, -1]).view(4, 1, 1, 1)

    def features(recipe):
        VideoTrainer(model, None, None, data, None, processor, recipe=recipe)
        return model.eval().base_model(torch.cat([still, changing, changing.flip(1)])).pooler_output

    before, after = features("video-swin-tiny"), features("default")
    torch.testing.assert_close(before[1], before[2])
    torch.testing.assert_close(after[0], before[0])
    assert not torch.allclose(after[1], after[2], atol=1e-4)
    torch.testing.assert_close(features("default"), after)


def test_time_embeddings_learn_fast_by_default(clips):
    trainer = trainer_for(tiny_model("time_sformer"), load_video_dataset(clips)["train"])
    rates = {id(one): group["lr"] for group in trainer.create_optimizer().param_groups for one in group["params"]}
    fast = [name for name, one in trainer.model.named_parameters() if rates[id(one)] > 0.02]
    assert fast == ["timesformer.embeddings.times.weight"]
