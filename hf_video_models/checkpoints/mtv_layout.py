"""MTV in the authors' Flax files."""

import math
import re
from typing import Any

import torch

from ..models.base.base_config import Settings
from .files import Checkpoint, CheckpointError, Tensors
from .renaming import Conversion, NamedTensors, Renames, count_of, join_projections, numbers_in, rename, square_side

_EPIC_KITCHENS_HEADS = [300, 97]

_PLAIN, _CROSS = r"MultiviewEncoder/encoderblock_(\d+)_view(\d+)/", r"MultiviewEncoder/cross_view_encoderblock_(\d+)/"
_VIEW_LAYER = r"mtv.views.\2.layers.\1."
# For each part of a layer: its name in an ordinary block, in a cross-view block, and here.
_PARTS = (
    ("LayerNorm_0", "msa_ln", "attention_norm"),
    ("MultiHeadDotProductAttention_0", "msa", "attention"),
    ("LayerNorm_1", "mlp_ln", "mlp_norm"),
    ("MlpBlock_0", "mlp", "mlp"),
)
_RENAMES: Renames = {
    r"embedding_view(\d+)/": r"mtv.views.\1.patches.",
    r"cls_view(\d+)$": r"mtv.views.\1.class_tokens.weight",
    r"MultiviewEncoder/posembed_input_view(\d+)/pos_embedding$": r"mtv.views.\1.positions.weight",
    **{f"{_PLAIN}{plain}/": f"{_VIEW_LAYER}{ours}." for plain, _, ours in _PARTS},
    **{rf"{_CROSS}{cross}_view(\d+)/": f"{_VIEW_LAYER}{ours}." for _, cross, ours in _PARTS},
    _CROSS + r"cross_attention_ln_view(\d+)/": r"mtv.fusions.\1.norms.\2.",
    _CROSS + r"cross_attention_view(\d+)_\d+/": r"mtv.fusions.\1.attentions.\2.",
    r"bottleneck$": "mtv.bottleneck.weight",
    r"MultiviewEncoder/bottleneck_linear_(\d+)_view(\d+)/": r"mtv.fusions.\1_\2.",
    r"global_encoder_linear_view(\d+)/": r"mtv.global_encoder.projections.\1.",
    r"cls_global$": "mtv.global_encoder.class_token.weight",
    r"global_encoder/posembed_input/pos_embedding$": "mtv.global_encoder.positions.weight",
    **{
        rf"global_encoder/encoderblock_(\d+)/{plain}/": rf"mtv.global_encoder.layers.\1.{ours}."
        for plain, _, ours in _PARTS
    },
    r"global_encoder/encoder_norm/": "mtv.global_encoder.norm.",
    r"output_projection/": "classifier.",
}
_LEAVES = {"kernel": "weight", "scale": "weight", "out": "projection", "Dense_0": "up", "Dense_1": "down"}


def recognises(checkpoint: Checkpoint) -> bool:
    return "embedding_view0/kernel" in checkpoint.tensors


def convert(checkpoint: Checkpoint, overrides: Settings) -> Conversion:
    flax = rename(checkpoint.tensors, _RENAMES)
    config = _views(flax)
    config |= _fusion(flax, config) | _global_encoder(flax)
    config |= _clip_shape(flax, config, overrides)
    settings = {}
    num_logits = len(flax["classifier.bias"])
    if overrides.get("head_sizes", num_logits == sum(_EPIC_KITCHENS_HEADS)):
        config["head_sizes"] = _EPIC_KITCHENS_HEADS
        settings = {"frame_stride": 1, "paper_crops": 1}
    else:
        config["num_labels"] = num_logits

    tensors = NamedTensors()
    for name in list(flax):
        new_name = ".".join(_LEAVES.get(word, word) for word in re.split(r"[./]", name))
        tensors[new_name], tensors.old_names[new_name] = _as_torch(name, flax.pop(name)), flax.old_names[name]
    join_projections(tensors, r".*\.attention", ("query", "key", "value"), "qkv")
    join_projections(tensors, r".*\.attentions\.\d+", ("key", "value"), "key_value")
    return Conversion("mtv", tensors, config, settings, tensors.old_names)


