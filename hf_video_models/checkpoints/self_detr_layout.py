"""Self-DETR in the author's training checkpoints."""

import re

from ..models.base.base_config import Settings
from .files import Checkpoint
from .renaming import Conversion, Renames, count_of, rename, split_projections

_FEED_FORWARD = {
    "linear1.": "feed_forward.up.",
    "linear2.": "feed_forward.down.",
    "activation.": "feed_forward.activation.",
}
_LAYERS = {
    "encoder": {
        **_FEED_FORWARD,
        "self_attn.in_proj_": "attention.qkv.",
        "self_attn.out_proj.": "attention.projection.",
        "norm1.": "attention.norm.",
        "norm2.": "feed_forward.norm.",
    },
    "decoder": {
        **_FEED_FORWARD,
        "sa_qcontent_proj.": "self_attention.query.",
        "sa_kcontent_proj.": "self_attention.key.",
        "sa_v_proj.": "self_attention.value.",
        "self_attn.out_proj.": "self_attention.projection.",
        "sa_qpos_proj.": "self_query_position.",
        "sa_kpos_proj.": "self_key_position.",
        "ca_qcontent_proj.": "cross_attention.query.",
        "ca_kcontent_proj.": "cross_attention.key.",
        "ca_v_proj.": "cross_attention.value.",
        "cross_attn.out_proj.": "cross_attention.projection.",
        "ca_qpos_proj.": "cross_query_position.",
        "ca_kpos_proj.": "cross_key_position.",
        "ca_qpos_sine_proj.": "cross_query_centre.",
        "norm1.": "self_attention.norm.",
        "norm2.": "cross_attention.norm.",
        "norm3.": "feed_forward.norm.",
    },
}
_RENAMES: Renames = {
    r"transformer\.decoder\.(?:segment|class)_embed\.": None,  # second names of the heads below
    **{
        rf"transformer\.{stack}\.layers\.(\d+)\.{re.escape(theirs)}": rf"self_detr.{stack}.\1.{ours}"
        for stack, table in _LAYERS.items()
        for theirs, ours in table.items()
    },
    r"transformer\.encoder\.query_scale\.": "self_detr.position_scale.",
    r"transformer\.decoder\.query_scale\.": "self_detr.centre_scale.",
    r"transformer\.decoder\.ref_point_head\.": "self_detr.anchor_position.",
    r"transformer\.decoder\.ref_anchor_head\.": "self_detr.width_guess.",
    r"transformer\.decoder\.norm\.": "self_detr.decoder_norm.",
    r"input_proj\.0\.0\.": "self_detr.projection.",
    r"input_proj\.0\.1\.": "self_detr.input_norm.",
    r"refpoint_embed\.": "self_detr.anchor_logits.",
    r"segment_embed\.": "self_detr.segment_head.",
    r"class_embed\.": "classifier.",
}


def recognises(checkpoint: Checkpoint) -> bool:
    return "refpoint_embed.weight" in checkpoint.tensors


def convert(checkpoint: Checkpoint, overrides: Settings) -> Conversion:
    """The head count is not stored; the author's is the default, 8."""
    tensors = rename(checkpoint.tensors, _RENAMES)
    split_projections(tensors, "qkv", ("query", "key", "value"))
    tensors["self_detr.projection.weight"] = tensors["self_detr.projection.weight"].flatten(1)
    width, feature_size = tensors["self_detr.projection.weight"].shape
    config = {
        "feature_size": feature_size,
        "hidden_size": width,
        "intermediate_size": len(tensors["self_detr.encoder.0.feed_forward.up.weight"]),
        "encoder_layers": count_of(tensors, r"self_detr\.encoder\.(\d+)\."),
        "decoder_layers": count_of(tensors, r"self_detr\.decoder\.(\d+)\."),
        "num_queries": len(tensors["self_detr.anchor_logits.weight"]),
        "num_labels": len(tensors["classifier.weight"]),
    }
    return Conversion("self_detr", tensors, config, {}, tensors.old_names)
