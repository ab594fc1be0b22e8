import pytest
import torch
from transformers import AutoModelForImageClassification

from hf_video_models import CheckpointError, from_image_model, load_model
from hf_video_models.models.timesformer.configuration_timesformer import ATTENTION_SCHEMES
from tests.support.commands import hf_video
from tests.support.image_models import save_image_model


def still(picture, frames):
    return picture[:, None].expand(-1, frames, -1, -1, -1)


@pytest.mark.download
@pytest.mark.parametrize(
    ("architecture", "name", "original"),
    [
        ("video_swin", "microsoft/swin-tiny-patch4-window7-224", None),
        ("video_swin", "timm/swin_tiny_patch4_window7_224.ms_in1k", "microsoft/swin-tiny-patch4-window7-224"),
        ("time_sformer", "google/vit-base-patch16-224", None),
    ],
)
@torch.no_grad()
def test_real_image_models_keep_their_logits(architecture, name, original):
    model, processor = from_image_model(architecture, name)
    picture = torch.nn.functional.interpolate(torch.randn(1, 3, 14, 14), 224, mode="bicubic")
    image_model = AutoModelForImageClassification.from_pretrained(original or name)
    torch.testing.assert_close(
        model(still(picture, model.config.num_frames)).logits, image_model(picture).logits, atol=1e-3, rtol=0
    )
    assert original or model.config.id2label == image_model.config.id2label
    assert processor.image_mean == ([0.5] * 3 if "vit" in name else [0.485, 0.456, 0.406])
    assert model.config.weights_origin == [name]


@pytest.mark.parametrize("patch_init", ["inflate", "center"])
@pytest.mark.parametrize("bias_init", ["duplicate", "center"])
@pytest.mark.parametrize("design", ["joint", "split", "factorized"])
def test_a_swin_start_equals_the_image_model(patch_init, bias_init, design):
    image_model, picture = save_image_model("swin", "image"), torch.randn(2, 3, 32, 32)
    model, _ = from_image_model(
        "video_swin", "image", patch_init=patch_init, bias_init=bias_init, attention_type=design
    )
    assert not model.config.scramble_shrunk_bias
    torch.testing.assert_close(
        model(still(picture, 2 if bias_init == "center" else 8)).logits, image_model(picture).logits, atol=1e-4, rtol=0
    )
    kernel, table = model.get_input_embeddings().weight, model.base_model.stages[0].layers[0].position_bias.weight
    assert (kernel[:, :, 0].abs().sum() == 0) == (patch_init == "center")
    assert (table[0, 0].item() == pytest.approx(-4.6, abs=0.01)) == (bias_init == "center" and design == "joint")


@pytest.mark.parametrize("scheme", ATTENTION_SCHEMES)
def test_a_vit_start(scheme):
    image_model, picture = save_image_model("vit", "image"), torch.randn(2, 3, 32, 32)
    model, _ = from_image_model("time_sformer", "image", attention_type=scheme)
    layer = model.base_model.layers[1]
    assert all(torch.equal(step.attention.qkv.weight, layer.attention.qkv.weight) for step in layer.added_steps)
    is_exact = torch.allclose(model(still(picture, 1)).logits, image_model(picture).logits, atol=1e-4)
    assert is_exact == (scheme not in ("axial", "sparse_local_global"))


@pytest.mark.parametrize("fusion", ["cross_view_attention", "mlp", "none"])
def test_each_mtv_view_starts_as_its_vit(fusion):
    vits, picture = (
        [save_image_model("vit", name, hidden_size=width) for name, width in (("small", 16), ("large", 32))],
        torch.randn(1, 3, 32, 32),
    )
    model, _ = from_image_model(
        "mtv", ["small", "large"], labels=["a", "b", "c"], num_frames=4, global_depth=1, fusion=fusion
    )
    joined = (
        model.base_model(still(picture, 4), output_hidden_states=True).hidden_states[0]
        - model.base_model.global_encoder.positions()
    )
    for vit, summary in zip(vits, joined[:, 1].split([16, 32], -1), strict=True):
        torch.testing.assert_close(
            vit.vit.layernorm(summary), vit.vit(picture).last_hidden_state[:, 0], atol=1e-4, rtol=0
        )
    assert (model.config.tubelet_sizes, model.config.id2label[2]) == ([[4, 8, 8], [2, 8, 8]], "c")


