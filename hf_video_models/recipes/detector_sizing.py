"""Suiting a new detector with dense proposals to its data: its step, window, levels and feature statistics."""

import math

import numpy as np
import torch

from ..data.rows import VideoDataset, rows_of
from ..models.base.base_config import Settings
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.self_detr.configuration_self_detr import SelfDetrConfig
from ..models.self_detr.dense_proposals import MOST_REACH, DenseProposals
from ..models.self_detr.detector_settings import DetectorSettings
from ..models.self_detr.feature_windows import FeatureTrack
from .detection_windows import row_features

_STEPS_PER_SHORT_ACTION = 6
_STEP_RANGE_SECONDS = (0.04, 5.0)
_LONG_ACTIONS_PER_WINDOW = 8
_WINDOW_RANGE = (64, 512)  # in positions of the first level
_MOST_LEVELS = 12
_VIDEOS_SEEN = 200


def action_seconds(dataset: VideoDataset) -> np.ndarray:
    rows = dataset.select_columns("segments") if hasattr(dataset, "select_columns") else dataset
    return np.array([end - start for row in rows_of(rows) for start, end in row["segments"]])


def steps_per_epoch(num_actions: int) -> int:
    """Ten epochs then have about 600 steps for 30 actions, and 6,000 for 30,000."""
    return math.ceil(20 * max(num_actions, 1) ** (1 / 3) - 1e-6)


def suited_step(seconds: np.ndarray) -> float:
    """From one of a backbone's features to the next, so that all but the shortest actions span several."""
    return float(f"{np.clip(np.quantile(seconds, 0.1) / _STEPS_PER_SHORT_ACTION, *_STEP_RANGE_SECONDS):.2g}")


def suit_to_features(model: VideoPreTrainedModel, dataset: VideoDataset, settings: DetectorSettings) -> Settings:
    """Rebuilds the model's untrained proposals for rows that have features. Returns the processor's new settings."""
    rows = list(rows_of(dataset))
    lengths, sums, count = [], torch.zeros(2, model.config.feature_size, dtype=torch.float64), 0
    for row in rows[:: math.ceil(len(rows) / _VIDEOS_SEEN)]:
        track = FeatureTrack(row_features(row, settings), settings)
        lengths += np.diff(track.to_positions(np.reshape(row["segments"], (-1, 2)))).ravel().tolist()
        sums += torch.stack([track.values.double().sum(0), track.values.double().square().sum(0)])
        count += len(track)
    short, long, longest = np.quantile(lengths or [1], [0.1, 0.9, 1]).clip(1)

    config = model.config
    if (config.dense_stride, config.dense_levels) == (SelfDetrConfig.dense_stride, SelfDetrConfig.dense_levels):
        config.dense_stride = max(int(short / _STEPS_PER_SHORT_ACTION), 1)
        # The last level can place an action twice as long as the longest seen.
        needed = 1 + math.ceil(math.log2(max(longest / config.dense_stride / MOST_REACH, 2)))
        config.dense_levels = min(needed, _MOST_LEVELS)
    dense = DenseProposals(config).apply(model._init_weights)
    mean, squares = sums / count
    std = (squares - mean.square()).clamp(min=0).sqrt()
    dense.standardiser.mean.copy_(mean)
    # A channel that hardly varies here must not be blown up where it does.
    dense.standardiser.std.copy_(std.clamp(min=0.1 * float(std.mean()) + 1e-8))
    model.base_model.dense = dense.to(model.device, model.dtype)

    positions = np.clip(_LONG_ACTIONS_PER_WINDOW * long / config.dense_stride, *_WINDOW_RANGE)
    return {"window_steps": max(32 * round(positions / 32) * config.dense_stride, round(2 * long))}
