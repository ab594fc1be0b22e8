"""Reading an image ViT, Swin or ResNet, in transformers' or timm's form, under the names of our video models."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import torch
from transformers import CLIPVisionConfig

from ..models.base.base_config import Settings
from . import cswintt_layout, timesformer_layouts, video_swin_layouts
from .files import CheckpointError, Tensors, read_checkpoint
from .labels import label_settings
from .renaming import NamedTensors, Renames, join_projections, rename
from .repositories import Repository

_VIT_HUGE_HEADS = {1280: 16}  # every other published width has heads of 64 channels


def _layer_renames(old: str, new: str) -> Renames:
    """One transformer layer, as transformers saves it and as it holds it in memory."""
    attention = old + r"attention\.(?:attention\.|self\.)?"
    return {
        old + r"layernorm_before\.": new + "attention_norm.",
        **{
            attention + rf"(?:{part}|{part[0]}_proj)\.": f"{new}attention.{part}." for part in ("query", "key", "value")
        },
        attention + r"(?:output\.dense|o_proj)\.": new + "attention.projection.",
        attention + r"(?:relative_position_bias\.)?relative_position_bias_table$": new + "position_bias.weight",
        old + r"layernorm_after\.": new + "mlp_norm.",
        old + r"(?:intermediate\.dense|mlp\.fc1)\.": new + "mlp.up.",
        old + r"(?:output\.dense|mlp\.fc2)\.": new + "mlp.down.",
    }


_TRANSFORMERS_VIT: Renames = {
    r"embeddings\.cls_token$": "timesformer.embeddings.class_token.weight",
    r"embeddings\.position_embeddings$": "timesformer.embeddings.positions.weight",
    r"embeddings\.patch_embeddings\.projection\.": "timesformer.embeddings.patches.",
    **_layer_renames(r"(?:encoder\.layer|layers)\.(\d+)\.", r"timesformer.layers.\1."),
    r"layernorm\.": "timesformer.norm.",
    r"classifier\.": "classifier.",
    r"pooler\.|embeddings\.mask_token$": None,
}


_DINOV2: Renames = {
    **{
        rf"(?:encoder\.layer|layers)\.(\d+)\.{old}": rf"timesformer.layers.\1.{new}"
        for old, new in {
            r"norm1\.": "attention_norm.",
            r"norm2\.": "mlp_norm.",
            r"layer_scale1\.lambda1$": "attention_scale.weight",
            r"layer_scale2\.lambda1$": "mlp_scale.weight",
        }.items()
    },
    r"classifier\.": None,  # it also reads the mean of the patches
    **{old: new for old, new in _TRANSFORMERS_VIT.items() if new != "classifier."},
}

_CLIP_LAYER = {
    r"layer_norm1\.": "attention_norm.",
    **{rf"self_attn\.{part[0]}_proj\.": f"attention.{part}." for part in ("query", "key", "value")},
    r"self_attn\.out_proj\.": "attention.projection.",
    r"layer_norm2\.": "mlp_norm.",
    r"mlp\.fc1\.": "mlp.up.",
    r"mlp\.fc2\.": "mlp.down.",
}
_CLIP: Renames = {
    r"embeddings\.class_embedding$": "timesformer.embeddings.class_token.weight",
    r"embeddings\.position_embedding\.": "timesformer.embeddings.positions.",
    r"embeddings\.patch_embedding\.": "timesformer.embeddings.patches.",
    r"pre_la(?:yr|yer)norm\.": "timesformer.embeddings.norm.",
    **{rf"encoder\.layers\.(\d+)\.{old}": rf"timesformer.layers.\1.{new}" for old, new in _CLIP_LAYER.items()},
    r"post_layernorm\.": "timesformer.norm.",
    r"text_model\.|(?:text|visual)_projection\.|logit_scale$|classifier\.|embeddings\.position_ids$": None,
}
# Those whose processors resize bicubically, and the config setting that each needs.
_STRONG_TYPES = {"dinov2": "layer_scale", "clip": "embedding_norm", "clip_vision_model": "embedding_norm"}


def _transformers_swin() -> Renames:
    renames: Renames = {
        r".*\.relative_position_index$": None,
        r"embeddings\.patch_embeddings\.projection\.": "video_swin.embeddings.patches.",
        r"embeddings\.norm\.": "video_swin.embeddings.norm.",
        r"layernorm\.": "video_swin.norm.",
        r"classifier\.": "classifier.",
    }
    for stage in range(8):
        renames |= _layer_renames(
            rf"encoder\.layers\.{stage}\.blocks\.(\d+)\.", rf"video_swin.stages.{stage}.layers.\1."
        )
        renames[rf"encoder\.layers\.{stage}\.downsample\."] = f"video_swin.stages.{stage + 1}.merging."
    return renames


@dataclass
class ImageModel:
    source: str
    tensors: Tensors
    settings: Settings  # transformers' config, or timm's
    normalisation: Settings
    provenance: Settings
    # Where they differ from a plain ViT's: the picture size that it is used at, and how pictures are resized.
    usual: Settings = field(default_factory=dict)

    @classmethod
    def read(cls, source: str | os.PathLike) -> ImageModel:
        if Path(source).is_file():
            return cls(str(source), read_checkpoint(Path(source)).tensors, {}, {}, {})
        repository = Repository(source)
        timm = repository.config.get("pretrained_cfg", {})
        preprocessing = {f"image_{name}": timm[name] for name in ("mean", "std") if name in timm}
        preprocessing = preprocessing or repository.json("preprocessor_config.json")
        normalisation: Settings = {
            name: preprocessing[name] for name in ("image_mean", "image_std") if name in preprocessing
        }
        settings, usual = repository.config, {}
        if settings.get("model_type") in _STRONG_TYPES:
            crop = preprocessing.get("crop_size")
            usual = {"convention": "transformers_bicubic"}
            usual |= {"image_size": crop["height"] if isinstance(crop, dict) else crop} if crop else {}
        if settings.get("model_type") in ("clip", "clip_vision_model"):  # whose file leaves out default settings
            settings = CLIPVisionConfig().to_dict() | settings.get("vision_config", settings)
            settings["model_type"] = "clip"
        return cls(
            str(source), repository.checkpoint().tensors, settings, normalisation, repository.provenance(), usual
        )

    def as_vit(self) -> tuple[NamedTensors, Settings]:
        """Tensors and config of a space-only TimeSformer."""
        model_type = self.settings.get("model_type")
        if model_type in ("vit", *_STRONG_TYPES):
            tensors = self._transformers_vit(model_type)
            num_heads = self.settings.get("num_attention_heads", 12)
        elif "cls_token" in self.tensors:
            tensors = rename(self.tensors, timesformer_layouts.OFFICIAL)
            width = len(tensors["timesformer.norm.weight"])
            num_heads = self.settings.get("model_args", {}).get("num_heads", _VIT_HUGE_HEADS.get(width, width // 64))
        else:
            raise self.wrong_kind("ViT, DINOv2 or CLIP", "google/vit-base-patch16-224")
        heads = {"num_attention_heads": num_heads}
        size = {"image_size": self.settings["image_size"]} if "image_size" in self.settings else {}
        added = {_STRONG_TYPES[model_type]: True} if model_type in _STRONG_TYPES else {}
        config = size | timesformer_layouts.vit_config(tensors, heads | size) | heads | self._common(tensors)
        return tensors, config | added

    def _transformers_vit(self, model_type: str) -> NamedTensors:
        if model_type in ("vit", "dinov2"):
            return self._renamed(model_type, _DINOV2 if model_type == "dinov2" else _TRANSFORMERS_VIT)
        tensors, prefix = self._renamed("vision_model", _CLIP), "timesformer.embeddings."
        tensors[prefix + "class_token.weight"] = tensors[prefix + "class_token.weight"][None, None]
        tensors[prefix + "positions.weight"] = tensors[prefix + "positions.weight"][None]
        tensors[prefix + "patches.bias"] = torch.zeros_like(tensors[prefix + "norm.bias"])
        return tensors

    def as_swin(self) -> tuple[NamedTensors, Settings]:
        """Tensors and config of a Video Swin whose patches and windows lack the time axis."""
        if self.settings.get("model_type") == "swin":
            tensors = self._renamed("swin", _transformers_swin())
        elif "layers.0.blocks.0.attn.relative_position_bias_table" in self.tensors:
            merges_after = "layers.0.downsample.norm.weight" in self.tensors  # newer timm merges before a stage
            renames = video_swin_layouts.swin_renames(
                video_swin_layouts.BLOCK, video_swin_layouts.MERGING, merges_after=merges_after
            )
            tensors = rename(self.tensors, renames)
        else:
            raise self.wrong_kind("Swin", "microsoft/swin-tiny-patch4-window7-224")
        size = self.settings.get("image_size") or self.settings.get("pretrained_cfg", {}).get("input_size", [224])[-1]
        return tensors, video_swin_layouts.swin_config(tensors) | {"image_size": size} | self._common(tensors)

    def as_resnet(self) -> tuple[NamedTensors, Settings]:
        """Tensors and config of CSWinTT's backbone, with all stages."""
        renames: Renames = {r"(?:fc|classifier)\.|.*\.num_batches_tracked$": None}
        if self.settings.get("model_type") == "resnet":
            renames[r"(?:resnet\.)?"] = cswintt_layout.BACKBONE
        elif "layer1.0.conv1.weight" in self.tensors:
            renames |= cswintt_layout.resnet_renames("")
        else:
            raise self.wrong_kind("ResNet", "microsoft/resnet-50")
        tensors = rename(self.tensors, renames)
        strides = {
            name: self.settings[name]
            for name in ("downsample_in_first_stage", "downsample_in_bottleneck")
            if name in self.settings
        }
        return tensors, cswintt_layout.resnet_config(tensors) | strides

    def wrong_kind(self, kind: str, example: str) -> CheckpointError:
        found = self.settings.get("model_type") or self.settings.get("architecture") or "something else"
        return CheckpointError(
            f"This architecture starts from a {kind}, such as {example}, but {self.source} is {found}."
        )

    def _renamed(self, prefix: str, renames: Renames) -> NamedTensors:
        tensors = rename(self.tensors, {rf"(?:{prefix}\.)?(?:{old})": new for old, new in renames.items()})
        join_projections(tensors, r".*\.attention", ("query", "key", "value"), "qkv")
        return tensors

    def _common(self, tensors: Tensors) -> Settings:
        config: Settings = {
            name: self.settings[name] for name in ("layer_norm_eps", "hidden_act") if name in self.settings
        }
        config["num_labels"] = len(tensors["classifier.weight"]) if "classifier.weight" in tensors else 2
        numbered = {int(index): name for index, name in self.settings.get("id2label", {}).items()}
        names = self.settings.get("label_names") or [numbered[index] for index in sorted(numbered)]
        if "classifier.weight" in tensors and len(names) == config["num_labels"]:
            config |= label_settings(names)
        return config
