"""CSWinTT's network and loop against the authors'."""

import pytest
import torch
from transformers import pipeline

from hf_video_models import convert_checkpoint
from hf_video_models.models.auto import AutoModelForObjectTracking
from tests.support.parity import assert_near, case_inputs, load_case, write_case
from tests.support.shared import SHARED, needs_shared


def masks(case, inputs):
    found = {}
    for role, rectangles in (case["settings"]["image_rectangles"] or {}).items():
        found[f"{role}_mask"] = mask = torch.zeros_like(inputs[role][:, 0])
        for sample, (left, top, right, bottom) in enumerate(rectangles):
            mask[sample, top:bottom, left:right] = 1
    return found


@pytest.mark.parametrize("name", ["cswintt_base", "cswintt_base_padded", "cswintt_shallow"])
def test_network_equals_the_authors(name, tmp_path):
    case = load_case(name)
    folder = convert_checkpoint(write_case(case, tmp_path / "file"), tmp_path / "model")
    inputs, expected = case_inputs(case), case["outputs"]
    with torch.no_grad():
        output = AutoModelForObjectTracking.from_pretrained(folder)(**inputs, **masks(case, inputs))
    assert_near(output.pred_boxes, expected["box"], 2e-5)
    assert_near(output.confidence_logits, expected["confidence_logit"], 2e-5)
    assert_near(output.corner_logits[:, 0], expected["top_left_logits"], 1e-3)
    assert_near(output.corner_logits[:, 1], expected["bottom_right_logits"], 1e-3)


@needs_shared
def test_the_pipelines_loop_equals_the_authors(tmp_path):
    case = load_case("cswintt_track")
    weights = write_case(load_case("cswintt_shallow"), tmp_path / "file")
    folder = convert_checkpoint(weights, tmp_path / "model", update_interval=case["settings"]["update_interval"])
    first, *results = pipeline("object-tracking", model=str(folder))(SHARED / case["video"], box=case["initial_box"])
    assert list(first["box"]) == case["initial_box"]
    for result, expected in zip(results, case["frames"], strict=True):
        assert result["frame"] == expected["frame"]
        assert list(result["box"]) == pytest.approx(expected["box"], abs=case["tolerance"]["exact_resize_pixels"])
        assert result["score"] == pytest.approx(
            expected["confidence"], abs=case["tolerance"]["exact_resize_confidence"]
        )
