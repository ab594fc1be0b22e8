"""OpenVINO gives PyTorch's answers, through every interface, and never those of weights that are gone."""

import copy
import gc
import shutil
from pathlib import Path

import pytest
import torch
from transformers import pipeline

from hf_video_models import calibrate_int8, explain, load_model, use_runtime
from hf_video_models.encoders.adapters import encoder_of
from hf_video_models.runtimes import graph_store, graphs, int8_graphs, openvino_runtime, strassen
from tests.support.commands import hf_video, python, succeeds_in_a_fork
from tests.support.tiny import BOX, CLASSIFIER_TYPES, save_colour_judge, save_tiny, tiny_model, tiny_processor

pytestmark = pytest.mark.usefixtures("without_gradients")


@pytest.fixture
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def runs(monkeypatch):
    """The samples that OpenVINO has run."""
    samples, run = [], graphs.CompiledGraph.__call__
    monkeypatch.setattr(graphs.CompiledGraph, "__call__", lambda graph, one: samples.append(one) or run(graph, one))
    return samples


@pytest.fixture
def small():
    return tiny_model("time_sformer", num_hidden_layers=1), torch.randn(2, 4, 3, 32, 32)


def forbid_converting(monkeypatch):
    monkeypatch.setattr(openvino_runtime, "exported_graph", lambda *_: pytest.fail("it was converted"))


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [*((name, {}) for name in CLASSIFIER_TYPES), ("time_sformer", {"token_merging": 0.2})],
    ids=str,
)
def test_classifiers_equal_pytorch(model_type, settings, runs):
    model, clips = tiny_model(model_type, **settings), torch.randn(2, 3, 4, 3, 40, 56)
    expected = model(clips).logits
    torch.testing.assert_close(use_runtime(model, "openvino")(clips).logits, expected, atol=1e-4, rtol=0)
    assert len(runs) == 1 + 6  # the check, and each view


@pytest.fixture
def strassen_everywhere(monkeypatch):
    monkeypatch.setattr(graphs, "HAS_ONLY_AVX2", True)
    for name, value in {"LEAST_WIDTH": 8, "LEAST_ROWS": 2}.items():
        monkeypatch.setattr(strassen, name, value)


def products_in_the_stored_graph():
    (path,) = Path("cache/openvino").glob("*/*.xml")
    count = path.read_text().count('type="MatMul"')
    shutil.rmtree(path.parent)
    return count


# The frames give odd and even numbers of rows.
@pytest.mark.parametrize(("frames", "activation"), [(3, "gelu"), (4, "gelu_pytorch_tanh")])
def test_strassens_products_equal_pytorch(frames, activation, strassen_everywhere, monkeypatch):
    model, clips = (
        tiny_model("time_sformer", hidden_act=activation, layer_scale=True),
        torch.randn(2, frames, 3, 32, 32),
    )
    expected, counts = model(clips).logits, []
    for most_weights in (1 << 20, 1):
        monkeypatch.setattr(strassen, "MOST_WEIGHTS", most_weights)
        torch.testing.assert_close(use_runtime(model, "openvino")(clips).logits, expected, atol=1e-5, rtol=0)
        counts.append(products_in_the_stored_graph())
    assert counts[0] > 3 * counts[1]


def test_strassens_products_give_way_when_they_round_too_much(small, strassen_everywhere, monkeypatch):
    (model, clips), exact = small, strassen._product
    monkeypatch.setattr(strassen, "_product", lambda blocks, weight: exact(blocks, 1.1 * weight))
    expected = model(clips).logits
    torch.testing.assert_close(use_runtime(model, "openvino")(clips).logits, expected, atol=1e-5, rtol=0)


def test_rounded_modes_keep_plain_products(small, clips, monkeypatch):
    monkeypatch.setattr(graphs, "with_fewer_products", lambda graph: pytest.fail("it was rewritten"))
    model, pixels = small
    assert calibrate_int8(model, tiny_processor(model), clips / "train").cosine > 0.9
    assert use_runtime(model.bfloat16(), "openvino")(pixels).logits.isfinite().all()


@pytest.mark.parametrize("kind", ["videomae", "xclip", "dinov2"])
def test_stock_models_equal_pytorch(kind, stock, video, runs):
    task = {"dinov2": "video-feature-extraction"}.get(kind, "video-timeline")
    expected, found = (pipeline(task, model=stock(kind)[0], runtime=name)(video) for name in ("torch", "openvino"))
    assert runs
    if kind == "dinov2":
        torch.testing.assert_close(found["features"], expected["features"], atol=1e-4, rtol=0)
    else:
        assert found == [pytest.approx(entry, abs=1e-4) for entry in expected]


