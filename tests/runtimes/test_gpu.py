"""What only a real NVIDIA GPU can show. Without one, these tests skip."""

import copy

import pytest
import torch

from hf_video_models import (
    TimeSformerConfig,
    TimeSformerForVideoClassification,
    classify_videos,
    load_model,
    use_fast_mode,
)
from hf_video_models.models.base.clip_encoder import ModelEncoder
from tests.support.tiny import CLASSIFIER_TYPES, MODEL_TYPES, answer, tiny_inputs, tiny_labels, tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")
every_model = pytest.mark.parametrize("model_type", MODEL_TYPES)


def on_the_gpu(value):
    if isinstance(value, dict):
        return {name: on_the_gpu(part) for name, part in value.items()}
    return [on_the_gpu(part) for part in value] if isinstance(value, list) else value.cuda()


@every_model
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("float16", 0.02), ("bfloat16", 0.1)])
@torch.no_grad()
def test_the_answer_is_the_cpus(model_type, precision, tolerance):
    model, inputs = tiny_model(model_type), tiny_inputs(model_type)
    expected = answer(model(**inputs))
    found = answer(use_fast_mode(model.cuda(), precision)(**on_the_gpu(inputs)))
    torch.testing.assert_close(found.cpu(), expected, atol=tolerance, rtol=0)


@every_model
def test_the_gradients_are_the_cpus(model_type):
    model, inputs = tiny_model(model_type).train(), tiny_inputs(model_type) | {"labels": tiny_labels(model_type)}
    moved = copy.deepcopy(model).cuda()
    model(**inputs).loss.backward()
    moved(**on_the_gpu(inputs)).loss.backward()
    expected, found = (
        torch.cat([weight.grad.cpu().flatten() for weight in one.parameters() if weight.grad is not None])
        for one in (model, moved)
    )
    assert (found - expected).norm() < 0.01 * expected.norm()


@torch.no_grad()
def test_float32_stays_float32_at_full_width():
    """By default, cuDNN rounds a wide convolution's inputs to 10 bits."""
    model = TimeSformerForVideoClassification(TimeSformerConfig(num_hidden_layers=2)).eval()
    clips = torch.randn(8, 8, 3, 224, 224)
    expected = model.base_model(clips[:1]).last_hidden_state
    found = model.cuda().base_model(clips.cuda()).last_hidden_state[:1]
    torch.testing.assert_close(found.cpu(), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_type", CLASSIFIER_TYPES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@torch.no_grad()
def test_more_groups_than_a_kernels_grid_holds(model_type, precision):
    model, clip = use_fast_mode(tiny_model(model_type).cuda(), precision), torch.randn(1, 4, 3, 32, 32).cuda()
    logits = model(clip.expand(20_000, -1, -1, -1, -1)).logits
    torch.testing.assert_close(logits[-1:], model(clip).logits, atol=0.03, rtol=0)


def test_files_get_the_cpus_labels(tiny, clips):
    expected, found = (
        [result["predictions"][0] for result in classify_videos(*load_model(tiny("video_swin"), device=name), clips)]
        for name in ("cpu", "cuda")
    )
    assert found == [one | {"score": pytest.approx(one["score"], abs=1e-4)} for one in expected]


def test_the_batch_is_halved_when_memory_runs_out(tiny):
    model, processor = load_model(tiny("video_swin"), batch_size=4096)
    encoder, clips = ModelEncoder(model.base_model, processor.settings()), torch.randn(4096, 4, 3, 32, 32)
    expected = encoder(clips[:2])
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + (200 << 20)
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties().total_memory)
    try:
        torch.testing.assert_close(encoder(clips)[:2], expected, atol=1e-4, rtol=0)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert encoder.batch_size < 4096
