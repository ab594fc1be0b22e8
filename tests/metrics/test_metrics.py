import evaluate
import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from hf_video_models import ClassificationAccuracy, TemporalDetectionMAP, TrackingSuccess, load_video_dataset
from tests.support.parity import load_case
from tests.support.shared import SHARED, needs_shared


def test_classification():
    scores = np.eye(7)[[0, 1, 1, 6, 2]] + np.linspace(0.1, 0, 7)
    scores[4] = np.nan
    result = ClassificationAccuracy().compute(predictions=scores, references=[0, 1, 0, 5, 0])
    assert (result["accuracy"], result["top5_accuracy"]) == (0.4, 0.6)
    assert result["per_class"][1] == {"recall": 1, "precision": 0.5, "videos": 1}
    assert result["mean_class_accuracy"] == pytest.approx((1 / 3 + 1) / 3)


def test_multi_label_map_equals_scikit_learn():
    random = np.random.default_rng(0)
    scores, flags = random.random((50, 4)).round(1), random.random((50, 4)) < 0.3
    assert ClassificationAccuracy().compute(predictions=scores, references=flags)["map"] == pytest.approx(
        average_precision_score(flags, scores)
    )


def test_the_evaluate_interface():
    metric = ClassificationAccuracy()
    metric.add_batch(predictions=[[0.9, 0.1], [0.8, 0.2]], references=[0, 1])
    metric.add(prediction=[0.1, 0.9], reference=1)
    assert metric.compute()["accuracy"] == pytest.approx(2 / 3)
    assert (
        evaluate.combine([ClassificationAccuracy()]).compute(predictions=[0, 1], references=[0, 0])["accuracy"] == 0.5
    )
    detection, segment = TemporalDetectionMAP(), {"start": 0.0, "end": 1.0, "label": "a"}
    detection.add_batch(predictions=[[segment | {"score": 1.0}], []], references=[[segment], [segment]])
    assert detection.compute()["average_map"] == 0.5


def test_tracking_by_hand():
    truth = [[0, 0, 100, 100]] * 3 + [[0, 0, 0, 0]]
    found = [[9, 9, 9, 9], [0, 0, 100, 62], [30, 0, 100, 100], [0, 0, 5, 5]]
    result = TrackingSuccess().compute(predictions=[found], references=[truth], image_sizes=[(100, 100)])
    assert result["success_auc"] == pytest.approx((20 + 13 + 11) / 21 / 4)
    assert (result["precision"], result["normalized_precision"]) == (0.5, 0.5)
    assert (result["average_overlap"], result["success_rate_50"], result["success_rate_75"]) == (
        pytest.approx(0.66),
        1,
        0,
    )


@needs_shared
def test_the_static_box_column():
    sequences = load_video_dataset(SHARED / "data" / "tracking", validation_fraction=0)["train"]["boxes"]
    result = TrackingSuccess().compute(
        predictions=[[boxes[0]] * len(boxes) for boxes in sequences], references=list(sequences)
    )
    assert result["per_sequence"] == pytest.approx([0.153, 0.040, 0.290, 0.263, 0.222, 0.166, 0.023], abs=5e-4)
    assert result["success_auc"] == pytest.approx(0.165, abs=5e-4)


def segments(items):
    return [{"start": item["segment"][0], "end": item["segment"][1], **item} for item in items]


@pytest.mark.parametrize("benchmark", ["thumos14", "activitynet"])
def test_detection_equals_the_reference(benchmark):
    case = load_case("detection_map")
    truth, found = case["ground_truth"]["database"], case["predictions"]["results"]
    videos = sorted(truth.keys() | found.keys())
    result = TemporalDetectionMAP().compute(
        predictions=[segments(found.get(video, [])) for video in videos],
        references=[segments(truth.get(video, {}).get("annotations", [])) for video in videos],
        thresholds=benchmark,
    )
    assert result["average_map"] == pytest.approx(case["average_map"][benchmark], abs=1e-9)
    for label, values in result["ap_per_class"].items():
        assert values == pytest.approx({level: case["ap_per_class"][label][level] for level in values}, abs=1e-9)


@needs_shared
@pytest.mark.parametrize(
    ("name", "sizes"), [("thumos14_annotations", (200, 211, 20)), ("activitynet13_sample", (442, 428, 200))]
)
def test_real_annotations_load_and_score_themselves(name, sizes):
    data = load_video_dataset(SHARED / "data" / "detection" / f"{name}.json")
    assert (len(data["train"]), len(data["validation"]), data["train"].features["labels"].feature.num_classes) == sizes
    truth = [
        segments(
            {"segment": one, "label": label, "score": 1}
            for one, label in zip(row["segments"], row["labels"], strict=True)
        )
        for row in data["validation"]
    ]
    assert TemporalDetectionMAP().compute(predictions=truth, references=truth)["average_map"] == 1
