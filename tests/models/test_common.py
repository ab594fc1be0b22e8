"""The linear layer, the losses, the merging of views, and the fast modes."""

import copy

import pytest
import torch
from torch.nn import functional
from transformers.activations import ACT2FN

from hf_video_models import use_fast_mode
from hf_video_models.models.base import precision
from hf_video_models.models.layers.int8_linear import Int8Linear
from hf_video_models.models.layers.layers import Mlp, drop_path
from hf_video_models.models.layers.linear import Linear, linear
from hf_video_models.models.layers.token_merging import merge_tokens
from tests.support.tiny import tiny_inputs, tiny_labels, tiny_model


@pytest.mark.parametrize("activation", [None, "gelu", "gelu_pytorch_tanh", "relu", "silu"])
@pytest.mark.parametrize("widths", [(96, 200), (200, 96)])
def test_linear_equals_pytorchs(activation, widths):
    inputs = torch.randn(widths[0], 300, 2).permute(2, 1, 0).requires_grad_()
    layer = Linear(*widths)
    expected = ACT2FN[activation or "linear"](functional.linear(inputs, layer.weight, layer.bias))
    with torch.no_grad():
        torch.testing.assert_close(linear(inputs, layer.weight, layer.bias, activation), expected)
    outputs = linear(inputs, layer.weight, layer.bias, activation), expected
    torch.testing.assert_close(
        *(torch.autograd.grad(one.square().mean(), [inputs, *layer.parameters()]) for one in outputs)
    )


@pytest.mark.parametrize("is_frozen", [False, True])
def test_the_mlp_equals_pytorchs(is_frozen):
    mlp, inputs = Mlp(96, 200, "gelu").requires_grad_(not is_frozen), torch.randn(2, 300, 96, requires_grad=True)
    inner = functional.gelu(functional.linear(inputs, mlp.up.weight, mlp.up.bias))
    outputs = mlp(inputs), functional.linear(inner, mlp.down.weight, mlp.down.bias)
    torch.testing.assert_close(*outputs)
    weights = [inputs, *([] if is_frozen else mlp.parameters())]
    torch.testing.assert_close(
        *(torch.autograd.grad(one.square().sum(), weights) for one in outputs), atol=1e-3, rtol=1e-4
    )


@pytest.mark.parametrize("model_type", ["video_swin", "cswintt"])
def test_fused_attention_has_the_plain_gradients(model_type):
    inputs, gradients = tiny_inputs(model_type) | {"labels": tiny_labels(model_type)}, []
    for implementation in ("sdpa", "eager"):
        model = tiny_model(model_type, attn_implementation=implementation)
        model(**inputs).loss.backward()
        gradients.append([parameter.grad for parameter in model.parameters()])
    torch.testing.assert_close(*gradients)


@torch.no_grad()
def test_hooks_are_not_bypassed():
    mlp = Mlp(4, 4, "relu")
    mlp.up.register_forward_hook(lambda module, inputs, output: output * 0 - 1)
    assert torch.equal(mlp(torch.randn(4)), mlp.down.bias)


def test_drop_path_drops_whole_rows():
    assert {tuple(row.unique().tolist()) for row in drop_path(torch.ones(99, 3, 4), 0.5, True)} == {(0,), (2,)}


def test_losses():
    model, clips = tiny_model("video_swin", num_labels=3), torch.randn(2, 4, 3, 32, 32)
    logits, soft, flags = (
        model(clips).logits,
        torch.tensor([[0.7, 0.3, 0], [0, 1, 0]]),
        torch.tensor([[1, 1, 0], [0, 0, 0]]),
    )
    torch.testing.assert_close(
        model(clips, torch.tensor([2, 0])).loss, functional.cross_entropy(logits, torch.tensor([2, 0]))
    )
    torch.testing.assert_close(model(clips, soft).loss, functional.cross_entropy(logits, soft))
    assert model.config.problem_type is None
    torch.testing.assert_close(
        model(clips, flags).loss, functional.binary_cross_entropy_with_logits(logits, flags.float())
    )
    assert model.config.problem_type == "multi_label_classification"
    with pytest.raises(ValueError, match="labels must be"):
        model(clips, torch.tensor([0.5, 1.0]))


