import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from transformers import pipeline

from hf_video_models import (
    SelfDetrConfig,
    SelfDetrForTemporalActionDetection,
    SelfDetrVideoProcessor,
    attention_diversity,
)
from hf_video_models.models.base.feature_files import Features
from hf_video_models.models.layers import overlap
from hf_video_models.models.self_detr.feature_windows import FeatureTrack
from hf_video_models.models.self_detr.modeling_self_detr import DetectorOutput
from hf_video_models.models.self_detr.self_feedback import feedback_losses
from hf_video_models.models.self_detr.window_merging import suppress
from tests.support.tiny import tiny_config, tiny_inputs, tiny_labels, tiny_model, tiny_processor


def test_parameter_count():
    with torch.device("meta"):
        assert SelfDetrForTemporalActionDetection(SelfDetrConfig()).num_parameters() == 8_100_973


@pytest.mark.parametrize(
    "changes",
    [
        {"encoder_feedback_weight": 0.0},
        {"decoder_feedback_weight": 1.0},
        {"encoder_aggregation": "average"},
        {"encoder_aggregation": "last"},
        {"guidance": "identity"},
        {"guidance": "diversity"},
        {"feedback_direction": "attention_first"},
        {"relative_attention": True},
        {"auxiliary_loss": False},
    ],
    ids=str,
)
def test_each_ablation_changes_the_loss_and_trains(changes):
    inputs, model = tiny_inputs("self_detr") | {"labels": tiny_labels("self_detr")}, tiny_model("self_detr", **changes)
    loss = model(**inputs).loss
    assert abs(loss - tiny_model("self_detr")(**inputs).loss) > 1e-4
    loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.requires_grad)


def test_feedback_options_by_hand():
    encoder, decoder, cross = (
        torch.rand(2, 1, 3, 3).softmax(-1),
        torch.rand(1, 1, 2, 2).softmax(-1),
        torch.rand(1, 1, 2, 3).softmax(-1),
    )
    guidance = torch.nn.functional.normalize((cross[0].mT @ cross[0]).sqrt(), p=1, dim=-1)

    def loss(**changes):
        return feedback_losses(encoder, decoder, cross, tiny_config("self_detr", **changes))["encoder_feedback"].item()

    def divergence(first, second):
        return pytest.approx((first * (first / second).log()).sum(-1).mean().item(), abs=1e-5)

    assert loss(encoder_aggregation="average") == divergence(guidance, encoder.mean(0))
    assert loss(encoder_aggregation="last", feedback_direction="attention_first") == divergence(encoder[-1], guidance)


def test_diversity():
    assert attention_diversity(torch.rand(5).expand(4, 5)) == pytest.approx(0, abs=1e-6)
    assert attention_diversity(torch.eye(4)) == pytest.approx((3 * 2) ** 0.5)


class Oracle:
    """Reports each run of ones in a window's first channel, as a perfect detector would."""

    config, device = tiny_config("self_detr"), "cpu"

    def __call__(self, windows, return_dict):
        logits, segments = torch.full((len(windows), 9, 2), -20.0), torch.full((len(windows), 9, 2), 0.5)
        for row, window in enumerate(windows):
            edges = np.flatnonzero(np.diff(window[:, 0], prepend=0, append=0)).reshape(-1, 2) / len(window)
            for query, (start, end) in enumerate(edges):
                logits[row, query, 1], segments[row, query] = 3, torch.tensor([(start + end) / 2, end - start])
        return DetectorOutput(logits=logits, pred_segments=segments)


@given(
    st.lists(st.tuples(st.integers(5, 50), st.integers(4, 150)), min_size=1, max_size=4),
    st.sampled_from([0.0, 0.25, 0.5, 0.75]),
)
@settings(max_examples=120, derandomize=True, deadline=None, database=None)
def test_actions_of_any_length_come_out_whole(gaps_and_lengths, overlap):
    flags = torch.cat(
        [torch.tensor([0.0] * gap + [1.0] * length) for gap, length in gaps_and_lengths] + [torch.zeros(3)]
    )
    features = Features(flags[:, None], (torch.arange(len(flags)) + 0.5) / 2, len(flags) / 2)
    processor = SelfDetrVideoProcessor(window_steps=32, window_overlap=overlap)
    found = processor.detect_in(Oracle(), features, processor.settings())
    np.testing.assert_allclose(
        [(one["start"], one["end"]) for one in found], np.cumsum(gaps_and_lengths).reshape(-1, 2) / 2, atol=1e-3
    )


