"""Video Swin in the authors' files, in mmaction2's and in torchvision's."""

import math
import re

from ..models.base.base_config import Settings
from .files import Checkpoint, CheckpointError
from .mmaction_settings import mmaction_clip_settings
from .renaming import Conversion, NamedTensors, Renames, count_of, rename

_SSV2_CLASSES, _SSV2_WINDOW = 174, [16, 7, 7]
_LARGEST_WINDOW = 128
TORCHVISION_SETTINGS = {"convention": "torchvision", "paper_clips": 12, "paper_crops": 1}


def swin_renames(block: str, merging: str, *, merges_after: bool = True, stages: int = 8) -> Renames:
    """`block` and `merging` are patterns in which `{stage}` stands for the file's number of a stage."""
    renames: Renames = {
        r".*\.(?:relative_position_index|attn_mask)$": None,
        r"(?:backbone\.)?patch_embed\.proj\.": "video_swin.embeddings.patches.",
        r"(?:backbone\.)?patch_embed\.norm\.": "video_swin.embeddings.norm.",
        r"(?:backbone\.)?norm\d?\.": "video_swin.norm.",
        r"(?:cls_head\.fc_cls|head(?:\.fc)?)\.": "classifier.",
        r"data_preprocessor\.(?:mean|std)$": None,
    }
    for stage in range(stages):
        numbers = {"stage": stage, "even": 2 * stage, "odd": 2 * stage + 1}
        old, new = block.format(**numbers), rf"video_swin.stages.{stage}.layers.\1."
        renames |= {
            old + r"norm1\.": new + "attention_norm.",
            old + r"attn\.relative_position_bias_table$": new + "position_bias.weight",
            old + r"attn\.qkv\.": new + "attention.qkv.",
            old + r"attn\.proj\.": new + "attention.projection.",
            old + r"norm2\.": new + "mlp_norm.",
            old + r"mlp\.(?:fc1|0)\.": new + "mlp.up.",
            old + r"mlp\.(?:fc2|3)\.": new + "mlp.down.",
            merging.format(**numbers): f"video_swin.stages.{stage + merges_after}.merging.",
        }
    return renames


BLOCK = r"(?:backbone\.)?layers\.{stage}\.blocks\.(\d+)\."
MERGING = r"(?:backbone\.)?layers\.{stage}\.downsample\."


def recognises(checkpoint: Checkpoint) -> bool:
    kernels = [tensor for name, tensor in checkpoint.tensors.items() if name.endswith("patch_embed.proj.weight")]
    return any(kernel.ndim == 5 for kernel in kernels)


def convert(checkpoint: Checkpoint, overrides: Settings) -> Conversion:
    source = checkpoint.tensors
    window_length = next(
        (math.isqrt(tensor.numel()) for name, tensor in source.items() if name.endswith("position_index")), None
    )
    if any(name.startswith("features.") for name in source):
        settings = dict(TORCHVISION_SETTINGS)
        tensors = rename(source, swin_renames(r"features\.{even}\.(\d+)\.", r"features\.{odd}\."))
    else:
        is_mmaction2 = any(re.match(r"backbone\.norm\d", name) for name in source)
        settings = {"convention": "mmaction2" if is_mmaction2 else "video_swin"} | mmaction_clip_settings(checkpoint)
        tensors = rename(source, swin_renames(BLOCK, MERGING))
    config = swin_config(tensors) | {"num_labels": len(tensors["classifier.weight"])}
    table_length = len(tensors["video_swin.stages.0.layers.0.position_bias.weight"])
    if window := _window(table_length, window_length):
        config["window_size"] = window
    elif "window_size" not in overrides:
        raise CheckpointError(f"A bias table of {table_length} rows does not tell the window: set window_size.")
    if (config["num_labels"], window) == (_SSV2_CLASSES, _SSV2_WINDOW):
        settings |= {"sampling": "segments", "paper_clips": 1}
    if "num_frames" in settings:
        config["num_frames"] = settings.pop("num_frames")
    return Conversion("video_swin", tensors, config, settings, tensors.old_names)


def swin_config(tensors: NamedTensors) -> Settings:
    width, num_channels, *patch_size = tensors["video_swin.embeddings.patches.weight"].shape
    stages = [
        f"video_swin.stages.{stage}.layers." for stage in range(count_of(tensors, r"video_swin\.stages\.(\d+)\."))
    ]
    return {
        "embed_dim": width,
        "num_channels": num_channels,
        "patch_size": patch_size,
        "depths": [count_of(tensors, re.escape(stage) + r"(\d+)\.") for stage in stages],
        "num_attention_heads": [tensors[f"{stage}0.position_bias.weight"].shape[1] for stage in stages],
        "mlp_ratio": len(tensors["video_swin.stages.0.layers.0.mlp.up.weight"]) / width,
    }


def _window(table_length: int, window_length: int | None) -> list[int] | None:
    """The one window, square in space, that fits the table and the index. Without an index, 7x7 is assumed."""
    sizes = range(1, _LARGEST_WINDOW + 1)
    fitting = [
        [frames, side, side]
        for frames in sizes
        for side in (sizes if window_length else [7])
        if (2 * frames - 1) * (2 * side - 1) ** 2 == table_length and window_length in (None, frames * side * side)
    ]
    return fitting[0] if len(fitting) == 1 else None