@pytest.mark.parametrize(
    ("settings", "score"),
    [
        ({"view_merging": "logits"}, lambda logits: logits),
        ({}, lambda logits: logits.softmax(-1)),
        ({"problem_type": "multi_label_classification"}, torch.sigmoid),
    ],
)
def test_views_merge_by_the_configs_rule(settings, score):
    model, views = tiny_model("video_swin", **settings), torch.randn(2, 3, 4, 3, 32, 32)
    torch.testing.assert_close(
        score(model(views).logits), torch.stack([score(model(view).logits) for view in views.unbind(1)]).mean(0)
    )


@pytest.mark.parametrize(
    ("clips", "cause"),
    [
        (torch.zeros(1, 4, 32, 32, 3), r"\(batch, frames, 3, height, width\)"),
        (torch.zeros(1, 4, 3, 32, 32, dtype=torch.uint8), "normalised floats"),
        (torch.full((1, 4, 3, 32, 32), 200.0), "0 to 255"),
    ],
)
def test_mistaken_pixels(clips, cause):
    with pytest.raises(ValueError, match=cause):
        tiny_model("time_sformer")(clips)


@pytest.mark.skipif(not Int8Linear.is_supported(), reason="int8 needs an x86 processor")
def test_int8_is_close_and_is_never_saved():
    exact = tiny_model("time_sformer", hidden_size=192, intermediate_size=256)
    fast, clips = use_fast_mode(copy.deepcopy(exact), "int8"), torch.randn(2, 4, 3, 32, 32)
    features = [model.base_model(clips).pooler_output for model in (fast, exact)]
    assert 0 < (features[0] - features[1]).norm() / features[1].norm() < 0.15
    with pytest.raises(ValueError, match="cannot be saved"):
        fast.save_pretrained("model")


def test_a_slower_precision_says_so(monkeypatch):
    said = []
    monkeypatch.setattr(precision.logger, "warning", said.append)
    for ratio in (0.5, 9.0):
        monkeypatch.setattr(precision, "relative_time", lambda name, ratio=ratio: ratio)
        assert use_fast_mode(tiny_model("mtv"), "bfloat16").dtype == torch.bfloat16
    assert said == ["bfloat16 is slower than float32 on this processor: a matrix product takes 9.0 times as long."]


def test_merging_keeps_the_weighted_sum():
    tokens = torch.randn(2, 3, 21, 5)
    merged, sizes = merge_tokens(*merge_tokens(tokens, None, 0.3), 0.5)
    assert (merged.shape, sizes.sum(1).tolist()) == ((2, 3, 8, 5), [21, 21])
    torch.testing.assert_close((merged * sizes[:, None, :, None]).sum(2), tokens.sum(2))


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [("time_sformer", {"attention_type": name}) for name in ("divided_space_time", "joint_space_time", "space_only")]
    + [
        ("mtv", {"fusion": name, "fusion_layers": [0, 1] if name == "bottleneck" else [0]})
        for name in ("cross_view_attention", "bottleneck")
    ],
)
def test_merging_equal_tokens_changes_nothing(model_type, settings):
    model = tiny_model(model_type, **settings)
    for name, parameter in model.named_parameters():
        parameter.data.mul_("positions" not in name)
    flat, varied = torch.randn(2, 4, 3, 1, 1).expand(-1, -1, -1, 32, 32), torch.randn(2, 4, 3, 32, 32)
    expected = [model(clips).logits for clips in (flat, varied)]
    use_fast_mode(model, token_merging=0.4)
    torch.testing.assert_close(model(flat).logits, expected[0])
    assert not torch.allclose(model(varied).logits, expected[1])


@torch.no_grad()
def test_a_fused_product_in_bfloat16_is_as_exact_as_a_plain_one():
    inputs, weight, bias = (torch.randn(shape).bfloat16() for shape in ((256, 128), (256, 128), 256))
    expected = torch.nn.functional.gelu(inputs.float() @ weight.float().T + bias)
    torch.testing.assert_close(linear(inputs, weight, bias, "gelu"), expected.bfloat16(), atol=0.02, rtol=0.02)
