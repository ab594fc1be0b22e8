"""Stock models give through us what they give through transformers."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer, BertConfig, pipeline

from hf_video_models import CheckpointError, VideoReader, explain, export_onnx, from_image_model, load_model
from hf_video_models.models.layers.int8_linear import Int8Linear
from tests.support.commands import hf_video
from tests.support.stock_models import IMAGE_MODELS, KINDS, TEXT_MODELS, VIDEO_CLASSIFIERS, stock_pixels

ALL_KINDS = [*KINDS, "timm"]


def grey_levels_apart(ours, theirs, processor):
    return float(((ours - theirs).abs() * torch.tensor(processor.image_std)[:, None, None] * 255).max())


@torch.no_grad()
def stock_features(kind, model, pixels):
    if kind in VIDEO_CLASSIFIERS:
        entering = []
        with model.classifier.register_forward_pre_hook(lambda _, inputs: entering.append(inputs[0])):
            model(pixels)
        return entering[0].flatten(1)
    if kind == "vjepa2 without a head":
        return model(pixels).last_hidden_state.mean(1)
    if kind == "xclip":
        return model.get_video_features(pixels).pooler_output
    if kind in TEXT_MODELS:
        return model.get_image_features(pixels[0]).pooler_output.mean(0, keepdim=True)
    output = (model if kind == "timm" else model.base_model)(pixels[0])
    return (output.last_hidden_state[:, 0] if kind == "vit" else output.pooler_output).flatten(1).mean(0, keepdim=True)


@pytest.mark.parametrize("kind", ALL_KINDS)
@pytest.mark.parametrize("size", [(75, 101), (131, 50), (20, 27)], ids=str)
def test_pixels_and_features_equal_the_stock_ones(kind, size, stock):
    folder, theirs, their_processor = stock(kind)
    model, processor = load_model(folder, device="cpu")
    frames = torch.randint(256, (model.config.num_frames, 3, *size), dtype=torch.uint8)
    pixels = stock_pixels(their_processor, frames)
    assert grey_levels_apart(processor(frames)["pixel_values"], pixels, processor) < 1.01
    found = model.base_model(pixels).pooler_output
    torch.testing.assert_close(found, stock_features(kind, theirs, pixels), atol=1e-4, rtol=0)
    if kind in VIDEO_CLASSIFIERS:
        torch.testing.assert_close(model(pixels).logits, theirs(pixels).logits.flatten(1), atol=1e-4, rtol=0)
        assert model.config.id2label == theirs.config.id2label


@pytest.mark.download
@pytest.mark.parametrize("name", ["microsoft/xclip-base-patch32", "facebook/dinov2-small"])
@torch.no_grad()
def test_real_models_equal_the_stock_ones(name, video):
    (model, processor), theirs = load_model(name, device="cpu"), AutoModel.from_pretrained(name)
    frames = VideoReader(video).frames_at(range(0, 48, 6))
    pixels = stock_pixels(AutoImageProcessor.from_pretrained(name), frames)
    assert grey_levels_apart(processor(frames)["pixel_values"], pixels, processor) < 1.01
    expected = stock_features("xclip" if "xclip" in name else "dinov2", theirs, pixels)
    torch.testing.assert_close(model.base_model(pixels).pooler_output, expected, atol=1e-4, rtol=0)
    if "xclip" in name:
        labels = ["counting", "a dog catches a ball"]
        tokens = AutoTokenizer.from_pretrained(name)(labels, padding=True, return_tensors="pt")
        logits = load_model(name, labels=labels, device="cpu")[0](pixels).logits
        torch.testing.assert_close(logits, theirs(pixel_values=pixels, **tokens).logits_per_video, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", VIDEO_CLASSIFIERS)
def test_a_stock_classifier_works_in_every_command(kind, stock, video):
    folder, theirs, their_processor = stock(kind)
    (record,) = hf_video("classify", video, "--model", folder, "--json").json()
    pixels = stock_pixels(their_processor, VideoReader(video).frames_at([6, 18, 31, 43]))
    expected = dict(
        zip(theirs.config.id2label.values(), theirs(pixels).logits.flatten().softmax(0).tolist(), strict=True)
    )
    assert {one["label"]: one["score"] for one in record["predictions"]} == pytest.approx(expected, abs=1e-4)
    entries = hf_video("timeline", video, "--model", folder, "--step", "1", "--json").json()
    assert entries == pipeline("video-timeline", model=folder)(video, step_seconds=1)
    assert [entry["start"] for entry in entries] == [0, 1]
    found = explain(*load_model(folder), video)
    assert (found.predictions[0]["label"], float(found.heat.sum())) == (
        max(expected, key=expected.get),
        pytest.approx(1),
    )


@pytest.mark.parametrize("kind", ["videomae", "videoprism", "vjepa2", "vivit"])
def test_a_stock_classifier_exports(kind, stock):
    assert export_onnx(*load_model(stock(kind)[0], device="cpu"), "model.onnx") < 1e-4


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_features_agree_in_every_interface(kind, stock, video):
    folder, theirs, their_processor = stock(kind)
    hf_video("embed", video, "--model", folder, "--output", "features", "--step", "1")
    expected, names = load_file("features/video.safetensors")["features"], list(theirs.state_dict())
    key = "video_processor" if "Video" in type(their_processor).__name__.removeprefix("VideoMAE") else "image_processor"
    for given in ({"model": folder}, {"model": theirs, key: their_processor}):
        found = pipeline("video-feature-extraction", **given)(video, step_seconds=1)["features"]
        torch.testing.assert_close(found.cpu(), expected, atol=1e-4, rtol=0)
    assert list(theirs.state_dict()) == names
    assert not any(type(module).__module__.startswith("hf_video") for module in theirs.modules())


@pytest.mark.parametrize("kind", ["vivit", "dinov2", "xclip", "timm"])
def test_any_encoder_is_a_detectors_backbone(kind, stock, video):
    model, processor = from_image_model("self_detr", stock(kind)[0], hidden_size=32, threshold=0.0)
    model.save_pretrained("detector")
    processor.save_pretrained("detector")
    assert not any("text_model" in name for name in model.state_dict())
    detect = pipeline("temporal-action-detection", model="detector", device="cpu")
    assert detect(video)
    torch.testing.assert_close(*(processor.features(one, video).values for one in (detect.model, model)))


@pytest.mark.parametrize("kind", IMAGE_MODELS)
def test_an_image_model_has_no_labels(kind, stock, video):
    for command in ("classify", "timeline"):
        assert "has no labels for video" in hf_video(command, video, "--model", stock(kind)[0], status=1).err


def test_what_cannot_work_is_refused_in_one_line(stock, video):
    BertConfig().save_pretrained("bert")
    (line,) = hf_video("classify", video, "--model", "bert", status=1).err.splitlines()
    assert all(word in line for word in ("bert model", "VideoMAE", "X-CLIP", "DINOv2"))
    with pytest.raises(ValueError, match="takes only num_frames=4"):
        load_model(stock("videomae")[0], num_frames=8)
    with pytest.raises(ValueError, match="layer_norm_eps has no effect"):
        load_model(stock("dinov2")[0], layer_norm_eps=0.1)
    assert load_model(stock("dinov2")[0], image_size=64, num_frames=2)[1](video)["pixel_values"].shape == (
        1,
        2,
        3,
        64,
        64,
    )

    shutil.copytree(stock("videomae")[0], "broken")
    Path("broken/video_preprocessor_config.json").rename("processor.json")
    with pytest.raises(CheckpointError, match="has no processor"):
        load_model("broken")
    Path("processor.json").rename("broken/video_preprocessor_config.json")
    weights = load_file("broken/model.safetensors")
    save_file({name: tensor.clone() for name, tensor in weights.items() if "fc_norm" not in name}, "part")
    Path("part").replace("broken/model.safetensors")
    with pytest.raises(CheckpointError, match=r"lacks the weights fc_norm\.bias"):
        load_model("broken")


def test_a_stock_config_cannot_choose_a_kernel(stock):
    shutil.copytree(stock("clip")[0], "model")
    config, kernel = json.loads(Path("model/config.json").read_text()), {"attn_implementation": "someone/kernel"}
    Path("model/config.json").write_text(
        json.dumps(config | kernel | {"vision_config": config["vision_config"] | kernel})
    )
    loaded = load_model("model")[0].base_model.tower.stock.config
    assert loaded._attn_implementation == loaded.vision_config._attn_implementation == "sdpa"


@pytest.mark.parametrize("kind", ["videomae", "xclip"])
@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_stock_models_run_in_lower_precision(kind, precision, stock, video, monkeypatch):
    if precision == "int8" and not Int8Linear.is_supported():
        pytest.skip("int8 is for x86 processors")
    monkeypatch.setattr("hf_video_models.models.base.precision._LEAST_INT8_WIDTH", 8)
    # With random weights, the best of the 400 default labels is the one that reacts most to any rounding.
    labels = ("--labels", "red,green,blue") if kind == "xclip" else ()
    command = ("classify", video, "--model", stock(kind)[0], *labels, "--json", "--device", "cpu", "--precision")
    exact, rough = (hf_video(*command, own).json()[0]["predictions"][0]["score"] for own in ("float32", precision))
    assert exact != rough == pytest.approx(exact, rel=0.2)


def test_a_model_without_a_head_of_its_own_is_not_exported(stock):
    for kind, advice in (("dinov2", "has no labels"), ("xclip", "Train it first")):
        assert advice in hf_video("export", stock(kind)[0], "model.onnx", status=1).err
