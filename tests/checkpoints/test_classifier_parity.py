"""The authors' outputs on synthetic weights, through conversion and the Auto class."""

import shutil

import pytest
import torch
from transformers import AutoModelForVideoClassification, AutoVideoProcessor

from hf_video_models import convert_checkpoint
from tests.support.parity import assert_near, case_inputs, case_names, load_case, write_case

POOLINGS = {"gap": "mean", "gmp": "max", "gsp": "sum", "0": "first"}


def untold_settings(name, settings):
    """What the tensors of a tiny case cannot tell."""
    if name.startswith("timesformer") and "tiny" in name:
        return {"num_attention_heads": settings["num_heads"]}
    if not name.startswith("mtv_tiny"):
        return {}
    untold = {}
    if settings["classifier"] != "token":
        untold["pooling"] = POOLINGS[str(settings["classifier"])]
        untold["keep_spatiotemporal_features"] = settings["keep_spatiotemporal_features"]
    if len(set(settings["image_size"])) > 1:
        untold["image_size"] = settings["image_size"]
    if "class_splits" in settings:
        untold |= {"head_sizes": settings["class_splits"], "label_smoothing": settings["label_smoothing"]}
    return untold


@pytest.mark.parametrize("name", case_names("timesformer_*") + case_names("video_swin_*") + case_names("mtv_*"))
def test_logits_equal_the_authors(name, tmp_path):
    case = load_case(name)
    settings = case["settings"]
    folder = convert_checkpoint(
        write_case(case, tmp_path / "file"), tmp_path / "model", **untold_settings(name, settings)
    )
    model = AutoModelForVideoClassification.from_pretrained(folder)
    labels = torch.tensor(settings["labels"]) if "labels" in settings else None
    with torch.no_grad():
        output = model(**case_inputs(case), labels=labels)

    tolerance = 1e-5 if name.startswith("mtv_tiny") else 1e-4
    assert_near(output.get("head_logits", output.logits), case["outputs"]["logits"], tolerance)
    if labels is not None:
        assert_near(output.loss, case["outputs"]["loss"], tolerance)
    processor = AutoVideoProcessor.from_pretrained(folder)
    assert processor.num_frames == model.config.num_frames
    assert (processor.convention == "mmaction2") == ("mmaction2" in name)
    shutil.rmtree(tmp_path)
