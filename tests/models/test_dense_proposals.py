import numpy as np
import pytest
import torch

from hf_video_models import export_onnx, from_image_model, load_model
from hf_video_models.models.base.feature_files import Features
from hf_video_models.models.self_detr import candidates
from hf_video_models.models.self_detr.window_merging import suppress


@pytest.fixture
def dense():
    settings = {"feature_size": 6, "hidden_size": 16, "dense_levels": 3, "dense_stride": 2, "num_queries": 12}
    model, processor = from_image_model("self_detr", [], labels=["a", "b"], step_seconds=1.0, **settings)
    for parameter in model.parameters():
        parameter.data.add_(0.2 * torch.randn_like(parameter))
    return model, processor


def test_init_turns_them_on_and_the_paper_is_one_setting_away(dense):
    assert dense[0].config.dense_proposals
    paper, processor = from_image_model("self_detr", [], dense_proposals=False)
    assert paper.config.to_diff_dict() == type(paper.config)().to_diff_dict()
    assert vars(processor) == vars(type(processor)())
    assert not from_image_model("self_detr", [], decoder_layers=1)[0].config.dense_proposals
    with pytest.raises(ValueError, match="decoder_layers has no effect"):
        from_image_model("self_detr", [], decoder_layers=1, dense_proposals=True)


@pytest.mark.parametrize("length", [1, 5, 21, 32])
def test_padding_and_the_batch_change_nothing(length, dense):
    features, labels = torch.randn(2, 40, 6), torch.tensor([[[1, 0.5, 0.4]]])
    mask = torch.arange(40) < torch.tensor([[length], [40]])
    alone, padded = dense[0](features[:1, :length], labels=labels), dense[0](features, mask)
    for name in ("logits", "pred_segments"):
        torch.testing.assert_close(padded[name][:1, :12], alone[name][:, :12])
    torch.testing.assert_close(dense[0](features[:1], mask[:1], labels=labels).loss, alone.loss)


def test_a_long_video_gives_the_same_in_pieces(dense, monkeypatch):
    model, processor = dense
    features, model.config.num_queries = Features(torch.randn(1000, 6)), 1000  # untrained, every position scores
    whole = processor.detect(model, features, threshold=0.01)
    monkeypatch.setattr(candidates, "_PIECE_STRIDES", 20)
    in_pieces = processor.detect(model, features, threshold=0.01)
    assert len(whole) > 10
    assert in_pieces == [pytest.approx(one, abs=1e-3) for one in whole]


def test_an_ambiguous_span_is_not_taught_as_background(dense):
    features, losses = torch.randn(1, 40, 6), []
    for label in (-1, -100):
        losses.append(dense[0](features, labels=torch.tensor([[[label, 0.5, 1.2]]])).losses["class"])
    assert losses[0] == 0 < losses[1]


def test_it_saves_and_exports(dense):
    model, processor = dense
    model.base_model.dense.standardiser.mean.fill_(0.5)
    model.save_pretrained("model")
    processor.save_pretrained("model")
    features = torch.randn(1, 20, 6)
    torch.testing.assert_close(load_model("model", device="cpu")[0](features).logits, model(features).logits)
    assert export_onnx(model, processor, "model.onnx") < 1e-4


def test_near_duplicates_vote_on_the_bounds():
    table = np.array([[0, 10, 0, 0.8], [2, 12, 0, 0.8], [9, 30, 0, 0.1]])
    np.testing.assert_allclose(suppress(table, 0.4, sigma=None, voting=True), [[1, 11, 0, 0.8], [9, 30, 0, 0.1]])


@pytest.mark.parametrize("levels", [1, 3])
def test_the_loss_is_a_mean_over_the_members(levels):
    settings = {"feature_size": 6, "dense_levels": levels, "channel_dropout": 0.0, "feature_noise": 0.0, "dropout": 0.0}
    model, _ = from_image_model("self_detr", [], labels=["a", "b"], **settings)
    first, *others = model.base_model.dense.pyramids
    for pyramid in others:
        pyramid.load_state_dict(first.state_dict())
    inputs = {"features": torch.randn(1, 20, 6), "labels": torch.tensor([[[1, 0.5, 0.2]]])}
    torch.testing.assert_close(model.train()(**inputs).loss, model.eval()(**inputs).loss)
