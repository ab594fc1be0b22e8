"""Self-DETR against the author's outputs, maps, matches, losses and gradients."""

import pytest
import torch

from hf_video_models import convert_checkpoint
from hf_video_models.models.auto import AutoModelForTemporalActionDetection
from hf_video_models.models.self_detr.candidates import best_pairs
from hf_video_models.models.self_detr.segment_matching import match_segments
from tests.support.parity import assert_near, case_inputs, case_names, load_case, write_case

TERMS = {"ce": "class", "segments": "l1", "iou": "iou", "KK": "encoder_feedback", "QQ": "decoder_feedback"}
PARAMETERS = {"input_proj.0.0.weight": "projection.weight", "refpoint_embed.weight": "anchor_logits.weight"}


def term_name(theirs):
    _, term, *layer = theirs.split("_")
    return ".".join([TERMS[term], *layer])


@pytest.mark.parametrize("name", case_names("self_detr_*"))
def test_outputs_equal_the_authors(name, tmp_path):
    case = load_case(name)
    settings, expected = case["settings"], case["outputs"]
    checkpoint = torch.load(write_case(case, tmp_path / "file"))
    for copy, original in case["checkpoint"]["tied"].items():
        checkpoint["model"][copy] = checkpoint["model"][original]
    torch.save(checkpoint, tmp_path / "file")
    heads = {} if settings["nheads"] == 8 else {"num_attention_heads": settings["nheads"]}
    model = AutoModelForTemporalActionDetection.from_pretrained(
        convert_checkpoint(tmp_path / "file", tmp_path / "model", **heads)
    )

    features = case_inputs(case)["features"].mT
    mask = torch.arange(features.shape[1]) < torch.tensor(settings["lengths"])[:, None]
    inputs = {"features": features * mask[..., None], "attention_mask": mask}
    labels = [
        {
            "class_labels": torch.tensor(target["labels"]).long(),
            "segments": torch.tensor(target["segments"]).view(-1, 2),
        }
        for target in settings["targets"]
    ]
    output = model(**inputs, labels=labels, output_attentions=True)
    assert_near(output.logits, expected["logits"], 1e-4)
    assert_near(output.pred_segments, expected["segments"], 1e-5)
    assert_near(model(**inputs).logits, expected["logits"], 1e-4)
    for ours, theirs in (("attentions", "encoder_attentions"), ("decoder_attentions",) * 2, ("cross_attentions",) * 2):
        maps = torch.stack(output[ours]).mean(2)
        if theirs in expected:
            assert_near(maps, expected[theirs], 1e-5)
        else:
            first_rows = torch.tensor(expected[f"{theirs}_first_row"])
            assert_near(maps[:, :, 0] if first_rows.ndim == 3 else maps[:, 0, 0], first_rows, 1e-5)

    decoded = model.base_model(**inputs)
    assert_near(decoded.layer_segments[:-1], expected["auxiliary_segments"], 1e-5)
    for states, segments, matches in zip(
        decoded.layer_states, decoded.layer_segments, expected["matches"], strict=True
    ):
        found = match_segments(model.classifier(states), segments, labels, model.config)
        assert [[queries.tolist(), targets.tolist()] for queries, targets in found] == matches
    assert output.losses.keys() == set(map(term_name, expected["losses"]))
    for term, value in expected["losses"].items():
        assert_near(output.losses[term_name(term)], value, 1e-5)
    assert_near(output.loss, expected["total_loss"], 1e-4)

    for term, norms in expected["gradient_norms"].items():
        loss = output.loss if term.startswith("total") else output.losses[term_name(term)]
        for theirs, ours in PARAMETERS.items():
            (gradient,) = torch.autograd.grad(
                loss, model.base_model.get_parameter(ours), retain_graph=True, materialize_grads=True
            )
            assert gradient.norm().item() == pytest.approx(norms[theirs], rel=1e-3, abs=1e-7)

    for sample, detections in enumerate(expected["detections"]):
        table = best_pairs(
            output.logits[sample].detach().sigmoid(), output.pred_segments[sample].detach(), settings["top_k"]
        )
        assert table[:, 2].tolist() == detections["labels"]
        assert_near(torch.tensor(table[:, :2]) * settings["window_seconds"][sample], detections["segments"], 1e-3)
