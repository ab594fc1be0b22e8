"""TimeSformer in the authors' files, in mmaction2's and in stock `timesformer` repositories."""

import re

import yaml

from ..models.base.base_config import Settings
from ..models.timesformer.modeling_timesformer import STOCK_RENAMES
from .files import Checkpoint, CheckpointError
from .mmaction_settings import mmaction_clip_settings
from .renaming import Conversion, NamedTensors, Renames, count_of, rename, square_side

_HEAD_WIDTH = 64
_STRIDE_BY_FRAMES = {8: 32, 16: 16, 96: 4}
# The authors' loader leaves Something-Something frames in OpenCV's channel order.
SSV2_SETTINGS = {"sampling": "segments", "channel_order": "bgr"}

_BLOCK, _LAYER = r"blocks\.(\d+)\.", r"timesformer.layers.\1."
OFFICIAL: Renames = {
    r"cls_token$": "timesformer.embeddings.class_token.weight",
    r"pos_embed$": "timesformer.embeddings.positions.weight",
    r"time_embed$": "timesformer.embeddings.times.weight",
    r"patch_embed\.proj(?:ection)?\.": "timesformer.embeddings.patches.",
    _BLOCK + r"temporal_norm1\.": _LAYER + "added_steps.0.norm.",
    _BLOCK + r"temporal_attn\.qkv\.": _LAYER + "added_steps.0.attention.qkv.",
    _BLOCK + r"temporal_attn\.proj\.": _LAYER + "added_steps.0.attention.projection.",
    _BLOCK + r"temporal_fc\.": _LAYER + "added_steps.0.output.",
    _BLOCK + r"norm1\.": _LAYER + "attention_norm.",
    _BLOCK + r"attn\.qkv\.": _LAYER + "attention.qkv.",
    _BLOCK + r"attn\.proj\.": _LAYER + "attention.projection.",
    _BLOCK + r"norm2\.": _LAYER + "mlp_norm.",
    _BLOCK + r"mlp\.fc1\.": _LAYER + "mlp.up.",
    _BLOCK + r"mlp\.fc2\.": _LAYER + "mlp.down.",
    r"norm\.": "timesformer.norm.",
    r"head\.": "classifier.",
}


def _mmaction2_renames(is_divided: bool) -> Renames:
    block = r"backbone\.transformer_layers\.layers\.(\d+)\."
    renames: Renames = {
        block + r"(?:ffns\.0\.norm|norms\.1)\.": _LAYER + "mlp_norm.",
        block + r"(?:attentions\.1\.norm|norms\.0)\.": _LAYER + "attention_norm.",
        block + r"attentions\.0\.norm\.": _LAYER + "added_steps.0.norm.",
        block + r"attentions\.0\.temporal_fc\.": _LAYER + "added_steps.0.output.",
        block + r"ffns\.0\.layers\.0\.0\.": _LAYER + "mlp.up.",
        block + r"ffns\.0\.layers\.1\.": _LAYER + "mlp.down.",
        r"cls_head\.fc_cls\.": "classifier.",
        r"data_preprocessor\.(?:mean|std)$": None,
    }
    for index, ours in enumerate(("added_steps.0.attention", "attention") if is_divided else ("attention",)):
        renames[block + rf"attentions\.{index}\.attn\.in_proj_"] = f"{_LAYER}{ours}.qkv."
        renames[block + rf"attentions\.{index}\.attn\.out_proj\."] = f"{_LAYER}{ours}.projection."
    return renames | {rf"backbone\.{old}": new for old, new in OFFICIAL.items()}


def recognises(checkpoint: Checkpoint) -> bool:
    names = checkpoint.tensors.keys()
    is_bare = "cls_token" in names and ("time_embed" in names or "cfg" in checkpoint.extras)
    return is_bare or bool({"model.cls_token", "backbone.cls_token"} & names)