@pytest.mark.parametrize("resize_steps", [None, 7])
def test_times_survive_the_round_trip(resize_steps):
    times = torch.tensor([0.2, 0.5, 1.5, 1.6, 3.0], dtype=torch.float64)
    track = FeatureTrack(
        Features(torch.randn(5, 2), times, 3.5), SelfDetrVideoProcessor(resize_steps=resize_steps).settings()
    )
    seconds = np.linspace(0.1, 3.5, 20)
    np.testing.assert_allclose(track.to_seconds(track.to_positions(seconds)), seconds)


@pytest.mark.parametrize("soft", [False, True])
def test_suppression_equals_the_plain_algorithm(soft):
    random = np.random.default_rng(0)
    starts = random.uniform(0, 50, 200)
    table = np.stack(
        [starts, starts + random.uniform(1, 15, 200), random.integers(2, size=200), random.random(200)], axis=1
    )
    rest, expected = table.copy(), []
    while len(rest):
        expected.append(rest[rest[:, 3].argmax()].copy())
        rest = np.delete(rest, rest[:, 3].argmax(), axis=0)
        iou = overlap.iou(rest[:, :2], expected[-1][:2]) * (rest[:, 2] == expected[-1][2])
        rest[:, 3] *= np.where(iou > 0.4, np.exp(-(iou**2) / 0.5), 1)
        rest = rest if soft else rest[iou <= 0.4]
    np.testing.assert_allclose(
        sorted(suppress(table, 0.4, sigma=0.5 if soft else None).tolist()), sorted(np.array(expected).tolist())
    )


def test_videos_features_and_pixels_agree(tiny, video, clips):
    detect = pipeline("temporal-action-detection", model=tiny("self_detr"))
    found, model, processor = detect(video), detect.model, detect.video_processor
    assert found
    assert all(0 <= one["start"] < one["end"] <= 2 for one in found)
    assert detect([next(clips.glob("*/*/*.mp4")), video])[1] == found
    assert all(0.5 <= one["start"] < one["end"] <= 1.5 for one in detect(video, start_seconds=0.5, end_seconds=1.5))
    features = processor.features(model, video)
    features.save("own.safetensors")
    assert detect("own.safetensors") == found
    torch.testing.assert_close(model(**processor(video)).logits, model(**processor(features.values)).logits)
    assert {one["label"] for one in detect(video, video_labels={"a": 0.9, "b": 0.5, "c": 0.1})} == {"a", "b"}


def test_feature_files():
    model, values = tiny_model("self_detr", backbone_config=None, feature_size=6), torch.randn(40, 6)
    processor = tiny_processor(model)
    np.save("a.npy", values.double())
    np.savez("a.npz", feats=values, other=[1])
    torch.save(values, "a.pt")
    torch.save(values, "bare")
    save_file({"x": values}, "a.safetensors")
    expected = processor.detect(model, values)
    assert max(one["end"] for one in expected) <= 40 * 0.16 + 1e-9
    for name in ("a.npy", "a.npz", "a.pt", "bare", "a.safetensors"):
        assert processor.detect(model, name) == expected
    np.save("objects.npy", np.array([[{}]]))
    for source, changes, cause in [
        (values.T, {}, r"takes \(time, 6\)"),
        (values, {"step_seconds": None}, "step_seconds"),
        ("objects.npy", {}, "objects.npy"),
        ("a.mp4", {}, "no backbone"),
    ]:
        with pytest.raises(ValueError, match=cause):
            processor.detect(model, source, **changes)


def test_features_of_another_extractor_are_refused():
    model = tiny_model("self_detr")
    with pytest.raises(ValueError, match="another extractor"):
        tiny_processor(model).detect(model, Features(torch.randn(9, 16), extractor="other"))
