"""Saving a wrapped stock classifier as the stock model that it came as."""

import copy
import os
from collections.abc import Mapping
from typing import Any

import torch

from ..base.pretrained import VideoPreTrainedModel
from ..base.saved_code import saving_folder

_STOCK_PREFIX = "hub_encoder.tower.stock."
_CARRIED_SETTINGS = ("id2label", "label2id", "problem_type", "num_frames", "weights_license", "weights_origin")


def save_as_stock(
    model: VideoPreTrainedModel, folder: str | os.PathLike, is_main_process: bool, **settings: Any
) -> None:
    weights: Mapping[str, torch.Tensor] = settings.pop("state_dict", None) or model.state_dict()
    own = {name.removeprefix(_STOCK_PREFIX): tensor for name, tensor in weights.items()}
    config = model.config
    # A stock regression has no setting for its targets' scale, so the scale goes into the layer.
    own["classifier.weight"] = own["classifier.weight"] * config.target_std
    own["classifier.bias"] = own["classifier.bias"] * config.target_std + config.target_mean

    stock = copy.copy(model.base_model.tower.stock)
    stock.config = copy.deepcopy(stock.config)
    stock.config.update({name: getattr(config, name) for name in _CARRIED_SETTINGS})
    with saving_folder(folder, settings.get("push_to_hub", False)) as staged:
        if is_main_process:
            model.trained_on.save(staged)
        stock.save_pretrained(staged, is_main_process, state_dict=own, **settings)