def test_the_tracker_and_the_detector_equal_pytorch(tiny, video, runs):
    def results(*arguments):
        return (hf_video(*arguments, "--json", "--runtime", name).json() for name in ("torch", "openvino"))

    boxes = "--box", ",".join(map(str, BOX)), "--box", "1,1,20,12"
    expected, found = results("track", video, "--model", tiny("cswintt"), *boxes, "--end", 0.2)
    assert len(runs) == 1 + 10
    torch.testing.assert_close(*([one["box"] for one in track] for track in (found, expected)), atol=1e-2, rtol=0)
    (expected,), (found,) = results("detect", video, "--model", tiny("self_detr"))
    assert {sample[0].ndim for sample in runs[11:]} == {5, 3}  # clips and features
    assert found["detections"] == [pytest.approx(one, abs=1e-3) for one in expected["detections"]]


def test_a_second_start_converts_nothing_and_a_damaged_cache_is_made_again(small, monkeypatch):
    model, clips = small
    first = use_runtime(model, "openvino")(clips).logits
    with monkeypatch.context() as patch:
        forbid_converting(patch)
        assert torch.equal(copy.deepcopy(model)(clips).logits, first)
    (weights,) = Path("cache/openvino").glob("*/*.bin")
    weights.write_bytes(weights.read_bytes()[:100])
    assert torch.equal(use_runtime(model, "openvino")(clips).logits, first)


def test_a_graph_does_not_outlive_its_weights(small, monkeypatch):
    monkeypatch.setattr(graph_store, "MOST_BYTES", 1)
    model, clips = small
    use_runtime(model, "openvino")(clips)
    model.base_model.norm.weight.data.mul_(2)
    found = model(clips).logits
    torch.testing.assert_close(found, use_runtime(model, "torch")(clips).logits, atol=1e-4, rtol=0)
    assert len(list(Path("cache/openvino").iterdir())) == 1


def test_gradients_and_explanations_stay_in_pytorch(tiny, video, monkeypatch):
    forbid_converting(monkeypatch)
    model, processor = load_model(tiny("video_swin"), runtime="openvino")
    assert explain(model, processor, video).heat.sum() == pytest.approx(1)
    with torch.enable_grad():
        model(**processor(video), labels=torch.tensor([0])).loss.backward()
    assert model.base_model.embeddings.patches.weight.grad.any()
    with pytest.raises(ValueError, match="grey levels"):
        model(torch.full((1, 4, 3, 32, 32), 200.0))


def test_bfloat16_is_close(tiny, video, runs):
    exact, rounded = (
        hf_video("classify", video, "--model", tiny("mtv"), "--json", *words).json()[0]["predictions"]
        for words in ([], ["--runtime", "openvino", "--precision", "bfloat16"])
    )
    assert runs
    assert rounded == [pytest.approx(one, abs=0.02) for one in exact]
    model, processor = load_model(tiny("mtv"), runtime="openvino", precision="bfloat16")
    assert pipeline("video-classification", model=model, video_processor=processor)(str(video)) == [
        pytest.approx(one, abs=0.02) for one in exact
    ]


def test_auto_converts_only_for_a_long_job_and_keeps_the_faster(small, runs, monkeypatch):
    model, clips = small
    expected = use_runtime(model, "auto")(clips).logits
    monkeypatch.setattr(openvino_runtime, "SECONDS_BEFORE_LOADING", 0)
    model(clips)
    assert not runs
    monkeypatch.setattr(openvino_runtime, "SECONDS_BEFORE_CONVERTING", 0)
    for trial_seconds, new_runs in ((0, 2), (1e9, 0)):
        monkeypatch.setattr(openvino_runtime.timeit, "timeit", lambda *_, seconds=trial_seconds, **__: seconds)
        model(clips)
        runs.clear()
        torch.testing.assert_close(model(clips).logits, expected, atol=1e-4, rtol=0)
        assert len(runs) == new_runs
        forbid_converting(monkeypatch)
        with monkeypatch.context() as patch:
            patch.setattr(openvino_runtime, "SECONDS_BEFORE_LOADING", 1)
            use_runtime(model, "auto")(clips)


def test_a_wrong_graph_is_never_used(small, monkeypatch):
    monkeypatch.setattr(graphs.CompiledGraph, "__call__", lambda *_: (torch.zeros(1, 16),))
    model, clips = small
    expected = model(clips).logits
    with pytest.raises(ValueError, match=r"differs from PyTorch's.*--runtime torch"):
        use_runtime(model, "openvino")(clips)
    monkeypatch.setattr(openvino_runtime, "SECONDS_BEFORE_LOADING", 0)
    monkeypatch.setattr(openvino_runtime, "SECONDS_BEFORE_CONVERTING", 0)
    assert torch.equal(use_runtime(model, "auto")(clips).logits, expected)
    assert not Path("cache/openvino").exists()


