"""Detectors with default settings, on little data."""

import json
from pathlib import Path

import numpy as np
import pytest

from hf_video_models import TemporalDetectionMAP, load_model
from hf_video_models.metrics.detection_scores import best_threshold
from hf_video_models.recipes import detector_sizing
from hf_video_models.training import trainer
from tests.support.commands import hf_video
from tests.support.videos import numbered_frames, write_encoded, write_untrimmed

STEP = 0.25


def recording(seed, seconds=15, signal=2.0):
    """Features, and actions of 2 to 4 seconds that each raise their label's channel."""
    random, actions, start = np.random.default_rng(seed), [], 1.0
    features = random.normal(size=(round(seconds / STEP), 8)).astype(np.float32)
    while (end := start + random.uniform(2, 4)) < seconds - 0.5:
        label = int(random.integers(2))
        features[round(start / STEP) : round(end / STEP), label::2] += signal
        actions.append((start, end, "ab"[label]))
        start = end + random.uniform(1.5, 4)
    return features, actions


def write_data(folder, recordings):
    Path(folder).mkdir()
    rows = ["video,start,end,label"]
    for number, (features, actions) in enumerate(recordings):
        np.save(f"{folder}/{number}.npy", features)
        rows += [f"{number}.npy,{start},{end},{label}" for start, end, label in actions]
    Path(folder, "actions.csv").write_text("\n".join(rows))
    hf_video("init", "self_detr", f"{folder}-start", feature_size=8, hidden_size=32, dense_members=1, step_seconds=STEP)
    return f"{folder}-start", f"{folder}/actions.csv"


def test_one_recording_is_enough(capsys):
    trained = hf_video("train", *write_data("train", [recording(0, 180)]), "model", "--json").json()
    scores = hf_video("evaluate", "model", write_data("test", [recording(1, 180)])[1], "--json").json()
    assert min(scores["average_map"], scores["f1"]) > 0.85
    assert scores["threshold"] == trained["threshold"] == load_model("model")[1].threshold
    nothing = hf_video("detect", "test/0.npy", "--model", "model", "--threshold", "1", "--json")
    assert nothing.json() == [{"video": "test/0.npy", "detections": [], "duration": 180}]
    assert "The best score is 0." in nothing.err


def test_short_videos_teach_it_long_ones():
    hf_video("train", *write_data("train", map(recording, range(16))), "model", threshold=0.31)
    parts = [recording(seed) for seed in range(100, 120)]
    actions = [
        (start + 15 * at, end + 15 * at, label) for at, part in enumerate(parts) for start, end, label in part[1]
    ]
    joined = np.concatenate([features for features, _ in parts]), actions
    apart, whole = (
        hf_video("evaluate", "model", write_data(name, data)[1], "--json").json()
        for name, data in (("apart", parts), ("joined", [joined]))
    )
    assert min(apart["f1"], whole["f1"]) > 0.9
    assert (whole["f1"], whole["threshold"]) == (pytest.approx(apart["f1"], abs=0.04), 0.31)


def test_a_run_that_learned_nothing_fails():
    command = ("train", *write_data("data", [recording(0, 600, signal=0)]))
    assert "learned nothing" in hf_video(*command, "model", status=1).err
    assert not Path("model/config.json").exists()
    assert "learned nothing" in hf_video(*command, "trial", max_steps=1).err


def test_one_command_makes_a_detector_of_any_encoder(stock):
    data = write_untrimmed(Path("data"))
    result = hf_video(
        "train", stock("dinov2")[0], data, "model", "--task", "detection", "--json", hidden_size=32, dense_members=1
    ).json()
    model, processor = load_model("model")
    assert (model.config.dense_proposals, model.config.backbone_config.model_type) == (True, "hub_encoder")
    assert processor.step_seconds < 0.3
    assert result["recall"] == 1
    assert "cannot be made one" in hf_video("train", "model", data, "other", "--task", "tracking", status=1).err


def test_the_step_and_the_length_of_training_follow_the_data():
    assert [detector_sizing.suited_step(np.array([seconds] * 9)) for seconds in (0.6, 6, 600)] == [0.1, 1, 5]
    assert [detector_sizing.steps_per_epoch(count) for count in (27, 27_000)] == [60, 600]


@pytest.mark.parametrize(("width", "epochs"), [(0.02, 5), (0.5, 10)])
def test_training_stops_when_a_large_validation_does(width, epochs, monkeypatch):
    scores, evaluate = iter([0.6, 0.7, *[0.69] * 20]), trainer.evaluate_model

    def scripted(*arguments, **options):
        found, score = evaluate(*arguments, **options), next(scores)
        found.update(average_map=score, average_map_interval=[score - width / 2, score + width / 2])
        return found

    monkeypatch.setattr(trainer, "evaluate_model", scripted)
    err = hf_video("train", *write_data("data", [recording(0, 120)]), "model", steps_per_epoch=2, must_learn=False).err
    assert err.count("Epoch ") == epochs


def test_the_threshold_parts_hits_from_false_alarms():
    def record(count, hit, false):
        truth = [(10 * number, 10 * number + 4, "a") for number in range(count)]
        said = [(start + shift, score) for start, *_ in truth for shift, score in ((0, hit), (5, false))]
        detections = [{"start": start, "end": start + 4, "label": "a", "score": score} for start, score in said]
        return {"truth": truth, "detections": detections}

    assert 0.7 < best_threshold([record(50, 0.9, 0.7)]) <= 0.9
    assert 0.1 < best_threshold([record(50, 0.2, 0.1)]) <= 0.2
    assert best_threshold([record(3, 0.9, 0.1)]) == 0.35


def test_features_of_a_fixed_length_take_their_own_videos_times():
    Path("data").mkdir()
    database = {}
    for number, duration in enumerate((10, 20, 40)):
        np.save(f"data/{number}.npy", recording(number)[0])
        database[str(number)] = {"duration": duration, "annotations": [{"segment": [1, 3], "label": "a"}]}
    Path("data/actions.json").write_text(json.dumps({"database": database}))
    hf_video("init", "self_detr", "start", feature_size=8, hidden_size=8)
    hf_video("train", "start", "data/actions.json", "model", max_steps=1)
    command = ("detect", "data/2.npy", "--model", "model", "--json")
    assert "Put its video beside it" in hf_video(*command, status=1).err
    assert hf_video(*command, duration_seconds=40).json()[0]["duration"] == 40
    write_encoded("data/2.mp4", numbered_frames(50))
    assert hf_video(*command).json()[0]["duration"] == pytest.approx(2)


def test_ambiguous_spans_are_ignored_in_the_score():
    def segment(start, label="a", **more):
        return {"start": start, "end": start + 2, "label": label, **more}

    found = [[segment(10, score=0.9), segment(0, score=0.5)]]
    for references, expected in (([segment(0)], 0.5), ([segment(0), segment(11.5, "ambiguous")], 1)):
        scores = TemporalDetectionMAP().compute(predictions=found, references=[references])
        assert (scores["average_map"], list(scores["ap_per_class"])) == (expected, ["a"])

    features, actions = recording(1, 120)
    hf_video("train", *write_data("train", [recording(0, 120)]), "model")
    unsure = [(start, end, "Ambiguous") for start, end, _ in actions[:8]] + actions[8:]
    scores = hf_video("evaluate", "model", write_data("test", [(features, unsure)])[1], "--json").json()
    assert (scores["actions"], scores["precision"] > 0.8) == (len(actions) - 8, True)
