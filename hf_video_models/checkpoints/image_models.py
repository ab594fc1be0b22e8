"""Reading an image ViT, Swin or ResNet, in transformers' or timm's form, under the names of our video models."""

import os
from dataclasses import dataclass
from pathlib import Path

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

    @classmethod
    def read(cls, source: str | os.PathLike) -> "ImageModel":
        if Path(source).is_file():
            return cls(str(source), read_checkpoint(Path(source)).tensors, {}, {}, {})
        repository = Repository(source)
        timm = repository.config.get("pretrained_cfg", {})
        preprocessing = {f"image_{name}": timm[name] for name in ("mean", "std") if name in timm}
        preprocessing = preprocessing or repository.json("preprocessor_config.json")
        normalisation: Settings = {
            name: preprocessing[name] for name in ("image_mean", "image_std") if name in preprocessing
        }
        return cls(
            str(source), repository.checkpoint().tensors, repository.config, normalisation, repository.provenance()
        )

    def as_vit(self) -> tuple[NamedTensors, Settings]:
        """Tensors and config of a space-only TimeSformer."""
        if self.settings.get("model_type") == "vit":
            tensors = self._renamed("vit", _TRANSFORMERS_VIT)
            num_heads = self.settings.get("num_attention_heads", 12)
        elif "cls_token" in self.tensors:
            tensors = rename(self.tensors, timesformer_layouts.OFFICIAL)
            width = len(tensors["timesformer.norm.weight"])
            num_heads = self.settings.get("model_args", {}).get("num_heads", _VIT_HUGE_HEADS.get(width, width // 64))
        else:
            raise self.wrong_kind("ViT", "google/vit-base-patch16-224")
        heads = {"num_attention_heads": num_heads}
        size = {"image_size": self.settings["image_size"]} if "image_size" in self.settings else {}
        return tensors, size | timesformer_layouts.vit_config(tensors, heads | size) | heads | self._common(tensors)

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
