"""CSWinTT in the authors' files, and ImageNet ResNets as its backbone."""

import re

from ..models.base.base_config import Settings
from .files import Checkpoint, Tensors
from .renaming import Conversion, NamedTensors, Renames, count_of, numbers_in, rename, split_projections

BACKBONE = "cswintt.backbone."


def resnet_renames(prefix: str) -> Renames:
    """From torchvision's and timm's names to those of transformers' ResNet."""
    renames: Renames = {
        prefix + r"conv1\.": BACKBONE + "embedder.embedder.convolution.",
        prefix + r"bn1\.": BACKBONE + "embedder.embedder.normalization.",
    }
    for stage in range(4):
        old, new = prefix + rf"layer{stage + 1}\.(\d+)\.", BACKBONE + rf"encoder.stages.{stage}.layers.\1."
        renames |= {
            old + r"downsample\.0\.": new + "shortcut.convolution.",
            old + r"downsample\.1\.": new + "shortcut.normalization.",
        }
        for index in range(3):
            renames[old + rf"conv{index + 1}\."] = new + f"layer.{index}.convolution."
            renames[old + rf"bn{index + 1}\."] = new + f"layer.{index}.normalization."
    return renames


def resnet_config(tensors: Tensors) -> Settings:
    stages = [BACKBONE + f"encoder.stages.{stage}.layers." for stage in numbers_in(tensors, r".*\.stages\.(\d+)\.")]
    last = 2 if f"{stages[0]}0.layer.2.convolution.weight" in tensors else 1
    return {
        "embedding_size": len(tensors[BACKBONE + "embedder.embedder.convolution.weight"]),
        "layer_type": "bottleneck" if last == 2 else "basic",
        "depths": [count_of(tensors, re.escape(stage) + r"(\d+)\.") for stage in stages],
        "hidden_sizes": [len(tensors[f"{stage}0.layer.{last}.convolution.weight"]) for stage in stages],
    }


def _renames() -> Renames:
    encoder, decoder = r"transformer\.transformer\.(\d+)\.", r"transformer\.transformer_post\.(\d+)\."
    parts = {
        (encoder, r"cswintt.encoder.\1."): {
            "qkv_embedding.": "attention.qkv.",
            "output_linear.": "attention.projection.",
            "feedforward.0.": "mlp.up.",
            "feedforward.3.": "mlp.down.",
            "norm1.": "attention_norm.",
            "norm2.": "mlp_norm.",
        },
        (decoder, r"cswintt.decoder.\1."): {
            "self_attn.in_proj_": "self_qkv.",
            "self_attn.out_proj.": "self_projection.",
            "multihead_attn.in_proj_": "qkv.",
            "multihead_attn.out_proj.": "projection.",
            "linear1.": "mlp.up.",
            "linear2.": "mlp.down.",
            "norm1.": "self_norm.",
            "norm2.": "cross_norm.",
            "norm3.": "mlp_norm.",
        },
    }
    renames: Renames = {
        r".*\.num_batches_tracked$": None,
        **resnet_renames(r"backbone\.0\.body\."),
        **{
            old + re.escape(theirs): new + ours for (old, new), table in parts.items() for theirs, ours in table.items()
        },
        r"bottleneck\.": "cswintt.projection.",
        r"transformer\.rel_bias_table(\d+)$": r"cswintt.planner.tables.\1.weight",
        r"transformer\.post_norm\.": "cswintt.decoder_norm.",
        r"query_embed\.": "cswintt.query_position.",
        r"cls_head\.": "confidence_head.",
    }
    for branch, corner in enumerate(("tl", "br")):
        renames[rf"box_head\.conv5_{corner}\."] = f"corner_head.{branch}.logit."
        for index in range(4):
            renames[rf"box_head\.conv{index + 1}_{corner}\.0\."] = f"corner_head.{branch}.convolutions.{index}."
            renames[rf"box_head\.conv{index + 1}_{corner}\.1\."] = f"corner_head.{branch}.norms.{index}."
    return renames


def recognises(checkpoint: Checkpoint) -> bool:
    return "transformer.transformer.0.qkv_embedding.weight" in checkpoint.tensors


def convert(checkpoint: Checkpoint, overrides: Settings) -> Conversion:
    tensors = rename(checkpoint.tensors, _renames())
    # With one query, self-attention's query and key, and the cross-attention's key bias, cannot affect the output.
    split_projections(tensors, "self_qkv", (None, None, "self_value"))
    split_projections(tensors, "qkv", ("query", "key", "value"), owner=r"cswintt\.decoder\.\d+")
    for name in [name for name in tensors if name.endswith(".key.bias")]:
        del tensors[name]
    tensors["cswintt.projection.weight"] = tensors["cswintt.projection.weight"].flatten(1)
    add_batch_counters(tensors)
    inner_width, width = tensors["cswintt.encoder.0.mlp.up.weight"].shape
    config = {
        "backbone_config": resnet_config(tensors),
        "hidden_size": width,
        "intermediate_size": inner_width,
        "encoder_layers": count_of(tensors, r"cswintt\.encoder\.(\d+)\."),
        "decoder_layers": count_of(tensors, r"cswintt\.decoder\.(\d+)\."),
    }
    return Conversion("cswintt", tensors, config, {}, tensors.old_names)


def add_batch_counters(tensors: NamedTensors) -> None:
    """PyTorch's batch norms store one, which nothing here reads."""
    for name in [name for name in tensors if name.endswith(".running_var")]:
        tensors[name.replace("running_var", "num_batches_tracked")] = tensors[name].new_zeros(()).long()
