import pytest
import torch
from torch.nn import functional
from transformers import AutoModelForVideoClassification

from hf_video_models import MTVConfig, MTVForVideoClassification
from hf_video_models.checkpoints.catalogue import CATALOGUE
from tests.support.tiny import tiny_model


@pytest.mark.parametrize(("name", "count"), [("mtv-base-k400", 304_270_864), ("mtv-large-k600", 876_382_552)])
def test_parameter_counts(name, count):
    with torch.device("meta"):
        assert MTVForVideoClassification(MTVConfig(**CATALOGUE[name].config)).num_parameters() == count


@pytest.mark.parametrize("order", ["descending", "ascending"])
@torch.no_grad()
def test_mlp_fusion_equals_a_wider_mlp(order):
    model = tiny_model("mtv", fusion="mlp", fusion_order=order, num_frames=8).base_model
    views, (giver, taker) = [torch.randn(1, 2, 17, 8), torch.randn(1, 2, 34, 16)], model.config.fusion_path
    fusion, mlp = model.fusions["0"], model.views[taker].layers[0].mlp
    other = fusion.norms[str(taker)](views[giver])
    other = other.unflatten(2, (2, 17)).mean(2) if order == "descending" else other.repeat(1, 1, 2, 1)
    wider = torch.cat([mlp.up.weight, fusion.columns[str(taker)].weight], dim=1)
    expected = mlp.down(
        functional.gelu(functional.linear(torch.cat([views[taker], other], -1), wider, mlp.up.bias), approximate="tanh")
    )
    torch.testing.assert_close(mlp(views[taker], fusion(views, model.config.grids)[taker]), expected)


@pytest.mark.parametrize("fusion", ["cross_view_attention", "bottleneck", "mlp", "none"])
def test_skipping_unread_tokens_is_exact_and_every_weight_learns(fusion):
    model, clips = tiny_model("mtv", fusion=fusion, depths=[2, 3]), torch.randn(2, 8, 3, 24, 40)
    output = model(clips, labels=torch.tensor([0, 1]))
    torch.testing.assert_close(output.logits, model(clips, output_attentions=True).logits)
    output.loss.backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_loading_at_another_size(tiny):
    resized, clips = (
        AutoModelForVideoClassification.from_pretrained(tiny("mtv"), num_frames=8, image_size=48),
        torch.randn(1, 8, 3, 48, 48),
    )
    resized.save_pretrained("resized")
    torch.testing.assert_close(
        AutoModelForVideoClassification.from_pretrained("resized")(clips).logits, tiny_model("mtv")(clips).logits
    )
    with pytest.raises(ValueError, match="multiple of 4 frames"):
        resized(clips[:, :3])


def test_two_heads_score_pairs():
    model, clips = tiny_model("mtv", head_sizes=[4, 3], label_smoothing=0.2), torch.randn(2, 3, 4, 3, 32, 32)
    output = model(clips, labels=torch.tensor([[2, 0], [1, 2]]))
    nouns, verbs = output.head_logits.split([4, 3], -1)
    torch.testing.assert_close(
        output.logits.softmax(-1).view(2, 4, 3), nouns.softmax(-1)[..., None] * verbs.softmax(-1)[:, None]
    )
    losses = [
        functional.cross_entropy(head, torch.tensor(truth), label_smoothing=0.2)
        for head, truth in ((nouns, [2, 1]), (verbs, [0, 2]))
    ]
    torch.testing.assert_close(output.loss, sum(losses) / 2)
    torch.testing.assert_close(model(clips, labels=torch.tensor([6, 5])).loss, output.loss)