def _as_torch(name: str, tensor: torch.Tensor) -> torch.Tensor:
    """Flax kernels have their inputs first, and heads on an axis of their own."""
    if name.endswith("bias"):
        return tensor.flatten()
    if not name.endswith("kernel"):
        return tensor
    if tensor.ndim == 5:
        return tensor.permute(4, 3, 0, 1, 2).contiguous()
    return (tensor.flatten(0, -2) if name.endswith("out/kernel") else tensor.flatten(1)).T.contiguous()


def _views(flax: Tensors) -> Settings:
    views = [f"mtv.views.{index}." for index in range(count_of(flax, r"mtv\.views\.(\d+)\."))]
    return {
        "num_channels": flax["mtv.views.0.patches.kernel"].shape[3],
        "tubelet_sizes": [list(flax[f"{view}patches.kernel"].shape[:3]) for view in views],
        "hidden_sizes": [len(flax[f"{view}patches.bias"]) for view in views],
        "num_attention_heads": [len(flax[f"{view}layers.0.attention.query/bias"]) for view in views],
        "intermediate_sizes": [len(flax[f"{view}layers.0.mlp.Dense_0/bias"]) for view in views],
        "depths": [count_of(flax, re.escape(view) + r"layers\.(\d+)\.") for view in views],
    }


def _fusion(flax: Tensors, views: Settings) -> Settings:
    layers, widths = numbers_in(flax, r"mtv\.fusions\.(\d+)"), views["hidden_sizes"]
    if (bottleneck := flax.get("mtv.bottleneck.weight")) is not None:
        config = {"fusion": "bottleneck", "num_bottleneck_tokens": bottleneck.shape[2]}
        if widths[0] == widths[-1]:  # no projection shows where, or in which direction, the tokens pass
            return config | {"fusion_layers": None, "fusion_order": None}
        order = "descending" if bottleneck.shape[3] == widths[-1] else "ascending"
        return config | {"fusion_layers": layers, "fusion_order": order}
    if not layers:
        return {"fusion": "none"}
    queries = numbers_in(flax, rf"mtv\.fusions\.{layers[0]}\.attentions\.(\d+)\.")
    shapes = {view: flax[f"mtv.fusions.{layers[0]}.attentions.{view}.query/bias"].shape for view in queries}
    own_shape = all(
        (shape[0], math.prod(shape)) == (views["num_attention_heads"][view], widths[view])
        for view, shape in shapes.items()
    )
    return {
        "fusion": "cross_view_attention",
        "fusion_layers": layers,
        "fusion_order": "descending" if 0 in queries else "ascending",
        "cross_attention_shape": "query" if own_shape else "key",
    }


def _global_encoder(flax: Tensors) -> Settings:
    config = {
        "global_depth": count_of(flax, r"mtv\.global_encoder\.layers\.(\d+)\."),
        "global_num_attention_heads": len(flax["mtv.global_encoder.layers.0.attention.query/bias"]),
        "global_intermediate_size": len(flax["mtv.global_encoder.layers.0.mlp.Dense_0/bias"]),
        "pooling": "token" if "mtv.global_encoder.class_token.weight" in flax else None,
    }
    if (projection := flax.get("mtv.global_encoder.projections.0.bias")) is not None:
        config |= {"merge_axis": "time", "global_hidden_size": len(projection)}
    return config


def _clip_shape(flax: Tensors, config: Settings, overrides: Settings) -> Settings:
    unknown = [name for name, value in config.items() if value is None and name not in overrides]
    if unknown:
        raise CheckpointError(f"These weights do not tell {' and '.join(unknown)}: set it.")
    class_rows = config["pooling"] == "token"
    lengths = [size[0] for size in config["tubelet_sizes"]]
    global_length = flax["mtv.global_encoder.positions.weight"].shape[1] - class_rows
    steps_per_frame = (sum if config.get("merge_axis") == "time" else max)([1 / length for length in lengths])
    shape: Settings = {"num_frames": round(global_length / steps_per_frame)}

    def positions(size: Any) -> list[int]:
        height, width = (size, size) if isinstance(size, int) else size
        return [(height // h) * (width // w) for _, h, w in config["tubelet_sizes"]]

    stored = [flax[f"mtv.views.{view}.positions.weight"].shape[1] - class_rows for view in range(len(lengths))]
    if "image_size" not in overrides or positions(overrides["image_size"]) != stored:
        _, patch_height, patch_width = config["tubelet_sizes"][0]
        side = square_side(stored[0], "The position table")
        shape["image_size"] = (
            side * patch_height if patch_height == patch_width else [side * patch_height, side * patch_width]
        )
    return shape
