"""What every model must do. A new model joins by getting an entry in `tests/support/tiny.py`."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoVideoProcessor, Trainer, TrainingArguments, pipeline

import hf_video_models
from hf_video_models.models.auto import TASK_MODELS
from hf_video_models.models.layers import linear
from tests.support.commands import WITHOUT_THE_PACKAGE, python
from tests.support.tiny import (
    BOX,
    CLASSIFIER_TYPES,
    MODEL_TYPES,
    answer,
    save_tiny,
    tiny_config,
    tiny_inputs,
    tiny_labels,
    tiny_model,
)

every_model = pytest.mark.parametrize("model_type", MODEL_TYPES)


@pytest.fixture(params=["plain", "oneDNN"])
def either_product(request, monkeypatch):
    """Tiny models do too little work to reach oneDNN by themselves."""
    if request.param == "oneDNN":
        if not linear.HAS_ONEDNN:
            pytest.skip("oneDNN is for x86 processors")
        monkeypatch.setattr(linear, "_LEAST_WORK", 0)
        monkeypatch.setattr(linear, "HAS_AVX512", True)
        assert linear.suits_onednn(torch.ones(1, 1), torch.ones(1, 1))


on_either_product = pytest.mark.usefixtures("either_product")

AUTO_CLASSES = {
    "video-classification": transformers.AutoModelForVideoClassification,
    "object-tracking": hf_video_models.AutoModelForObjectTracking,
    "temporal-action-detection": hf_video_models.AutoModelForTemporalActionDetection,
}


def load(model_type, folder, **options):
    return AUTO_CLASSES[TASK_MODELS[model_type].task].from_pretrained(folder, **options)


def run_pipeline(model_type, folder, video):
    loaded = pipeline(TASK_MODELS[model_type].task, model=str(folder))
    return loaded, loaded(str(video), **({"box": BOX} if model_type == "cswintt" else {}))


def test_every_model_is_under_contract():
    assert {*MODEL_TYPES, "hub_encoder"} == set(TASK_MODELS)  # which is held to its stock models in tests/encoders


@every_model
@on_either_product
def test_save_and_reload(model_type, tiny):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)
    loaded, report = load(model_type, tiny(model_type), output_loading_info=True)
    assert type(loaded) is TASK_MODELS[model_type]
    assert not any(report.values())
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(answer(loaded(**inputs)), answer(model(**inputs)))
    assert type(AutoVideoProcessor.from_pretrained(tiny(model_type))) is model.video_processor_class
    assert AutoModel.from_pretrained(tiny(model_type)).config.model_type == model_type
    assert isinstance(loaded(**inputs, return_dict=False), tuple)


@every_model
def test_config_survives_json(model_type, tmp_path):
    config = tiny_config(model_type)
    config.save_pretrained(tmp_path)
    assert AutoConfig.from_pretrained(tmp_path).to_diff_dict() == config.to_diff_dict()
    with pytest.raises(ValueError, match="Did you mean layer_norm_eps"):
        tiny_config(model_type, layernorm_eps=1e-3)
    with pytest.raises(ValueError, match="Did you mean image_mean"):
        TASK_MODELS[model_type].video_processor_class(image_means=0.5)


@every_model
def test_a_saved_pipeline_reloads(model_type, tiny, video, tmp_path):
    loaded, expected = run_pipeline(model_type, tiny(model_type), video)
    loaded.save_pretrained(tmp_path / "again")
    reloaded, result = run_pipeline(model_type, tmp_path / "again", video)
    assert result == expected
    assert reloaded.video_processor.to_dict() == loaded.video_processor.to_dict()
    assert "custom_pipelines" not in (tmp_path / "again" / "config.json").read_text()


REMOTE_PROGRAM = """
import json, re, sys
from transformers import AutoModel, AutoModelForVideoClassification, AutoVideoProcessor, pipeline

