import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import pipeline

from hf_video_models import CSWinTTConfig, CSWinTTForObjectTracking
from hf_video_models.models.cswintt.frozen_resnet import resnet_features
from hf_video_models.models.cswintt.target_crops import Crop, with_inertia
from hf_video_models.models.cswintt.tracking_losses import box_loss, confidence_loss
from tests.support.tiny import BOX, tiny_config, tiny_model, tiny_processor
from tests.support.videos import moving_square


def test_parameter_count():
    """The authors' count includes decoder weights that cannot affect the output of a single query."""
    with torch.device("meta"):
        assert CSWinTTForObjectTracking(CSWinTTConfig()).num_parameters() == 28_231_421 - 6 * (2 * 256 * 257 + 256)


def plain_head(query, key, value, is_real, config, size, translation, table):
    """One head, by really rolling each window. Tokens are (tokens, head size)."""

    def windows(tokens, shift):
        maps = [
            part.view(side, side, -1)
            for part, side in zip(tokens.split([side**2 for side in config.map_sides]), config.map_sides, strict=True)
        ]
        maps[2] = maps[2].roll((-shift, -shift), (0, 1))
        return [
            grid[y : y + size, x : x + size]
            for grid in maps
            for y in range(0, len(grid), size)
            for x in range(0, len(grid), size)
        ]

    shifts = [(a, b) for a in range(size) for b in range(size)] if config.cyclic_shifts else [(0, 0)]
    queries = torch.stack(windows(query, translation)).flatten(1)
    keys, values = (
        torch.stack([one.roll(shift, (0, 1)) for one in windows(part, translation) for shift in shifts]).flatten(1)
        for part in (key, value)
    )
    mask = torch.tensor([max(a / size, 1 - a / size) * max(b / size, 1 - b / size) - 1 for a, b in shifts]).repeat(
        len(queries)
    )
    scores = (queries @ keys.T / query.shape[1] ** 0.5 + mask * config.spatial_mask) / size**2
    if table is not None:
        i, j = torch.arange(len(queries))[:, None], torch.arange(0, config.num_tokens, size**2 // len(shifts))
        scores = (
            scores
            + table[
                (i // size - j // size + config.num_tokens // size - 1) * (2 * size - 1)
                + i % size
                - j % size
                + size
                - 1
            ]
        )
    has_picture = torch.tensor([bool(one.any()) for one in windows(is_real[:, None], 0)]).repeat_interleave(len(shifts))
    mixed = scores.masked_fill(~has_picture, -torch.inf).softmax(-1) @ values
    places = torch.stack(windows(torch.arange(len(query))[:, None], translation)).flatten()
    return mixed.view(len(query), -1)[places.argsort()]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"cyclic_shifts": False},
        {"spatial_mask": False, "biased_window_sizes": []},
        {"window_sizes": [3, 6, 3, 2], "template_size": 48, "search_size": 96},
    ],
)
def test_attention_equals_really_rolled_windows(changes):
    shape = {"window_sizes": [8, 1, 4, 2], "search_translations": [4, 0, 2, 1], "template_size": 64, "search_size": 128}
    model = tiny_model("cswintt", **shape | changes).base_model
    config, attention, tables = model.config, model.encoder[0].attention, model.planner.tables
    tokens, is_real = (
        torch.randn(1, config.num_tokens, 24, requires_grad=True),
        torch.arange(config.num_tokens) < 0.6 * config.num_tokens,
    )
    query, key, value = attention.qkv(tokens[0]).view(-1, 3, 4, 6).permute(1, 2, 0, 3)
    heads = [
        plain_head(
            query[head],
            key[head],
            value[head],
            is_real,
            config,
            size,
            shift,
            tables[str(size)]() if str(size) in tables else None,
        )
        for head, (size, shift) in enumerate(zip(config.window_sizes, config.search_translations, strict=True))
    ]
    outputs = (
        attention(tokens, model.planner(is_real[None], tokens.device))[0],
        attention.projection(torch.cat(heads, dim=1)),
    )
    torch.testing.assert_close(*outputs)
    weights = [tokens, *attention.parameters(), *tables.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(output.square().mean(), weights) for output in outputs))


