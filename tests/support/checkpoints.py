"""A tiny Video Swin in the authors' layout, made without our converter."""

import io
import re

import torch
from torchvision.models.video.swin_transformer import SwinTransformer3d


def official_swin(num_labels=400):
    weights = {}
    for name, tensor in (
        SwinTransformer3d([2, 4, 4], 8, [2, 2], [1, 2], [8, 7, 7], num_classes=num_labels).state_dict().items()
    ):
        name = re.sub(
            r"features\.(\d)\.",
            lambda m: f"layers.{int(m[1]) // 2}.{'downsample' if int(m[1]) % 2 else 'blocks'}.",
            name,
        )
        name = name.replace("mlp.0", "mlp.fc1").replace("mlp.3", "mlp.fc2").replace("head.", "cls_head.fc_cls.")
        weights[name if "cls_head" in name else f"backbone.{name}"] = (
            tensor.view(392, 392) if "index" in name else tensor
        )
    return weights


def file_bytes(content, **options):
    buffer = io.BytesIO()
    torch.save(content, buffer, **options)
    return buffer.getvalue()