def convert(checkpoint: Checkpoint, overrides: Settings) -> Conversion:
    if "backbone.cls_token" in checkpoint.tensors:
        settings: Settings = {
            "convention": "mmaction2",
            "image_mean": 0.5,
            "image_std": 0.5,
        } | mmaction_clip_settings(checkpoint)
        is_divided = any("temporal_fc" in name for name in checkpoint.tensors)
        tensors = rename(checkpoint.tensors, _mmaction2_renames(is_divided))
        known: Settings = {"view_merging": "probabilities"}
    else:
        settings = _training_settings(checkpoint.extras.get("cfg"))
        tensors = rename(checkpoint.tensors, {rf"(?:model\.)?{old}": new for old, new in OFFICIAL.items()})
        known = {}
    if "num_frames" in settings:
        known["num_frames"] = settings.pop("num_frames")
    config = known | vit_config(tensors, overrides) | _video_config(tensors)
    settings = {"frame_stride": released_stride(config.get("num_frames", 8))} | settings
    return Conversion("time_sformer", tensors, config, settings, tensors.old_names)


def released_stride(num_frames: int) -> int:
    return _STRIDE_BY_FRAMES.get(num_frames, 32)


def vit_config(tensors: NamedTensors, overrides: Settings) -> Settings:
    width, num_channels, patch_size, _ = tensors["timesformer.embeddings.patches.weight"].shape
    config = {
        "hidden_size": width,
        "num_channels": num_channels,
        "patch_size": patch_size,
        "num_hidden_layers": count_of(tensors, r"timesformer\.layers\.(\d+)\."),
        "intermediate_size": len(tensors["timesformer.layers.0.mlp.up.weight"]),
    }
    if "num_attention_heads" not in overrides:
        if width % _HEAD_WIDTH:
            raise CheckpointError(
                f"The weights do not store their head count at width {width}: set num_attention_heads."
            )
        config["num_attention_heads"] = width // _HEAD_WIDTH
    num_places = tensors["timesformer.embeddings.positions.weight"].shape[1] - 1
    if not isinstance(overrides.get("image_size"), list | tuple) or round(num_places**0.5) ** 2 == num_places:
        config["image_size"] = patch_size * square_side(num_places, "The position table")
    return config


def _video_config(tensors: NamedTensors) -> Settings:
    config: Settings = {"attention_type": "space_only", "num_labels": len(tensors["classifier.weight"])}
    if (times := tensors.get("timesformer.embeddings.times.weight")) is not None:
        config |= {"attention_type": "joint_space_time", "num_frames": times.shape[1]}
    if any(".added_steps." in name for name in tensors):
        config["attention_type"] = "divided_space_time"
    return config


def _training_settings(text: object) -> Settings:
    """What the YAML config in an official training checkpoint says about the clips."""
    if not isinstance(text, str):
        return {}
    try:
        config = yaml.load(text, yaml.BaseLoader)  # builds strings only, whatever tags the text holds
        data, test = config.get("DATA", {}), config.get("TEST", {})
        found = {
            "num_frames": data.get("NUM_FRAMES"),
            "frame_stride": data.get("SAMPLING_RATE"),
            "paper_clips": test.get("NUM_ENSEMBLE_VIEWS"),
            "paper_crops": test.get("NUM_SPATIAL_CROPS"),
        }
        settings: Settings = {name: int(value) for name, value in found.items() if value is not None}
        for name, key in (("image_mean", "MEAN"), ("image_std", "STD")):
            if key in data:
                settings[name] = [float(value) for value in data[key]]
        return settings | (SSV2_SETTINGS if config.get("TRAIN", {}).get("DATASET", "").lower() == "ssv2" else {})
    except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
        raise CheckpointError(f"The training config stored in the checkpoint is damaged: {error}") from error


def convert_stock(checkpoint: Checkpoint, config: Settings, preprocessing: Settings) -> Conversion:
    tensors = NamedTensors()
    for name, tensor in checkpoint.tensors.items():
        new_name = name
        for old, new in STOCK_RENAMES.items():
            new_name = re.sub(old, new, new_name)
        tensors[new_name], tensors.old_names[new_name] = tensor, name
    settings: Settings = {name: preprocessing[name] for name in ("image_mean", "image_std") if name in preprocessing}
    settings["frame_stride"] = released_stride(config.get("num_frames", 8))
    if sum("something" in str(name).lower() for name in config.get("id2label", {}).values()) > 100:
        settings |= SSV2_SETTINGS
    return Conversion("time_sformer", tensors, config, settings, tensors.old_names)
