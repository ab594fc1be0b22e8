"""Tiny stock image models with random weights."""

import torch
from transformers import (
    ResNetConfig,
    ResNetModel,
    SwinConfig,
    SwinForImageClassification,
    ViTConfig,
    ViTForImageClassification,
)

_KINDS = {
    "vit": (
        ViTForImageClassification,
        ViTConfig,
        {
            "image_size": 32,
            "patch_size": 8,
            "hidden_size": 16,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "intermediate_size": 32,
        },
    ),
    "swin": (
        SwinForImageClassification,
        SwinConfig,
        {"image_size": 32, "embed_dim": 8, "depths": [2, 2], "num_heads": [1, 2], "window_size": 4},
    ),
    "resnet": (
        ResNetModel,
        ResNetConfig,
        {"embedding_size": 8, "hidden_sizes": [8, 16, 16, 32], "depths": [1, 1, 1, 1]},
    ),
}


def save_image_model(kind, folder, **changes):
    model_class, config_class, settings = _KINDS[kind]
    model = model_class(config_class(**settings | changes)).eval()
    for parameter in model.parameters():
        parameter.data.add_(0.1 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    return model