@pytest.mark.parametrize("layer_type", ["basic", "bottleneck"])
def test_folded_norms_equal_the_resnet(layer_type):
    resnet = tiny_model(
        "cswintt", backbone_config={"hidden_sizes": [64, 128], "depths": [2, 1], "layer_type": layer_type}
    ).base_model.backbone
    for buffer in resnet.buffers():
        buffer.copy_(torch.rand(buffer.shape) + 0.5)
    crops = torch.randn(2, 3, 128, 128)
    expected = resnet(crops).last_hidden_state
    for has_gradients in (True, False):
        with torch.set_grad_enabled(has_gradients):
            torch.testing.assert_close(
                resnet_features(resnet, crops), expected, rtol=1e-4, atol=1e-5 * expected.abs().max().item()
            )


@given(st.tuples(st.floats(-20, 70), st.floats(-20, 50), st.floats(1, 60), st.floats(1, 60)), st.sampled_from([2, 5]))
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
def test_crops_equal_opencv_and_boxes_survive_the_round_trip(box, factor):
    picture, crop = np.random.default_rng(0).integers(0, 256, (50, 70, 3), dtype=np.uint8), Crop.around(box, factor)
    padded = np.pad(np.dstack([picture[:-1, :-1], np.ones((49, 69), np.uint8)]), ((400, 400), (400, 400), (0, 0)))
    left, top = np.add(crop.corner, 400)
    region = padded[top : top + crop.side, left : left + crop.side]
    pixels, mask = crop.cut(torch.from_numpy(picture).permute(2, 0, 1), 32)
    assert np.array_equal(pixels.permute(1, 2, 0), cv2.resize(region[..., :3].copy(), (32, 32)))
    assert np.array_equal(mask, cv2.resize(1.0 - region[..., 3], (32, 32)) == 0)
    assert crop.to_pixels(crop.to_fractions((3, 4, 5, 6))) == pytest.approx((3, 4, 5, 6))


@pytest.mark.parametrize(("logit", "is_updated"), [(-9.0, False), (9.0, True)])
def test_the_online_template_needs_confidence(logit, is_updated):
    model, (frames, boxes) = tiny_model("cswintt"), moving_square()
    model.confidence_head.layers[-1].bias.data.fill_(logit)
    processor = tiny_processor(model, update_interval=2)
    states = [processor.start(model, frames[0], boxes[0])]
    for frame in frames[1:3]:
        states.append(processor.step(model, states[-1], frame))
    assert torch.equal(states[1].online_template, states[0].template)
    assert torch.equal(states[2].online_template, states[0].template) != is_updated
    assert torch.equal(states[2].template, states[0].template)


def test_objects_in_one_batch_are_tracked_as_they_are_alone(tiny, video):
    track, boxes = pipeline("object-tracking", model=tiny("cswintt")), [BOX, (40, 25, 12, 20)]
    together = track(video, box=boxes, start_frame=46)
    assert [(one["frame"], one["object_id"]) for one in together] == [
        (frame, number) for frame in range(46, 50) for number in (0, 1)
    ]
    assert together[0]["time"] == pytest.approx(1.84)
    for number, box in enumerate(boxes):
        np.testing.assert_allclose(
            [one["box"] for one in together[number::2]],
            [one["box"] for one in track(video, box=box, start_frame=46)],
            atol=1e-2,
        )


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((5, 5, 0, 9), "empty"),
        ((70, 5, 9, 9), "outside"),
        ((0.1, 0.2, 0.3, 0.3), "fractions"),
        ((1, 2, 3), "four numbers"),
        (None, "Pass box"),
    ],
)
def test_bad_boxes(box, cause, tiny, video):
    with pytest.raises(ValueError, match=cause):
        pipeline("object-tracking", model=tiny("cswintt"))(video, box=box)


def test_size_inertia_keeps_the_centre():
    assert with_inertia((10, 10, 20, 40), (0, 0, 40, 20), 0.75) == (2.5, 17.5, 35, 25)


def test_losses():
    truth, config = torch.tensor([[0.5, 0.5, 0.2, 0.2]] * 2), tiny_config("cswintt")
    boxes = torch.tensor([[0.55, 0.5, 0.2, 0.2], [0.5, 0.5, -0.2, 0.2]], requires_grad=True)
    assert box_loss(boxes[:1], None, truth[:1], config).item() == pytest.approx(2 * (1 - 0.6) + 5 * 0.025, abs=1e-4)
    assert box_loss(boxes, None, truth, config).item() == pytest.approx(
        (2 * 0.4 + 5 * 0.025 + 2 * 1 + 5 * 0.1) / 2, abs=1e-4
    )
    present = torch.cat([truth, torch.ones(2, 1)], dim=1)
    assert confidence_loss(torch.tensor([20.0, -20.0]), boxes, present).item() == pytest.approx(0, abs=1e-6)
