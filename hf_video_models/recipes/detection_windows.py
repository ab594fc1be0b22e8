"""A detector's training samples: a window of a video's features, with the actions in it."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ..data.text_files import DataError
from ..models.base.feature_files import Features, as_features
from ..models.base.results import Row
from ..models.self_detr.detector_settings import DetectorSettings
from ..models.self_detr.feature_windows import FeatureTrack
from ..models.self_detr.video_processing_self_detr import timed
from .detector_recipes import DetectorRecipe

_FILES_KEPT = 256
_LEAST_VISIBLE_STEPS = 0.5


def row_features(row: Row, settings: DetectorSettings) -> Features:
    source = row.get("features")
    if source is None:
        raise DataError(
            "A detector trains on features. VideoTrainer extracts them; for a plain Trainer, call add_features."
        )
    if isinstance(source, str | os.PathLike):
        source = _cached(str(source), _version(Path(source)))
    return timed(as_features(source), settings, row).between(row.get("start_seconds"), row.get("end_seconds"))


def _version(path: Path) -> object:
    return path.exists() and (path.stat().st_ino, path.stat().st_size, path.stat().st_ctime_ns)


@lru_cache(_FILES_KEPT)
def _cached(path: str, version: object) -> Features:
    return as_features(path)


def draw_window(
    row: Row, settings: DetectorSettings, recipe: DetectorRecipe, random: np.random.Generator
) -> tuple[torch.Tensor, np.ndarray, np.ndarray]:
    """The window's features, its segments as (centre, width) fractions, and which of the row's actions they are."""
    track = FeatureTrack(row_features(row, settings), settings)
    length = track.window_steps
    # Up to the last start that detection uses, so that padded windows are learned too.
    last_start = track.window_starts(settings.window_overlap)[-1]
    margin = length // 8
    start = int(np.clip(random.integers(-margin, last_start + margin + 1), 0, last_start))
    bounds = track.to_positions(np.array(row["segments"], dtype=float).reshape(-1, 2)) - start
    seen = bounds.clip(0, length)
    whole, visible = bounds[:, 1] - bounds[:, 0], seen[:, 1] - seen[:, 0]
    # However long an action is, half a window of it counts: otherwise it would be taught as background.
    needed = np.minimum(
        np.maximum(recipe.least_visible_share * whole, np.minimum(whole, _LEAST_VISIBLE_STEPS)), length / 2
    )
    kept = np.flatnonzero((visible > 0) & (visible >= needed))
    return track.window(start), np.stack([seen.mean(axis=1), visible], axis=1)[kept] / length, kept
