"""What transformers' and peft's own guides teach works on our models, and a setting either acts or is refused."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from datasets import Dataset, Video
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoImageProcessor, AutoModelForVideoClassification, Trainer, TrainingArguments, pipeline
from transformers.pipelines.pt_utils import KeyDataset

from hf_video_models import CheckpointError, TimeSformerVideoProcessor, VideoReader, load_model, recipe_for, train_model
from tests.support.commands import hf_video
from tests.support.tiny import CLASSIFIER_TYPES, MODEL_TYPES, answer, save_tiny, tiny_inputs, tiny_model
from tests.support.videos import coloured_frames, write_encoded

NEW_LABELS = {"id2label": dict(enumerate("abc")), "label2id": {"a": 0, "b": 1, "c": 2}, "ignore_mismatched_sizes": True}


@pytest.mark.parametrize("protocol", ["spread", "single", "paper"])
def test_frames_that_the_caller_chose_are_the_clip(protocol):
    processor = TimeSformerVideoProcessor(protocol=protocol, num_crops=1, crop_size=8, image_mean=0, image_std=1 / 255)
    frames = [np.full((8, 8, 3), level, np.uint8) for level in range(8)]
    for inputs in (
        processor(frames),
        processor(images=frames),
        processor(videos=[frames]),
        processor(np.array(frames)),
    ):
        assert inputs["pixel_values"][0, :, 0, 0, 0].round().tolist() == list(range(8))


@pytest.mark.parametrize("model_type", CLASSIFIER_TYPES)
def test_the_steps_of_the_video_classification_guide(model_type, tiny):
    """Load with new labels, preprocess by hand from the processor's facts, train, and run the pipeline."""
    labels = ["red", "blue", "unused"]
    processor = AutoImageProcessor.from_pretrained(tiny(model_type))
    model = AutoModelForVideoClassification.from_pretrained(
        tiny(model_type),
        id2label=dict(enumerate(labels)),
        label2id={name: index for index, name in enumerate(labels)},
        ignore_mismatched_sizes=True,
    )
    assert "shortest_edge" not in processor.size
    size, mean, std = (processor.size["height"], processor.size["width"]), processor.image_mean, processor.image_std

    def example(seed):
        frames = torch.from_numpy(coloured_frames(labels[seed % 2], seed, model.config.num_frames)).permute(0, 3, 1, 2)
        resized = torch.nn.functional.interpolate(frames / 255, size)
        return {
            "video": (resized - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None],
            "label": seed % 2,
        }

    def collate(examples):
        pixel_values = torch.stack([one["video"] for one in examples])
        return {"pixel_values": pixel_values, "labels": torch.tensor([one["label"] for one in examples])}

    arguments = TrainingArguments(
        "out",
        remove_unused_columns=False,
        eval_strategy="epoch",
        save_strategy="epoch",
        learning_rate=0.02,
        per_device_train_batch_size=4,
        warmup_steps=0.1,
        load_best_model_at_end=True,
        metric_for_best_model="accuracy",
        max_steps=20,
    )
    trainer = Trainer(
        model,
        arguments,
        train_dataset=[example(seed) for seed in range(40)],
        eval_dataset=[example(seed) for seed in range(40, 44)],
        processing_class=processor,
        compute_metrics=lambda found: {"accuracy": (found.predictions.argmax(1) == found.label_ids).mean()},
        data_collator=collate,
    )
    trainer.train()
    assert trainer.evaluate()["eval_accuracy"] == 1
    trainer.save_model()
    assert (
        pipeline("video-classification", "out")(write_encoded("a.mp4", coloured_frames("blue", 99)))[0]["label"]
        == "blue"
    )


@pytest.mark.parametrize("decode", [False, True])
def test_a_datasets_column(decode, tiny, clips):
    paths = [str(path) for path in sorted(clips.glob("test/*/*.mp4"))]
    dataset = Dataset.from_dict({"video": paths}).cast_column("video", Video(decode=False))
    timeline, classify = (pipeline(task, model=tiny("mtv")) for task in ("video-timeline", "video-classification"))
    table = dataset.cast_column("video", Video(decode=decode))
    assert timeline(table["video"]) == list(timeline(table.to_iterable_dataset()["video"])) == timeline(paths)
    assert len(classify.video_processor(dataset["video"])["pixel_values"]) == 5
    assert list(classify(KeyDataset(dataset, "video"))) == classify(list(dataset["video"])) == classify(paths)
    for videos in (dataset["video"], tuple(paths)):
        with pytest.raises(ValueError, match="as a list"):
            classify(videos)


@pytest.mark.parametrize("model_type", CLASSIFIER_TYPES)
@pytest.mark.parametrize("options", [{}, {"modules_to_save": ["classifier"]}, {"task_type": "SEQ_CLS"}], ids=str)
def test_an_adapter_learns_new_labels_and_reloads(model_type, options, tiny):
    def base():
        return AutoModelForVideoClassification.from_pretrained(tiny(model_type), **NEW_LABELS)

    model, inputs = get_peft_model(base(), LoraConfig(**options)), tiny_inputs(model_type)
    optimiser, losses = torch.optim.Adam(model.parameters(), 0.01), []
    for _ in range(4):
        optimiser.zero_grad()
        losses.append(model(**inputs, labels=torch.tensor([2, 2])).loss)
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] - 0.01
    model.save_pretrained("adapter")
    for reloaded in (
        PeftModel.from_pretrained(base(), "adapter"),
        AutoModelForVideoClassification.from_pretrained("adapter", **NEW_LABELS),
        AutoModelForVideoClassification.from_pretrained("adapter"),
        type(base()).from_pretrained("adapter"),
    ):
        torch.testing.assert_close(reloaded(**inputs).logits, model(**inputs).logits)


