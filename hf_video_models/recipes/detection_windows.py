"""A detector's training samples: a window of a video's features, with the actions in it."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ..data.text_files import DataError
from ..models.base.feature_files import Features, as_features
from ..models.base.results import Row
from ..models.self_detr.detector_settings import DetectorSettings
from ..models.self_detr.feature_windows import FeatureTrack
from ..models.self_detr.segment_matching import AMBIGUOUS
from ..models.self_detr.video_processing_self_detr import timed
from .detector_recipes import DetectorRecipe

_FILES_KEPT = 256
_LEAST_VISIBLE_STEPS = 0.5
_STEPS_PER_BLEND = 12
_PIECE_SHARES = (0.2, 0.6)
_LEAST_TAUGHT_SHARE = 0.3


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


def row_actions(row: Row, index_of: Callable[[int], int]) -> np.ndarray:
    """(actions, 3): the class, and the start and the end in seconds. Ambiguous spans come last."""
    actions = [(index_of(label), *span) for label, span in zip(row["labels"], row["segments"], strict=True)]
    return np.reshape([*actions, *((AMBIGUOUS, *span) for span in row.get("ambiguous") or ())], (-1, 3)).astype(float)


def draw_spliced_window(
    rows: Sequence[Row],
    index_of: Callable[[int], int],
    settings: DetectorSettings,
    recipe: DetectorRecipe,
    random: np.random.Generator,
) -> tuple[torch.Tensor, np.ndarray]:
    """For dense proposals: at most `window_steps` features, and their actions as class, centre and width.

    It is a piece of the first row, or pieces of any of the rows, each at its own pace. Joining shows short videos
    in a long one, and actions among other neighbours.
    """
    wanted, is_spliced = settings.resize_steps or settings.window_steps, random.random() < recipe.splicing
    pieces: list[torch.Tensor] = []
    actions, length = [], 0
    while length < wanted and (is_spliced or not pieces):
        row = rows[int(random.integers(len(rows)))] if pieces else rows[0]
        track = FeatureTrack(row_features(row, settings), settings)
        pace = recipe.time_stretch ** random.uniform(-1, 1)
        most = min(round(wanted * random.uniform(*_PIECE_SHARES)), wanted - length) if is_spliced else wanted
        count = max(min(most, round(len(track) / pace)), 1)
        spare = max(len(track) - count * pace, 0)
        start = np.clip(random.uniform(-count / 4, spare + count / 4), 0, spare)  # so that the ends are drawn too
        steps = (start + (np.arange(count) + 0.5) * pace).astype(int).clip(max=len(track) - 1)
        pieces.append(_blended(track.values, steps, recipe.blending, random))
        own = row_actions(row, index_of)
        whole = (track.to_positions(own[:, 1:]) - start) / pace
        own[:, 1:] = whole.clip(0, count) + length
        visible = np.diff(own[:, 1:])[:, 0]
        # A sliver of an action is neither taught as one nor as background.
        own[visible < np.minimum(_LEAST_TAUGHT_SHARE * np.diff(whole)[:, 0], count / 2), 0] = AMBIGUOUS
        actions.append(own[visible > 0])
        length += count
    classes, starts, ends = np.concatenate(actions).T
    return torch.cat(pieces), np.column_stack([classes, (starts + ends) / 2 / length, (ends - starts) / length])


def _blended(values: torch.Tensor, steps: np.ndarray, most: float, random: np.random.Generator) -> torch.Tensor:
    """An encoder is less sure on new footage than on what it was tuned on, and errs for stretches at a time."""
    knots = random.uniform(0, most, len(steps) // _STEPS_PER_BLEND + 2)
    shares = torch.tensor(np.interp(np.linspace(0, len(knots) - 1, len(steps)), range(len(knots)), knots))
    others = (steps + random.integers(len(values))) % len(values)
    return torch.lerp(values[steps].float(), values[others].float(), shares[:, None].float())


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
