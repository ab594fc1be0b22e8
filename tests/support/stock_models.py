"""Tiny stock models of each supported type, with random weights and their own processors."""

import json
import string
from pathlib import Path

import torch
import transformers as stock
from PIL import Image

_VIT = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
_PICTURE = _VIT | {"image_size": 32, "patch_size": 8}
_LABELS = {"id2label": {0: "one", 1: "two", 2: "three"}}
_CROP = {"size": {"shortest_edge": 37}, "crop_size": {"height": 32, "width": 32}}
_SQUEEZE = {"size": {"height": 32, "width": 32}}
_LETTERS = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
_VOCABULARY = [*_LETTERS, "<|startoftext|>", "<|endoftext|>"]
_TEXT = _VIT | {"vocab_size": 54, "bos_token_id": 52, "eos_token_id": 53, "max_position_embeddings": 24}
_TOWERS = {"text_config": _TEXT, "vision_config": _PICTURE}
_MIT = {"num_frames": 4, "mit_hidden_size": 16, "mit_intermediate_size": 16, "mit_num_attention_heads": 2}
_JEPA = {"pred_hidden_size": 12, "pred_num_attention_heads": 2, "pred_num_hidden_layers": 1, "num_pooler_layers": 1}
_JEPA |= {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
_JEPA |= {"crop_size": 32, "patch_size": 8, "frames_per_clip": 4}
_PRISM = {"hidden_size": 24, "num_attention_heads": 2, "intermediate_size": 32, "image_size": 32, "num_frames": 4}
_PRISM |= {"tubelet_size": [1, 8, 8], "num_spatial_layers": 1, "num_temporal_layers": 1}

# The model's class, its config's settings, the processor's class and its settings.
KINDS = {
    "videomae": (
        "VideoMAEForVideoClassification",
        _PICTURE | _LABELS | {"num_frames": 4},
        "VideoMAEVideoProcessor",
        _CROP,
    ),
    "vivit": (
        "VivitForVideoClassification",
        _VIT | _LABELS | {"image_size": 32, "num_frames": 4, "tubelet_size": [2, 8, 8]},
        "VivitVideoProcessor",
        _CROP,
    ),
    "vjepa2": ("VJEPA2ForVideoClassification", _JEPA | _LABELS, "VJEPA2VideoProcessor", {"crop_size": 32}),
    "videoprism": ("VideoPrismForVideoClassification", _PRISM | _LABELS, "LlavaOnevisionVideoProcessor", _SQUEEZE),
    "vjepa2 without a head": ("VJEPA2Model", _JEPA, "VJEPA2VideoProcessor", {"crop_size": 32}),
    "dinov2": ("Dinov2Model", _VIT | {"image_size": 48, "patch_size": 8}, "BitImageProcessor", _CROP),
    "vit": ("ViTForImageClassification", _PICTURE, "ViTImageProcessor", _SQUEEZE),
    "resnet": (
        "ResNetForImageClassification",
        {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
        "ConvNextImageProcessor",
        {"size": {"shortest_edge": 32}},
    ),
    "clip": ("CLIPModel", _TOWERS | {"projection_dim": 16}, "CLIPImageProcessor", _CROP),
    "siglip": ("SiglipModel", _TOWERS, "SiglipImageProcessor", _SQUEEZE),
    "xclip": (
        "XCLIPModel",
        _TOWERS | {"vision_config": _PICTURE | _MIT, "projection_dim": 16, "prompt_num_attention_heads": 2},
        "VideoMAEImageProcessor",
        _CROP,
    ),
}
VIDEO_CLASSIFIERS = ["videomae", "vivit", "vjepa2", "videoprism"]
TEXT_MODELS = ["clip", "siglip", "xclip"]
IMAGE_MODELS = ["dinov2", "vit", "resnet", "timm"]


def save_stock(kind, folder):
    """Returns the model and its processor."""
    if kind == "timm":
        return _save_timm(folder)
    model_name, settings, processor_name, processing = KINDS[kind]
    model_class = getattr(stock, model_name)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(1)
        model = model_class(model_class.config_class(**json.loads(json.dumps(settings)))).eval()
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    processor = getattr(stock, processor_name)(**processing)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    if kind in TEXT_MODELS:
        stock.CLIPTokenizer({token: index for index, token in enumerate(_VOCABULARY)}, []).save_pretrained(folder)
    return model, processor


def _save_timm(folder):
    import timm
    from timm.models._hub import save_for_hf

    pixels = {"input_size": (3, 32, 32), "crop_pct": 0.9}
    save_for_hf(
        timm.create_model("test_vit3", img_size=32, pretrained_cfg_overlay=pixels),
        folder,
        model_args={"img_size": 32},
        safe_serialization=True,
    )
    return stock.AutoModel.from_pretrained(folder), stock.AutoImageProcessor.from_pretrained(Path(folder))


def stock_pixels(processor, frames):
    """(1, frames, 3, height, width), from uint8 frames (frames, 3, height, width)."""
    if isinstance(processor, stock.BaseVideoProcessor):
        inputs = processor([frames], do_sample_frames=False, return_tensors="pt")
    else:
        inputs = processor([Image.fromarray(frame.permute(1, 2, 0).numpy()) for frame in frames], return_tensors="pt")
    return next(value for name, value in inputs.items() if name.startswith("pixel_values")).flatten(0, -4)[None]


def save_object_detector(folder):
    """A tiny DETR that sees two people in any picture, in the boxes of its middle half."""
    backbone = stock.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], out_features=["stage1"])
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
    config = stock.DetrConfig(backbone_config=backbone, num_queries=2, id2label={0: "dog", 1: "person"}, **sizes)
    model = stock.DetrForObjectDetection(config)
    model.class_labels_classifier.bias.data[1] = 20
    for parameter in model.bbox_predictor.layers[-1].parameters():
        parameter.data.zero_()
    model.save_pretrained(folder)
    stock.DetrImageProcessor(size={"shortest_edge": 48, "longest_edge": 96}).save_pretrained(folder)
    return str(folder)