@pytest.mark.parametrize("model_type", ["cswintt", "self_detr"])
def test_the_other_models_have_default_targets(model_type):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)
    expected, adapted = answer(model(**inputs)), get_peft_model(model, LoraConfig())
    torch.testing.assert_close(answer(adapted(**inputs)), expected)
    assert adapted.get_nb_trainable_parameters()[0] > 0


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_a_plain_onnx_export(model_type):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)
    torch.onnx.export(model, (), "model.onnx", kwargs=inputs, verbose=False)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    first = onnxruntime.InferenceSession("model.onnx").run(None, {name: one.numpy() for name, one in inputs.items()})[0]
    np.testing.assert_allclose(first, model(**inputs)[0].detach(), atol=1e-4)


def test_evaluation_settings_act_or_are_refused(tiny, clips):
    def loss(*options, **settings):
        return hf_video("evaluate", tiny("time_sformer"), clips, "--json", *options, **settings).json()["loss"]

    assert len({loss(), loss(num_frames=2), loss(frame_stride=1), loss(image_size=16), loss("--crops", "3")}) == 5
    for name in ("step_seconds", "paper_clips", "num_channels"):
        assert name in hf_video("evaluate", tiny("time_sformer"), clips, status=1, **{name: 1}).err
    assert "protocol" in hf_video("evaluate", tiny("cswintt"), clips, "--protocol", "paper", status=1).err
    assert "num_clips" in hf_video("evaluate", tiny("self_detr"), clips, status=1, num_clips=2).err


def test_settings_that_would_do_nothing_are_refused(tiny, video):
    for task, settings in [
        ("temporal-action-detection", {"mixup": 0.2}),
        ("object-tracking", {"label_smoothing": 0.1}),
        ("video-classification", {"stage": "boxes"}),
        ("video-classification", {"momentum": 0.5}),
        ("video-classification", {"mixup": 0.2, "freeze_backbone": True}),
    ]:
        with pytest.raises(ValueError, match=f"{next(iter(settings))} has no effect"):
            recipe_for(task, **settings)
    with pytest.raises(ValueError, match="num_clips has no effect"):
        pipeline("video-timeline", model=tiny("mtv"))(video, num_clips=3)
    assert "feature_size" in hf_video("init", "self_detr", "out", "--from", tiny("mtv"), status=1, feature_size=7).err
    assert "num_channels" in hf_video("init", "mtv", "out", "--from", tiny("mtv"), status=1, num_channels=1).err


def test_label_smoothing_with_several_labels():
    inputs, flags = tiny_inputs("mtv"), torch.tensor([[1.0, 1.0], [0.0, 1.0]])
    output = tiny_model("mtv", label_smoothing=0.2, problem_type="multi_label_classification")(**inputs, labels=flags)
    smoothed = torch.tensor([[0.9, 0.9], [0.1, 0.9]])
    torch.testing.assert_close(
        output.loss, torch.nn.functional.binary_cross_entropy_with_logits(output.logits, smoothed)
    )


def test_trainers_label_smoothing_is_ours(tiny, clips):
    train_model(tiny("mtv"), clips, "out", max_steps=1, label_smoothing_factor=0.2)
    assert json.loads(Path("out/config.json").read_text())["label_smoothing"] == 0.2


def test_token_merging_can_be_turned_off(video):
    def score(folder, *options):
        return hf_video("classify", video, "--model", folder, "--json", *options).json()[0]["predictions"][0]["score"]

    merging, plain = save_tiny("time_sformer", "merging", token_merging=0.4), save_tiny("time_sformer", "plain")
    assert score(merging, "--token-merging", "0") == score(plain) != score(merging)


def test_an_override_keeps_the_processor_in_step(tiny, video):
    _, processor = load_model(tiny("time_sformer"), num_frames=2, image_size=16)
    assert processor(VideoReader(video))["pixel_values"].shape == (1, 2, 3, 16, 16)


def test_an_override_never_hides_missing_weights(tiny, clips):
    shutil.copytree(tiny("time_sformer"), "model")
    weights = {name: one.clone() for name, one in load_file("model/model.safetensors").items()}
    del weights["timesformer.norm.weight"]
    Path("model/model.safetensors").unlink()
    save_file(weights, "model/model.safetensors", {"format": "pt"})
    with pytest.raises(CheckpointError, match=r"lacks the weights timesformer\.norm\.weight"):
        load_model("model", drop_path_rate=0.2)
    with pytest.raises(CheckpointError, match=r"lacks the weights timesformer\.norm\.weight\."):
        train_model("model", clips, "out", num_hidden_layers=3)
    with pytest.raises(CheckpointError, match="lacks the weights"):
        load_model(tiny("time_sformer"), num_hidden_layers=3)
