import pytest
import torch
from transformers import AutoModelForVideoClassification, TimesformerConfig, TimesformerForVideoClassification

from hf_video_models import TimeSformerConfig, TimeSformerForVideoClassification, convert_checkpoint
from hf_video_models.models.base.encoder_output import Recorder
from hf_video_models.models.timesformer.configuration_timesformer import ATTENTION_SCHEMES
from tests.support.tiny import tiny_model


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        ({}, 121_566_352),
        ({"attention_type": "joint_space_time"}, 86_112_400),
        ({"attention_type": "space_only"}, 86_106_256),
        ({"attention_type": "space_only", "num_labels": 174}, 85_932_462),
        ({"attention_type": "joint_space_time", "num_labels": 174}, 85_938_606),
        ({"num_labels": 174}, 121_392_558),
        ({"attention_type": "sparse_local_global", "num_labels": 174}, 121_392_558),
        ({"attention_type": "axial", "num_labels": 174}, 156_846_510),
        ({"num_frames": 16, "image_size": 448}, 121_566_352 + (8 + 784 - 196) * 768),
        ({"num_frames": 96}, 121_566_352 + 88 * 768),
        ({"position_embeddings": "none"}, 121_566_352 - (8 + 197) * 768),
    ],
)
def test_parameter_counts(settings, count):
    with torch.device("meta"):
        assert TimeSformerForVideoClassification(TimeSformerConfig(**settings)).num_parameters() == count


def group_numbers(pattern, shape):
    t, y, x = torch.meshgrid(*map(torch.arange, shape), indexing="ij")
    upper, left = y < (shape[1] + 1) // 2, x < (shape[2] + 1) // 2
    keys = {
        "clip": [0 * t],
        "space": [t],
        "time": [y, x],
        "row": [t, y],
        "column": [t, x],
        "quadrant": [upper, left],
        "parity": [t % 2, y % 2, x % 2],
    }
    return sum(key.long() * 100**place for place, key in enumerate(keys[pattern])).flatten()


def dense(attention, tokens, allowed):
    query, key, value = (part.unflatten(-1, (2, -1)).transpose(0, 1) for part in attention.qkv(tokens).chunk(3, -1))
    scores = (query @ key.mT / query.shape[-1] ** 0.5).masked_fill(~allowed, -torch.inf)
    return attention.projection((scores.softmax(-1) @ value).transpose(0, 1).flatten(1))


@pytest.mark.parametrize("scheme", sorted(ATTENTION_SCHEMES.keys() - {"space_only"}))
@pytest.mark.parametrize("order", ["time_first", "space_first", "parallel"])
@pytest.mark.parametrize("shape", [(4, 4, 6), (3, 5, 3), (1, 1, 2)])
@torch.no_grad()
def test_a_layer_equals_dense_attention_under_a_mask(scheme, order, shape):
    model = tiny_model("time_sformer", attention_type=scheme, attention_order=order)
    layer, class_token, grid = model.base_model.layers[0], torch.randn(1, 16), torch.randn(*shape, 16)

    def added(step, patches):
        groups = group_numbers(step.pattern, shape)
        return step.output(dense(step.attention, step.norm(patches), groups[:, None] == groups))

    def after_added(patches):
        for step in layer.added_steps:
            patches = patches + added(step, patches)
        return patches

    patches = after_added(grid.flatten(0, 2)) if order == "time_first" else grid.flatten(0, 2)
    groups = group_numbers(layer.pattern, shape)
    count, groups = len(groups.unique()), torch.cat([groups.unique(), groups])
    update = dense(
        layer.attention,
        layer.attention_norm(torch.cat([class_token.expand(count, -1), patches])),
        groups[:, None] == groups,
    )
    patches = patches + update[count:] + sum(added(step, patches) for step in layer.added_steps if order == "parallel")
    tokens = torch.cat(
        [class_token + update[:count].mean(0), after_added(patches) if order == "space_first" else patches]
    )
    expected = tokens + layer.mlp(layer.mlp_norm(tokens))

    found = layer(class_token[None], grid[None], recorder=Recorder(model.config, None, None))
    torch.testing.assert_close(torch.cat([found[0][0], found[1].flatten(0, 3)]), expected)


@pytest.mark.parametrize("scheme", ATTENTION_SCHEMES)
@pytest.mark.parametrize("order", ["time_first", "space_first", "parallel"])
def test_the_class_only_last_layer_is_exact(scheme, order):
    model, clips = (
        tiny_model("time_sformer", attention_type=scheme, attention_order=order),
        torch.randn(2, 3, 3, 40, 24),
    )
    torch.testing.assert_close(model(clips).logits, model(clips, output_hidden_states=True).logits)
    assert torch.allclose(model(clips).logits, model(clips.flip(1)).logits, atol=1e-5) == (scheme == "space_only")


@pytest.mark.parametrize("loader", [TimeSformerForVideoClassification, AutoModelForVideoClassification])
def test_loading_at_another_size_resizes_the_embeddings(loader, tiny):
    resized, report = loader.from_pretrained(
        tiny("time_sformer"), num_frames=16, image_size=[48, 64], output_loading_info=True
    )
    assert not any(report.values())
    assert resized.base_model.embeddings.times.weight.shape == (1, 16, 16)
    resized.save_pretrained("resized")
    clips = torch.randn(1, 16, 3, 48, 64)
    torch.testing.assert_close(
        loader.from_pretrained("resized")(clips).logits, tiny_model("time_sformer")(clips).logits
    )


@pytest.mark.parametrize("scheme", ["divided_space_time", "joint_space_time"])
def test_stock_checkpoints(scheme):
    shape = {
        "image_size": 32,
        "patch_size": 8,
        "num_frames": 4,
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    stock = TimesformerForVideoClassification(
        TimesformerConfig(**shape, intermediate_size=32, attention_type=scheme)
    ).eval()
    for parameter in stock.parameters():
        parameter.data.normal_(std=0.3)
    stock.save_pretrained("stock")
    clips = torch.randn(2, 4, 3, 32, 32)
    expected = stock(clips, output_hidden_states=True)
    direct = TimeSformerForVideoClassification.from_pretrained("stock")
    direct.save_pretrained("again")
    for model in (
        direct,
        *map(AutoModelForVideoClassification.from_pretrained, ("again", convert_checkpoint("stock", "converted"))),
    ):
        output = model(clips, output_hidden_states=True)
        assert type(model) is TimeSformerForVideoClassification
        torch.testing.assert_close(output.logits, expected.logits)
        torch.testing.assert_close(output.hidden_states, expected.hidden_states)