results = {}
for model_type, folder in json.loads(sys.argv[1]).items():
    card = open(f"{folder}/README.md").read()
    exec(re.search(r"```python\\n(.*?)```", card, re.S)[1].replace("path/to/this/model", folder), {})
    for copy in (f"{model_type}-1", f"{model_type}-2"):
        if model_type in ("cswintt", "self_detr"):
            model = AutoModel.from_pretrained(folder, trust_remote_code=True)
            processor = AutoVideoProcessor.from_pretrained(folder, trust_remote_code=True)
            if model_type == "cswintt":
                results[model_type] = processor.track(model, "video.mp4", (20, 10, 16, 16))
            else:
                results[model_type] = processor.detect(model, "video.mp4")
            model.save_pretrained(copy), processor.save_pretrained(copy)
        else:
            AutoModel.from_pretrained(folder, trust_remote_code=True)
            classify = pipeline("video-classification", model=folder, trust_remote_code=True)
            results[model_type] = classify(["video.mp4"] * 2, batch_size=2)[0]
            classify.save_pretrained(copy)
        folder = copy
json.dump(results, open("results.json", "w"))
"""


def test_folders_and_their_cards_run_without_the_package(tiny, video, tmp_path):
    shutil.copy(video, "video.mp4")
    python("-c", WITHOUT_THE_PACKAGE + REMOTE_PROGRAM, json.dumps({name: tiny(name) for name in MODEL_TYPES}))
    for model_type, results in json.loads(Path("results.json").read_text()).items():
        for folder in (tiny(model_type), f"{model_type}-2"):
            expected = run_pipeline(model_type, folder, video)[1]
            assert [one["score"] for one in results] == pytest.approx([one["score"] for one in expected], abs=1e-5)


@every_model
def test_missing_weights_are_initialised(model_type, tiny, tmp_path):
    shutil.copytree(tiny(model_type), tmp_path / "model")
    weights = load_file(tmp_path / "model" / "model.safetensors")
    kept = next(name for name in sorted(weights) if weights[name].ndim == 2)
    save_file({kept: weights[kept].clone()}, tmp_path / "new.safetensors", {"format": "pt"})
    (tmp_path / "new.safetensors").replace(tmp_path / "model" / "model.safetensors")
    loaded, fresh = (
        load(model_type, tmp_path / "model").state_dict(),
        TASK_MODELS[model_type](tiny_config(model_type)).state_dict(),
    )
    assert torch.equal(loaded.pop(kept), weights[kept])
    for name, tensor in loaded.items():
        if fresh[name].unique().numel() == 1 and (tensor.numel() > 1 or not name.endswith("bias")):
            assert torch.equal(tensor, fresh[name]), name
        else:
            assert tensor.abs().max() < 6, name
            assert tensor.numel() < 100 or 0.6 < tensor.std() / fresh[name].std() < 1.6, name


@every_model
@on_either_product
def test_eager_equals_sdpa_and_maps_are_returned(model_type, tiny):
    inputs, fused = tiny_inputs(model_type), load(model_type, tiny(model_type))
    eager = load(model_type, tiny(model_type), attn_implementation="eager")
    assert (fused.config._attn_implementation, eager.config._attn_implementation) == ("sdpa", "eager")
    with torch.no_grad():
        expected = answer(fused(**inputs))
    torch.testing.assert_close(answer(eager(**inputs)), expected)
    fused.set_attn_implementation("eager")
    assert fused.config._attn_implementation == "eager"
    output = load(model_type, tiny(model_type))(**inputs, output_attentions=True, output_hidden_states=True)
    torch.testing.assert_close(answer(output), expected)
    assert len(output.hidden_states) >= 2
    for maps in output.attentions:
        torch.testing.assert_close(maps.sum(-1), torch.ones(maps.shape[:-1]))


@every_model
@on_either_product
def test_batched_equals_single(model_type):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type, 3)
    singles = [answer(model(**{name: value[row : row + 1] for name, value in inputs.items()})) for row in range(3)]
    torch.testing.assert_close(answer(model(**inputs)), torch.cat(singles))


@every_model
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@on_either_product
def test_half_precision_takes_float32_input(model_type, dtype, tiny):
    inputs = tiny_inputs(model_type)
    half = load(model_type, tiny(model_type), dtype=dtype)(**inputs, labels=tiny_labels(model_type))
    torch.testing.assert_close(answer(half), answer(tiny_model(model_type)(**inputs)), atol=0.15, rtol=0)
    assert half.loss.isfinite()


@every_model
@on_either_product
def test_mixed_precision_trains(model_type):
    model = tiny_model(model_type).train()
    with torch.autocast("cpu"):
        model(**tiny_inputs(model_type), labels=tiny_labels(model_type)).loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters() if parameter.grad is not None)


@every_model
@on_either_product
def test_device_map_with_offloading(model_type, tiny, tmp_path):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)
    places = {name: "disk" if name == model.base_model_prefix else "cpu" for name, _ in model.named_children()}
    with torch.no_grad():
        for device_map in ("auto", places):
            loaded = load(model_type, tiny(model_type), device_map=device_map, offload_folder=tmp_path)
            torch.testing.assert_close(answer(loaded(**inputs)), answer(model(**inputs)))


@every_model
@on_either_product
def test_checkpointing_keeps_gradients_and_every_weight_gets_one(model_type):
    inputs, gradients = tiny_inputs(model_type) | {"labels": tiny_labels(model_type)}, []
    for is_on in (False, True):
        model = tiny_model(model_type).train()
        if is_on:
            getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)()
            assert any(getattr(module, "gradient_checkpointing", False) for module in model.modules())
        model(**inputs).loss.backward()
        gradients.append(
            {name: one.grad for name, one in model.named_parameters() if one.requires_grad and "confidence" not in name}
        )
    assert all(gradient is not None for gradient in gradients[0].values())
    torch.testing.assert_close(*gradients)


@every_model
@on_either_product
def test_inference_leaves_nothing_stale(model_type):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)
    with torch.inference_mode():
        model(**inputs)
    for parameter in model.parameters():
        parameter.data.mul_(0.9)
    twin = tiny_model(model_type)
    twin.load_state_dict(model.state_dict())
    output = model(**inputs, labels=tiny_labels(model_type))
    output.loss.backward()
    torch.testing.assert_close(answer(output), answer(twin(**inputs)))


@every_model
@on_either_product
def test_compiles_without_graph_breaks(model_type):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)
    with torch.no_grad():
        torch.testing.assert_close(
            answer(torch.compile(model, fullgraph=True, backend="eager")(**inputs)), answer(model(**inputs))
        )


def plain_trainer(model_type, folder, **arguments):
    torch.manual_seed(0)
    inputs, labels = tiny_inputs(model_type, 8), tiny_labels(model_type, 8)

    def collate(rows):
        picked = [labels[row] for row in rows]
        return {name: value[rows] for name, value in inputs.items()} | {
            "labels": picked if model_type == "self_detr" else torch.stack(picked)
        }

    model = tiny_model(model_type)
    if model_type == "cswintt":  # batch statistics depend on the batch's size
        model.corner_head.requires_grad_(False)
    settings = {
        "optim": "sgd",
        "learning_rate": 0.01,
        "max_grad_norm": 0,
        "use_cpu": True,
        "report_to": "none",
        "remove_unused_columns": False,
    }
    return Trainer(model, TrainingArguments(folder, **settings | arguments), collate, list(range(8)))


@every_model
@on_either_product
def test_gradient_accumulation_equals_a_large_batch(model_type, tmp_path):
    trainers = [
        plain_trainer(
            model_type, tmp_path, max_steps=1, per_device_train_batch_size=8 // parts, gradient_accumulation_steps=parts
        )
        for parts in (1, 4)
    ]
    losses = [trainer.train().training_loss for trainer in trainers]
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)
    torch.testing.assert_close(*(trainer.model.state_dict() for trainer in trainers))


@every_model
@on_either_product
def test_a_plain_trainer_resumes(model_type, tmp_path):
    whole, resumed = (
        plain_trainer(model_type, tmp_path, max_steps=3, save_steps=2, per_device_train_batch_size=2) for _ in range(2)
    )
    whole.train()
    resumed.train(resume_from_checkpoint=str(tmp_path / "checkpoint-2"))
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("model_type", CLASSIFIER_TYPES)
@pytest.mark.parametrize("protocol", ["single", "paper"])
@on_either_product
def test_the_stock_pipeline_batches(model_type, protocol, tiny, clips):
    processor = AutoVideoProcessor.from_pretrained(tiny(model_type), protocol=protocol)
    classify = pipeline("video-classification", model=tiny(model_type), video_processor=processor)
    videos = sorted(clips.glob("test/*/*.mp4"))
    expected = tiny_model(model_type)(**processor(videos)).logits.softmax(-1).amax(-1).tolist()
    for batch_size in (1, 4):
        assert [labels[0]["score"] for labels in classify(videos, batch_size=batch_size)] == pytest.approx(
            expected, abs=1e-6
        )


def test_stock_models_are_left_alone(tiny):
    assert AutoConfig.for_model("timesformer").__class__ is transformers.TimesformerConfig
    assert type(pipeline("video-classification", model=tiny("mtv"))) is transformers.VideoClassificationPipeline


@every_model
def test_both_products_give_one_answer_and_one_gradient(model_type, monkeypatch):
    inputs, results = tiny_inputs(model_type) | {"labels": tiny_labels(model_type)}, []
    for least_work in (2**62, 0):
        monkeypatch.setattr(linear, "_LEAST_WORK", least_work)
        model = tiny_model(model_type)
        model(**inputs).loss.backward()
        with torch.no_grad():
            results.append([answer(model(**inputs)), *(one.grad for one in model.parameters() if one.grad is not None)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@every_model
def test_a_folder_holds_only_its_own_models_code_under_one_prefix(model_type, tiny):
    names = [path.stem for path in Path(tiny(model_type)).glob("*.py")]
    config = AutoConfig.from_pretrained(tiny(model_type))
    carried = {config.backbone_config.model_type} if model_type == "self_detr" else set()
    assert all(name.startswith("hfvm_") for name in names)
    assert {name.partition("_modeling_")[2].replace("timesformer", "time_sformer") for name in names} == {
        "",
        model_type,
        *carried,
    }


def test_checkpoints_get_no_code_and_a_new_model_takes_the_old_ones_away(tiny, tmp_path):
    plain_trainer("mtv", tmp_path, max_steps=1).train()
    assert not list(tmp_path.glob("checkpoint-1/*.py"))
    assert AutoModel.from_pretrained(tmp_path / "checkpoint-1").config.model_type == "mtv"
    shutil.copytree(tiny("mtv"), "model")
    Path("model/layers.py").write_text("# mine")
    save_tiny("video_swin", "model")
    assert {path.name for path in Path("model").glob("*.py")} == {
        "layers.py",
        *(path.name for path in Path(tiny("video_swin")).glob("*.py")),
    }


@pytest.mark.parametrize("task", ["video-timeline", "video-feature-extraction", "temporal-action-detection"])
def test_pipelines_use_their_batch_size(task, tiny, video):
    run, sizes = pipeline(task, model=tiny("self_detr" if "detection" in task else "mtv"), batch_size=3), []
    run.model.encoder_module().register_forward_pre_hook(lambda module, inputs: sizes.append(len(inputs[0])))
    run(video, step_seconds=0.25)
    run(video, step_seconds=0.25, batch_size=5)
    assert sizes == [3, 3, 2, 5, 3]
    assert "batch_size" in run.__doc__
    with pytest.raises(ValueError, match="num_workers has no effect"):
        run(video, num_workers=2)
    with pytest.raises(ValueError, match="batch_size has no effect"):
        pipeline("object-tracking", model=tiny("cswintt"), batch_size=2)
