"""What a stock processor does to pixels, as settings of ours."""

import math
from collections.abc import Mapping

import numpy as np
from PIL import Image
from transformers import AutoImageProcessor, AutoVideoProcessor, BaseImageProcessor, BaseVideoProcessor

from ..files.model_folders import PROCESSOR_NAMES
from ..files.ownership import CLIP_SETTINGS_KEY
from ..models.base.base_config import Settings
from .files import CheckpointError
from .quiet import without_load_reports
from .repositories import Repository

type StockProcessor = BaseImageProcessor | BaseVideoProcessor

_RESAMPLINGS = {Image.Resampling.BILINEAR: "bilinear", Image.Resampling.BICUBIC: "bicubic"}
_PROBE_SIDE = 32
_CONVNEXT_SQUEEZES_FROM = 384


def read_stock_processor(repository: Repository, *, is_for_video: bool) -> StockProcessor:
    auto_class = AutoVideoProcessor if is_for_video else AutoImageProcessor
    try:
        with without_load_reports():
            return auto_class.from_pretrained(repository.source, trust_remote_code=False, **repository.hub_options)
    except (OSError, ValueError) as error:
        raise CheckpointError(
            "The size and scale of the model's pixels are unknown, because it has no processor that transformers can "
            "load. Save its processor into its folder."
        ) from error


def stock_files(processor: StockProcessor, repository: Repository | None) -> dict[str, dict]:
    """The processor's files as they were saved, by name."""
    saved = {name: repository.json(name) for name in PROCESSOR_NAMES} if repository else {}
    name = PROCESSOR_NAMES[1] if isinstance(processor, BaseVideoProcessor) else PROCESSOR_NAMES[0]
    return {name: content for name, content in saved.items() if content} or {name: processor.to_dict()}


def our_clip_settings(processor: StockProcessor) -> Settings:
    """Those that we saved along with it, when its model was fine-tuned."""
    return dict(getattr(processor, CLIP_SETTINGS_KEY, None) or {})


def pixel_settings(processor: StockProcessor) -> Settings:
    """The crop and the normalisation are measured, since some processors have rules that no setting shows."""
    black, white = (_processed(processor, level) for level in (0, 255))
    slope = (white - black).mean((1, 2))
    height, width = black.shape[1:]
    return {
        "crop_size": height if height == width else [height, width],
        "image_mean": (-black.mean((1, 2)) / slope).round(6).tolist(),
        "image_std": (1 / slope).round(6).tolist(),
    } | (_timm_resizing(processor.data_config) if hasattr(processor, "data_config") else _resizing(processor))


def _processed(processor: StockProcessor, level: int) -> np.ndarray:
    """A flat picture after the processor: (3, height, width)."""
    picture = np.full((_PROBE_SIDE, _PROBE_SIDE, 3), level, np.uint8)
    if isinstance(processor, BaseVideoProcessor):
        inputs = processor([picture[None]], do_sample_frames=False, return_tensors="pt")
    else:
        inputs = processor([Image.fromarray(picture)], return_tensors="pt")
    pixels = next(value for name, value in inputs.items() if name.startswith("pixel_values"))
    return pixels.flatten(0, -4)[0].double().numpy()


def _resizing(processor: StockProcessor) -> Settings:
    size = {name: value for name, value in dict(processor.size).items() if value}
    resampling = _RESAMPLINGS.get(processor.resample)
    if not processor.do_resize or resampling is None or size.keys() not in ({"shortest_edge"}, {"height", "width"}):
        raise CheckpointError("Only processors that resize to a fixed size, bilinear or bicubic, are supported.")
    edge, keep_aspect = min(size.values()), "shortest_edge" in size
    if share := getattr(processor, "crop_pct", None):
        keep_aspect = edge < _CONVNEXT_SQUEEZES_FROM
        edge = int(edge / share) if keep_aspect else edge
    return {"shortest_edge": edge, "keep_aspect": keep_aspect, "convention": f"transformers_{resampling}"}


def _timm_resizing(settings: Mapping) -> Settings:
    if settings["crop_mode"] == "border" or settings["interpolation"] not in _RESAMPLINGS.values():
        raise CheckpointError("Only timm models that crop or squeeze, bilinear or bicubic, are supported.")
    return {
        "shortest_edge": math.floor(min(settings["input_size"][1:]) / settings["crop_pct"]),
        "keep_aspect": settings["crop_mode"] != "squash",
        "convention": f"timm_{settings['interpolation']}",
    }
