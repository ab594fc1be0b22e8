"""Fitting an image model's weights to a video model. Each function returns a config and the tensors it can fill."""

import math
import re

import torch
from torch.nn import functional

from ..models.base.base_config import Settings, VideoConfig, require_choice
from ..models.cswintt.configuration_cswintt import CSWinTTConfig
from ..models.layers.layers import resize_positions
from ..models.mtv.configuration_mtv import MTVConfig
from ..models.timesformer.configuration_timesformer import ATTENTION_SCHEMES, TimeSformerConfig
from ..models.video_swin.configuration_video_swin import VideoSwinConfig
from ..models.video_swin.modeling_video_swin import resize_bias_table
from .files import Tensors
from .image_models import ImageModel

Inflated = tuple[VideoConfig, Tensors]

_OTHER_STEPS_BIAS = math.log(0.01)  # the paper's -4.6
_VIT = "timesformer.embeddings."
_EXTRAS = ("layer_scale", "embedding_norm")


def _with_time(kernel: torch.Tensor, frames: int, patch_init: str) -> torch.Tensor:
    require_choice("patch_init", patch_init, ("inflate", "center"))
    weights = torch.full((frames,), 1 / frames) if patch_init == "inflate" else torch.eye(frames)[frames // 2]
    return kernel[:, :, None] * weights[:, None, None]


def _resized_kernel(kernel: torch.Tensor, size: list[int]) -> torch.Tensor:
    """Scaled, so that a flat patch gives about the same token at the new size."""
    resized = functional.interpolate(kernel.float(), size, mode="bilinear", align_corners=True)
    return resized * (kernel[0, 0].numel() / math.prod(size))


def _vit_positions(tensors: Tensors, vit: Settings, plane: tuple[int, ...]) -> torch.Tensor:
    old_plane = TimeSformerConfig(image_size=vit["image_size"], patch_size=vit["patch_size"]).grid_size
    return resize_positions(tensors[_VIT + "positions.weight"][0], old_plane, plane, "bicubic")[None]


def inflate_timesformer(image_models: list[ImageModel], settings: Settings) -> Inflated:
    """Each added attention starts as a copy of the ViT's; the zeros that follow it hide it at first."""
    tensors, vit = _only(image_models).as_vit()
    config = TimeSformerConfig(**_merged(vit, settings))
    tensors[_VIT + "patches.weight"] = _resized_kernel(tensors[_VIT + "patches.weight"], [config.patch_size] * 2)
    tensors[_VIT + "positions.weight"] = _vit_positions(tensors, vit, config.grid_size)
    if config.position_embeddings == "none":
        del tensors[_VIT + "positions.weight"]
    for name in list(tensors):
        if match := re.fullmatch(r"(.*\.layers\.\d+)\.(?:attention_(norm\..*)|(attention\..*))", name):
            for step in range(len(ATTENTION_SCHEMES[config.attention_type][0])):
                tensors[f"{match[1]}.added_steps.{step}.{match[2] or match[3]}"] = tensors[name]
    return config, _within_depth(tensors, config.num_hidden_layers)


def inflate_video_swin(
    image_models: list[ImageModel], settings: Settings, patch_init: str = "inflate", bias_init: str = "duplicate"
) -> Inflated:
    require_choice("bias_init", bias_init, ("duplicate", "center"))
    tensors, swin = _only(image_models).as_swin()
    tables = [name for name in tensors if name.endswith("position_bias.weight")]

    def image_window(name: str) -> tuple[int, int, int]:
        side = (math.isqrt(len(tensors[name])) + 1) // 2
        return 1, side, side

    side = max(image_window(name)[1] for name in tables)
    video = {"patch_size": [2, *swin["patch_size"]], "window_size": [8, side, side], "scramble_shrunk_bias": False}
    config = VideoSwinConfig(**_merged(swin | video, settings))
    kernel = _resized_kernel(tensors["video_swin.embeddings.patches.weight"], config.patch_size[1:])
    tensors["video_swin.embeddings.patches.weight"] = _with_time(kernel, config.patch_size[0], patch_init)
    steps = config.attention_window[0]
    for name in tables:
        table = resize_bias_table(tensors[name], image_window(name), config.attention_window).unflatten(
            0, (2 * steps - 1, -1)
        )
        if bias_init == "center":
            table[torch.arange(len(table)) != steps - 1] = _OTHER_STEPS_BIAS
        tensors[name] = table.flatten(0, 1)
    return config, tensors


def inflate_mtv(image_models: list[ImageModel], settings: Settings, patch_init: str = "center") -> Inflated:
    """One ViT for each view, coarsest first, or one for all. Their final norms and heads are dropped."""
    vits = [model.as_vit() for model in image_models]
    if len(vits) == 1:
        vits *= len(settings.get("tubelet_sizes") or MTVConfig().tubelet_sizes)
    per_view = {
        "hidden_sizes": "hidden_size",
        "num_attention_heads": "num_attention_heads",
        "intermediate_sizes": "intermediate_size",
        "depths": "num_hidden_layers",
    }
    views = {ours: [vit[theirs] for _, vit in vits] for ours, theirs in per_view.items()}
    views["tubelet_sizes"] = [
        [2 ** (len(vits) - index), *[vit["patch_size"]] * 2] for index, (_, vit) in enumerate(vits)
    ]
    finest = vits[-1][1]
    shared: Settings = {
        name: finest[name] for name in ("image_size", "num_channels", "layer_norm_eps", *_EXTRAS) if name in finest
    }
    if any(vit.get(name) != finest.get(name) for _, vit in vits for name in _EXTRAS):
        raise ValueError("MTV's views start from one kind of image model: all from ViT, from DINOv2 or from CLIP.")
    shared |= {"hidden_act": finest.get("hidden_act", "gelu")} | (
        {} if settings.get("head_sizes") else {"num_labels": 2}
    )
    config = MTVConfig(**_merged(views | shared, settings))

    inflated: Tensors = {}
    for index, ((tensors, vit), grid, tubelet) in enumerate(zip(vits, config.grids, config.tubelet_sizes, strict=True)):
        view = {
            name.removeprefix("timesformer."): tensor
            for name, tensor in _within_depth(tensors, config.depths[index]).items()
            if ".layers." in name
        }
        kernel = _resized_kernel(tensors[_VIT + "patches.weight"], tubelet[1:])
        view["patches.weight"] = _with_time(kernel, tubelet[0], patch_init)
        view["patches.bias"] = tensors[_VIT + "patches.bias"]
        view["positions.weight"] = _vit_positions(tensors, vit, grid[1:])[:, 1 - config.num_class_tokens :]
        view |= {name.removeprefix(_VIT): tensors[name] for name in tensors if name.startswith(_VIT + "norm.")}
        if config.has_class_tokens:
            view["class_tokens.weight"] = tensors[_VIT + "class_token.weight"][None].expand(-1, grid[0], -1, -1)
        inflated |= {f"mtv.views.{index}.{name}": tensor for name, tensor in view.items()}
    return config, inflated


def inflate_cswintt(image_models: list[ImageModel], settings: Settings, backbone_stages: int = 3) -> Inflated:
    """Three stages give tokens of 16 pixels, two give tokens of 8."""
    tensors, resnet = _only(image_models).as_resnet()
    require_choice("backbone_stages", backbone_stages, range(1, len(resnet["depths"]) + 1))
    resnet |= {name: resnet[name][:backbone_stages] for name in ("depths", "hidden_sizes")}
    return CSWinTTConfig(**{"backbone_config": resnet} | settings), _within_depth(tensors, backbone_stages, "stages")


def _only(image_models: list[ImageModel]) -> ImageModel:
    if len(image_models) != 1:
        raise ValueError(f"This architecture starts from one image model, got {len(image_models)}.")
    return image_models[0]


def _merged(from_image: Settings, settings: Settings) -> Settings:
    label_keys = {"num_labels", "id2label", "label2id"}
    replaced = label_keys if label_keys & settings.keys() else set()
    return {name: value for name, value in from_image.items() if name not in replaced} | settings


def _within_depth(tensors: Tensors, depth: int, unit: str = "layers") -> Tensors:
    """A shallower model takes the image model's first layers."""
    numbers = {name: re.search(rf"\.{unit}\.(\d+)\.", name) for name in tensors}
    return {name: tensors[name] for name, number in numbers.items() if number is None or int(number[1]) < depth}