def test_new_labels_other_shapes_and_other_video_models(tiny):
    save_image_model("vit", "image")
    hf_video(
        "init",
        "timesformer",
        "model",
        "--from",
        "image",
        num_labels=7,
        image_size=48,
        patch_size=16,
        frame_stride=3,
        num_frames=2,
    )
    model, processor = load_model("model")
    assert (model.classifier.out_features, processor.crop_size, processor.frame_stride, processor.num_frames) == (
        7,
        48,
        3,
        2,
    )
    hf_video("init", "mtv", "views", "--from", "image", "image", num_frames=4, global_depth=1)
    hf_video("init", "mtv", "longer", "--from", "views", num_frames=8, image_size=48)
    model, processor = load_model("longer")
    assert (model.config.grids, processor.num_frames, processor.crop_size) == ([(2, 6, 6), (4, 6, 6)], 8, 48)


def test_a_tracker_and_a_detector_start_with_their_backbones(tiny):
    resnet, crops = save_image_model("resnet", "image"), torch.randn(1, 3, 64, 64)
    hf_video("init", "cswintt", "tracker", "--from", "image", hidden_size=16, encoder_layers=1, decoder_layers=1)
    found = load_model("tracker")[0].base_model.backbone(crops).last_hidden_state
    torch.testing.assert_close(found, resnet(crops, output_hidden_states=True).hidden_states[3])
    for model_type in ("time_sformer", "mtv"):
        hf_video("init", "self_detr", model_type, "--from", tiny(model_type), hidden_size=32)
        torch.testing.assert_close(
            load_model(model_type)[0].base_model.backbone.state_dict(),
            load_model(tiny(model_type))[0].base_model.state_dict(),
        )


def test_the_wrong_kind_of_image_model():
    save_image_model("vit", "image")
    with pytest.raises(CheckpointError, match=r"starts from a Swin.*is vit"):
        from_image_model("video_swin", "image")
    with pytest.raises(ValueError, match="Did you mean num_frames"):
        from_image_model("time_sformer", "image", num_frame=4)


@pytest.mark.parametrize("kind", ["dinov2", "clip"])
@torch.no_grad()
def test_dinov2_and_clip_keep_their_features_on_a_still_picture(kind, stock):
    folder, theirs, _ = stock(kind)
    picture = torch.randn(1, 3, 32, 32)
    expected = (theirs.vision_model if kind == "clip" else theirs)(picture, output_hidden_states=True)
    model, processor = from_image_model("time_sformer", folder, num_frames=4)
    assert (model.config.image_size, processor.convention) == (32, "transformers_bicubic")
    clip = picture.expand(1, 4, -1, -1, -1)
    for pooled in (model.base_model(clip).pooler_output, model.head_features(clip)):
        torch.testing.assert_close(pooled, expected.pooler_output, atol=1e-4, rtol=0)

    mtv, _ = from_image_model("mtv", folder, num_frames=8, global_depth=1, global_num_attention_heads=2)
    view = mtv.base_model.views[-1]
    tokens = view.embed(picture.expand(1, 8, -1, -1, -1), mtv.config.grids[-1], 4)
    for layer in view.layers:
        tokens = layer(tokens)
    torch.testing.assert_close(tokens[:, 0], expected.hidden_states[-1], atol=1e-4, rtol=0)
    assert model.has_strong_features and mtv.has_strong_features


@pytest.mark.parametrize(("side", "is_reset"), [(32, False), (24, True)])
@torch.no_grad()
def test_an_image_swin_is_adapted_once_and_only_for_motion(side, is_reset):
    save_image_model("swin", "image")
    encoder = from_image_model("video_swin", "image", num_frames=4, image_size=side)[0].base_model
    moving, picture = torch.randn(1, 4, 3, side, side), still(torch.randn(1, 3, side, side), 4)

    def features(clip):
        return encoder(clip).pooler_output

    before = features(picture)
    torch.testing.assert_close(features(moving), features(moving.flip(1)))
    encoder.adapt_image_weights(1.0, True)
    assert torch.allclose(features(picture), before, atol=1e-4) != is_reset
    assert not torch.allclose(features(moving), features(moving.flip(1)), atol=1e-2)
    encoder.stages[-1].layers[0].mlp.down.weight.add_(0.1)
    adapted = features(moving)
    encoder.adapt_image_weights(1.0, True)
    assert torch.equal(features(moving), adapted)