def test_calibrated_int8_reports_its_agreement_and_is_kept(clips, monkeypatch):
    folder, videos = save_colour_judge("judge"), shutil.copytree(clips / "train", "videos")
    Path("videos/broken.mp4").write_text("no video")
    model, processor = load_model(folder, device="cpu")
    in_float = encoder_of(model, processor).extractor
    agreement = calibrate_int8(model, processor, videos)
    assert (agreement.clips, agreement.labels) == (16, 1)
    assert 0.98 < agreement.cosine < 1
    assert encoder_of(model, processor).extractor != in_float
    (graph,) = Path("cache/openvino").glob("*/*.xml")
    assert "FakeQuantize" in graph.read_text()

    forbid_converting(monkeypatch)
    words = "--model", folder, "--precision", "int8", "--json"
    assert hf_video("evaluate", *words[1:], clips, "--calibration", videos).json()["accuracy"] == 1
    assert "predictions" in hf_video("classify", videos, *words, "--runtime", "openvino", status=1).json()[-1]


def test_the_kept_agreement_belongs_to_the_head(clips, monkeypatch):
    model, processor = load_model(save_colour_judge("judge"), device="cpu")
    calibrate_int8(model, processor, clips / "train")
    monkeypatch.setattr("hf_video_models.runtimes.calibration._agreement", lambda *_: (0, 0.0, 0.0))
    assert calibrate_int8(use_runtime(model, "torch"), processor, clips / "train")[0] == 16
    model.classifier.weight.data.neg_()
    assert calibrate_int8(use_runtime(model, "torch"), processor, clips / "train")[0] == 0


@pytest.mark.parametrize(
    ("model_type", "settings", "message"),
    [
        ("video_swin", {"runtime": "onnx"}, "runtime"),
        ("video_swin", {"runtime": "openvino", "precision": "int8"}, "needs a few of your videos"),
        ("video_swin", {"runtime": "openvino", "calibration": "."}, "calibration is for"),
        ("cswintt", {"runtime": "openvino", "precision": "int8", "calibration": "."}, "look at clips"),
    ],
)
def test_settings_that_cannot_work_are_refused(model_type, settings, message, tiny):
    with pytest.raises(ValueError, match=message):
        load_model(tiny(model_type), **settings)


def test_neither_library_can_send_telemetry():
    program = """
import sys
from hf_video_models.extras import import_without_telemetry
for name in ("openvino", "nncf"):
    import_without_telemetry(name)
assert sys.modules["openvino"].convert_model
assert not any(module for name, module in sys.modules.items() if name.startswith("openvino_telemetry"))
"""
    python("-c", program)


def test_a_forked_loader_can_free_an_inherited_graph(small):
    model, clips = small
    use_runtime(model, "openvino")(clips)
    gc.collect()  # what other tests left is not the child's to free
    assert succeeds_in_a_fork(lambda: (use_runtime(model, "torch"), gc.collect()))


@pytest.mark.parametrize(
    ("model_type", "settings"), [("time_sformer", {}), ("time_sformer", {"layer_scale": True}), ("mtv", {})]
)
@pytest.mark.parametrize("token_merging", [0, 0.1])
def test_calibrated_int8_runs_with_class_tokens(model_type, settings, token_merging, clips):
    folder = save_tiny(model_type, "model", **settings)
    model, processor = load_model(folder, device="cpu", token_merging=token_merging)
    assert calibrate_int8(model, processor, clips / "train").cosine > 0.9


def test_int8_without_vnni_runs_as_convolutions_that_cannot_overflow(small, monkeypatch):
    (model, clips), rewrite = small, int8_graphs._use_convolutions
    monkeypatch.setattr(int8_graphs, "lacks_vnni", lambda: True)
    monkeypatch.setattr(int8_graphs, "_use_convolutions", lambda graph: None)
    exact = graphs.exported_graph(lambda model, clip: model(clip).logits, model, (clips[:1],), stays_float32=False)
    graph = int8_graphs.quantised_graph(exact, [(clip[None],) for clip in clips])
    expected = graphs.CompiledGraph(graph, torch.float32)((clips[:1],))
    rewrite(graph)
    torch.testing.assert_close(graphs.CompiledGraph(graph, torch.float32)((clips[:1],)), expected, atol=0.01, rtol=0)
    nodes = graph.get_ordered_ops()
    weights = [node.get_data() for node in nodes if node.get_output_element_type(0).get_type_name() == "i8"]
    assert len(weights) == sum(node.get_type_name() == "Convolution" for node in nodes) > 5
    assert max(abs(weight.astype(int)).max() for weight in weights) <= 64
