"""Exported classifiers, used from their file alone."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from transformers import pipeline

from hf_video_models import export_onnx
from hf_video_models.export.frames_to_scores import FramesToScores
from hf_video_models.export.metadata import file_metadata
from hf_video_models.video.conventions import CONVENTIONS
from tests.support.commands import hf_video, python
from tests.support.shared import ROOT
from tests.support.tiny import save_colour_judge, tiny_model, tiny_processor

CLIENT = re.search(r"```py\n(.*?)```", (ROOT / "docs/onnx.md").read_text(), re.DOTALL)[1]
SIZES = [(90, 161), (203, 77), (20, 24), (64, 64)]


def noise(size):
    """Blocks, so that an edge out of place shows, in greys that a bicubic filter's overshoot does not clip."""
    blocks = torch.randint(50, 200, (4, size[0] // 3 + 1, size[1] // 3 + 1, 3), dtype=torch.uint8)
    return blocks.repeat_interleave(3, 1).repeat_interleave(3, 2)[:, : size[0], : size[1]]


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize(
    "settings", [{}, {"num_crops": 3}, {"keep_aspect": False, "channel_order": "bgr"}, {"crop_size": [24, 32]}], ids=str
)
@torch.no_grad()
def test_the_model_sees_the_processors_pixels(convention, settings):
    model, seen = tiny_model("video_swin"), []
    processor = tiny_processor(model, convention=convention, **settings)
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    for frames in map(noise, SIZES):
        FramesToScores(model, processor.settings())(frames[None])
        levels = (seen[-1] - processor(frames)["pixel_values"].view_as(seen[-1])).abs() * 255 * min(processor.image_std)
        assert levels.max() < 1.01 and levels.mean() < 0.3


@pytest.mark.parametrize(
    ("model_type", "settings"), [("time_sformer", {}), ("mtv", {"convention": "transformers_bicubic", "num_crops": 3})]
)
def test_frames_of_any_size_get_the_pipelines_scores(model_type, settings):
    model = tiny_model(model_type)
    export_onnx(model, processor := tiny_processor(model, **settings), "model.onnx", with_preprocessing=True)
    session = onnxruntime.InferenceSession("model.onnx")
    assert session.get_inputs()[0].shape == ["batch", 4, "height", "width", 3]
    for frames in map(noise, SIZES):
        (scores,) = session.run(["scores"], {"frames": frames[None].numpy()})
        np.testing.assert_allclose(scores, model(**processor(frames)).logits.softmax(-1).detach(), atol=1e-3)


def test_the_metadata_has_values_and_no_nulls():
    model = tiny_model("video_swin")
    recipe = json.loads(file_metadata(model, tiny_processor(model))["preprocessing"])
    assert None not in recipe.values()
    assert (recipe["shortest_edge"], recipe["num_crops"], recipe["max_clips"]) == (37, 1, 16)


@pytest.mark.parametrize("sampling", ["strided", "spanning", "segments"])
@pytest.mark.parametrize(("length", "fps"), [(5, 25), (50, 25), (301, 30), (1500, 60), (9000, 30)])
def test_the_client_chooses_the_processors_frames(sampling, length, fps):
    model, client = tiny_model("video_swin"), {}
    processor = tiny_processor(model, sampling=sampling, source_fps=fps)
    exec(CLIENT.partition("\nsession =")[0], client)
    chosen = client["choose_frames"](length, fps, json.loads(file_metadata(model, processor)["preprocessing"]))
    assert np.array_equal(chosen.astype(int), processor.frame_indices(np.zeros((length, 2, 2, 3), np.uint8)))


def test_the_client_needs_neither_us_nor_torch(clips):
    hf_video("export", judge := save_colour_judge("judge"), "model.onnx", "--with-preprocessing")
    Path("client.py").write_text(f"import sys\nsys.modules.update(torch=None, hf_video_models=None)\n{CLIENT}")
    videos = sorted(map(str, clips.glob("test/*/*.mp4")))
    expected = [labels[0]["label"] for labels in pipeline("video-classification", model=judge)(videos)]
    assert python("client.py", "model.onnx", *videos).out.split() == expected
    assert set(expected) == {"blue", "red"}


def test_only_a_classifier_has_preprocessing_to_export(tiny):
    assert "Only a classifier" in hf_video("export", tiny("cswintt"), "a.onnx", "--with-preprocessing", status=1).err
