"""Running a detector over a whole video. A table's columns are start and end in steps, label and score."""

from itertools import pairwise

import numpy as np
import torch

from ..base.pretrained import VideoPreTrainedModel
from ..base.runtime_steps import runtime_step
from .detector_settings import DetectorSettings
from .feature_windows import FeatureTrack
from .window_merging import END, START, stitch

_WINDOWS_AT_ONCE = 16
# In strides of the last level: how far its convolutions and its segments reach, and what is run at once.
_MARGIN_STRIDES = 16
_PIECE_STRIDES = 512
_LEAST_PROPOSAL_SCORE = 1e-3


def candidates(
    model: VideoPreTrainedModel,
    track: FeatureTrack,
    settings: DetectorSettings,
    batch_size: int | None,
    any_label: bool,
) -> np.ndarray:
    """With `any_label`, each segment comes once, with its best label's score."""
    if model.config.dense_proposals:
        return _dense(model, track, settings, any_label)
    starts, windows = track.window_starts(settings.window_overlap), []
    for first, stop in pairwise([*range(0, len(starts), batch_size or _WINDOWS_AT_ONCE), len(starts)]):
        batch = torch.stack([track.window(start) for start in starts[first:stop]])
        for start, scores, segments in zip(starts[first:stop], *_run(model, batch, any_label), strict=True):
            table = best_pairs(scores, segments, settings.top_k)
            table[:, :2] = (table[:, :2].clip(0, 1) * track.window_steps + start).clip(max=len(track))
            windows.append(table[table[:, END] > table[:, START]])
    return stitch(windows, starts, track.window_steps)


def _dense(model: VideoPreTrainedModel, track: FeatureTrack, settings: DetectorSettings, any_label: bool) -> np.ndarray:
    """Pieces have margins and begin on the last level's grid, so they give what one run over all the steps would."""
    stride = model.config.dense_stride * 2 ** (model.config.dense_levels - 1)
    length, margin, tables = _PIECE_STRIDES * stride, _MARGIN_STRIDES * stride, []
    for start in range(0, len(track), length):
        first = max(start - margin, 0)
        piece = track.values[first : start + length + margin].float()
        (scores,), (segments,) = _run(model, piece[None], any_label)
        table = best_pairs(scores, segments, max(settings.top_k, int((scores >= _LEAST_PROPOSAL_SCORE).sum())))
        table[:, :2] = (table[:, :2] * len(piece) + first).clip(0, len(track))
        centres = table[:, :2].mean(axis=1)
        tables.append(table[(start <= centres) & (centres < start + length)])
    return np.concatenate(tables)


def _detect(model: VideoPreTrainedModel, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    output = model(features, return_dict=True)
    return output.logits, output.pred_segments


_detect_in_runtime = runtime_step(_detect)


def _run(model: VideoPreTrainedModel, features: torch.Tensor, any_label: bool) -> tuple[torch.Tensor, torch.Tensor]:
    # Dense proposals take milliseconds, and a runtime would need a graph for each video's length.
    detect = _detect if model.config.dense_proposals else _detect_in_runtime
    logits, segments = detect(model, features.to(model.device))
    scores = logits.float().sigmoid()
    return scores.amax(-1, keepdim=True) if any_label else scores, segments


def best_pairs(scores: torch.Tensor, segments: torch.Tensor, count: int) -> np.ndarray:
    """One window's best (query, label) pairs, as a table whose bounds are fractions of the window."""
    best, pairs = scores.flatten().topk(min(count, scores.numel()))
    centres, widths = segments[pairs // scores.shape[1]].float().unbind(-1)
    columns = [centres - widths / 2, centres + widths / 2, pairs % scores.shape[1], best]
    return torch.stack(columns, dim=1).cpu().double().numpy()
