import numpy as np
import pytest
import torch
from PIL import Image

from examples.moving_patches import moving_patch
from hf_video_models import VideoReader, explain
from hf_video_models.models.auto import TASK_MODELS
from hf_video_models.models.timesformer.configuration_timesformer import ATTENTION_SCHEMES
from tests.support.commands import hf_video
from tests.support.tiny import CLASSIFIER_TYPES, tiny_config, tiny_model, tiny_processor

DIRECTIONS = ["down", "left"]


def moving_object(label, random):
    """A bright patch whose direction is the label, and where it is."""
    frames = moving_patch(DIRECTIONS[label], random, 32, 4)
    return frames, frames.amax(1) > 120


@pytest.mark.parametrize("model_type", CLASSIFIER_TYPES)
def test_a_trained_model_looks_at_the_object(model_type):
    model, random = (
        TASK_MODELS[model_type](tiny_config(model_type, initializer_range=0.1, id2label=dict(enumerate(DIRECTIONS)))),
        np.random.default_rng(0),
    )
    processor, optimiser = (
        tiny_processor(model, frame_stride=1, shortest_edge=32),
        torch.optim.Adam(model.parameters(), 3e-3),
    )
    for _ in range(200):
        labels = [0, 1] * 4
        model(
            **processor([moving_object(label, random)[0] for label in labels]), labels=torch.tensor(labels)
        ).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    ratios = []
    for label in [0, 1] * 5:
        frames, is_object = moving_object(label, random)
        found = explain(model.eval(), processor, frames)
        assert found.predictions[0]["label"] == DIRECTIONS[label]
        assert torch.equal(found.frames, frames)
        ratios.append(found.heat[is_object].sum() / is_object.float().mean())
    assert np.mean(ratios) > 2


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("time_sformer", {"attention_type": name, "attention_order": "space_first", "image_size": 24})
        for name in ATTENTION_SCHEMES
    ]
    + [
        ("mtv", {"fusion": "bottleneck", "merge_axis": "time", "global_hidden_size": 8}),
        ("mtv", {"pooling": "mean", "keep_spatiotemporal_features": True}),
    ],
)
def test_every_variant_is_explained(model_type, settings, video):
    model = tiny_model(model_type, **settings)
    heat = explain(model, tiny_processor(model), video).heat
    assert (heat.shape, heat.sum().item()) == ((4, *model.config.picture_size), pytest.approx(1))
    assert heat.min() >= 0
    assert heat.std() > 0


def test_the_command_writes_a_video_or_a_strip(tiny, video):
    for name in ("overlay.mp4", "strip.png"):
        hf_video("explain", video, "--model", tiny("video_swin"), "--output", name)
    assert len(VideoReader("overlay.mp4")) == 4
    assert Image.open("strip.png").size == (4 * 404, 2 * 304 + 64)
