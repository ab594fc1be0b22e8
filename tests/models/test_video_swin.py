import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.models.video.swin_transformer import SwinTransformer3d
from transformers import AutoBackbone, AutoModelForVideoClassification

from hf_video_models import VideoSwinBackbone, VideoSwinConfig, VideoSwinForVideoClassification, convert_checkpoint
from hf_video_models.models.base.encoder_output import Recorder
from hf_video_models.models.video_swin import modeling_video_swin, swin_windows
from hf_video_models.models.video_swin.swin_windows import merge_windows, split_windows, window_layout
from tests.support.tiny import tiny_config, tiny_model

BASE = {"embed_dim": 128, "depths": [2, 2, 18, 2], "num_attention_heads": [4, 8, 16, 32]}


@pytest.mark.parametrize(
    ("changes", "count"),
    [
        ({}, 28_158_070),
        ({"depths": [2, 2, 18, 2]}, 49_816_678),
        (BASE, 88_048_984),
        (BASE | {"embed_dim": 192, "num_attention_heads": [6, 12, 24, 48]}, pytest.approx(197e6, abs=0.5e6)),
        (BASE | {"window_size": [16, 7, 7], "num_labels": 174}, pytest.approx(89e6, abs=0.5e6)),
        ({"window_size": [1, 7, 7]}, 27_831_562),
        ({"attention_type": "split"}, 42_007_306),
        ({"attention_type": "factorized"}, 36_484_234),
    ],
)
def test_parameter_counts(changes, count):
    with torch.device("meta"):
        assert VideoSwinForVideoClassification(VideoSwinConfig(**changes)).num_parameters() == count


@pytest.mark.parametrize("window", [[4, 3, 3], [8, 7, 7], [2, 4, 4]])
def test_equals_torchvision_on_random_shapes(window, monkeypatch):
    monkeypatch.setattr(swin_windows, "CPU_CHUNK_ELEMENTS", 20_000)
    theirs = SwinTransformer3d(
        [2, 4, 4], 8, [2, 2, 2], [1, 2, 4], window, stochastic_depth_prob=0, num_classes=5
    ).eval()
    for parameter in theirs.parameters():
        parameter.data.add_(0.2 * torch.randn_like(parameter))
    torch.save(theirs.state_dict(), "theirs.pth")
    ours = AutoModelForVideoClassification.from_pretrained(
        convert_checkpoint("theirs.pth", "ours", drop_path_rate=0.0, classifier_dropout=0.0)
    )
    assert ours.config.window_size == window
    for _ in range(6):
        clips = torch.randn(
            2, int(torch.randint(1, 22, ())), 3, *torch.randint(3, 75, (2,)).tolist(), requires_grad=True
        )
        expected = theirs(clips.transpose(1, 2))
        with torch.no_grad():
            torch.testing.assert_close(ours.eval()(clips).logits, expected, atol=1e-4, rtol=0)
        gradients = [
            torch.autograd.grad(logits.square().sum(), clips) for logits in (ours.train()(clips).logits, expected)
        ]
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@given(st.tuples(*[st.integers(1, 12)] * 3), st.tuples(*[st.integers(1, 6)] * 3), st.tuples(*[st.booleans()] * 3))
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
def test_split_and_merge_are_inverses(shape, window, shifted):
    grid = torch.randn(2, *shape, 3)
    for merges_padding in (False, True):
        layout = window_layout(shape, window, shifted, False, merges_padding, torch.device("cpu"))
        assert torch.equal(merge_windows(split_windows(grid.flatten(1, 3), layout), layout), grid)
    assert len(layout.sources) <= math.prod(shape) + sum(len(kind.places) for kind in layout.kinds)


def test_one_slot_stands_for_a_regions_padding():
    """With attention maps, each padding token has its own slot."""
    model, clips = tiny_model("video_swin"), torch.randn(2, 10, 3, 36, 44)
    merged, apart = (model(clips, output_attentions=flag).logits for flag in (False, True))
    torch.testing.assert_close(merged, apart)
    tables = [weight for name, weight in model.named_parameters() if "position_bias" in name]
    torch.testing.assert_close(*(torch.autograd.grad(logits.square().sum(), tables) for logits in (merged, apart)))


def dense(attention, tokens, bias):
    query, key, value = attention.qkv(tokens).chunk(3, -1)
    return attention.projection((query @ key.T / 8**0.5 + bias).softmax(-1) @ value)


@pytest.mark.parametrize("design", ["joint", "split", "factorized"])
@pytest.mark.parametrize(("mode", "shifts"), [("space_time", (1, 2, 2)), ("space", (0, 2, 2)), ("none", (0, 0, 0))])
@pytest.mark.parametrize("shape", [(6, 8, 8), (3, 3, 8)])
@torch.no_grad()
def test_a_layer_equals_dense_attention_under_a_mask(design, mode, shifts, shape):
    model = tiny_model(
        "video_swin", attention_type=design, shift_mode=mode, window_size=[3, 4, 4], scramble_shrunk_bias=False
    )
    layer, grid = model.base_model.stages[0].layers[1], torch.randn(*shape, 8)
    places, window = torch.cartesian_prod(*map(torch.arange, shape)), torch.tensor(model.config.attention_window)
    cells = (places - torch.tensor(shifts) * (torch.tensor(shape) > window) * (window > 1)) // window
    offsets = (places[:, None] - places + window - 1).clamp(0 * window, 2 * window - 2)
    bias = layer.position_bias.weight.view(*2 * window - 1)[offsets.unbind(-1)].masked_fill(
        (cells[:, None] != cells).any(-1), -torch.inf
    )
    tokens = grid.flatten(0, 2)
    tokens = tokens + dense(layer.attention, layer.attention_norm(tokens), bias)
    if design == "factorized":
        step, code = layer.temporal_step, modeling_video_swin.time_code(torch.empty(shape[0], 8))
        same_place = (places[:, None, 1:] == places[:, 1:]).all(-1)
        tokens = tokens + dense(step.attention, step.norm(tokens) + code[places[:, 0]], same_place.float().log())
    expected = tokens + layer.mlp(layer.mlp_norm(tokens))
    torch.testing.assert_close(layer(grid[None], recorder=Recorder(model.config, None, None)).flatten(0, 3), expected)


def test_the_backbone_keeps_time(tiny):
    clips = torch.randn(2, 6, 3, 32, 48)
    backbone, report = VideoSwinBackbone.from_pretrained(
        tiny("video_swin"), out_features=["stage1", "stage2"], output_loading_info=True
    )
    maps = backbone(clips).feature_maps
    assert not any(report.values())
    assert ([one.shape for one in maps], backbone.channels) == ([(2, 3, 8, 8, 12), (2, 3, 16, 4, 6)], [8, 16])
    torch.testing.assert_close(maps[-1].mean((1, 3, 4)), tiny_model("video_swin").base_model(clips).pooler_output)
    backbone.save_pretrained("backbone")
    assert VideoSwinBackbone.from_pretrained("backbone").out_indices == [1, 2]
    assert type(AutoBackbone.from_config(tiny_config("video_swin"))) is VideoSwinBackbone


def test_a_longer_window_keeps_the_known_offsets(tiny):
    longer, clips = (
        AutoModelForVideoClassification.from_pretrained(tiny("video_swin"), window_size=[6, 4, 4]),
        torch.randn(1, 4, 3, 32, 32),
    )
    assert len(longer.base_model.stages[0].layers[0].position_bias.weight) == 11 * 49
    torch.testing.assert_close(longer(clips).logits, tiny_model("video_swin")(clips).logits)
