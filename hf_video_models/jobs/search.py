"""Finding the moments in a collection that fit a description."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch
from torch.nn import functional

from ..checkpoints.loading import load_model, processor_of
from ..encoders.adapters import encoder_of, text_model
from ..encoders.feature_store import cache_file, stored_features
from ..files.cache_folder import cache_folder
from ..files.fingerprints import fingerprint
from ..files.jobs import one_job, remembered
from ..files.messages import logger
from ..files.outputs import staged_file
from ..models.base.base_config import refuse_idle, require_positive
from ..models.base.base_processor import VideoProcessor
from ..models.base.clip_encoder import ClipEncoder
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS, ClipSettings
from ..models.base.feature_files import Features
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Progress
from ..models.base.window_encoding import CoarseFirst
from ..video.video_collections import Collected
from ..video.video_error import VideoError
from ..video.video_fingerprint import video_fingerprint
from .collections import video_rows

# A window joins a hit while it keeps this share of the hit's lead over the lower quartile of all windows.
_LEAST_SHARE_OF_LEAD = 0.7
_LEAST_COSINE_OF_ONE_SCENE = 0.98


class Hit(TypedDict):
    """A moment of a video, in seconds, and the cosine of its best window with the query."""

    video: str
    start: float
    end: float
    score: float


class _Scored(NamedTuple):
    video: str
    bounds: np.ndarray  # one more than there are windows
    scores: np.ndarray


@one_job()
def search_videos(
    model: str | os.PathLike | VideoPreTrainedModel | tuple[VideoPreTrainedModel, VideoProcessor],
    query: str,
    videos: Collected,
    top_k: int = 5,
    *,
    progress: Progress = None,
    cache_dir: str | os.PathLike | None = None,
    **settings: Any,
) -> list[Hit]:
    """Find the moments that fit a description best, across videos, as `hf-video search` does.

    Neighbouring windows that fit about equally well become one hit. The videos' features are kept in the cache, so a
    second query decodes nothing. A video that cannot be read is named in a warning and left out.

    Args:
        model: a video-text model's name, or what `load_model` gave for it.
        query: what to look for, in English.
        videos: files, URLs, or folders to search.
        top_k: how many hits to give, best first.
        progress: called with the clips done and their total, for each video that is new to the cache.
        cache_dir: a folder for the features, in place of the cache.
        settings: those of the processor, such as `step_seconds`.

    Example:
        >>> (hit,) = search_videos("microsoft/xclip-base-patch32", "a dog catches a ball", "my_videos", top_k=1)
        >>> sorted(hit)
        ['end', 'score', 'start', 'video']
    """
    require_positive("top_k", top_k)
    refuse_idle(settings, WHOLE_VIDEO_SETTINGS, "sliding windows")
    if not query.strip():
        raise ValueError("The query is empty. Say what to look for, such as: a dog catches a ball.")
    if isinstance(model, str | os.PathLike):
        model = load_model(model)
    network, processor = model if isinstance(model, tuple) else (model, processor_of(model))
    with torch.no_grad():
        text = functional.normalize(text_model(network).text_features([query])[0].float().cpu(), dim=0)
    folder = cache_folder() / "search" if cache_dir is None else Path(cache_dir).expanduser()
    encoder, scored, errors = encoder_of(network, processor, **settings), [], []
    for row in video_rows(videos):
        try:
            features = _kept_features(encoder, row["video"], folder, progress)
        except VideoError as error:
            errors.append(error)
            continue
        cosines = functional.normalize(features.values.float(), dim=1) @ text
        scored.append(_Scored(row["name"], _bounds(features, encoder.settings), cosines.numpy()))
    if not scored:
        raise errors[0] if errors else ValueError("There are no videos to search.")
    for unreadable in errors:
        logger.warning(f"Not searched: {unreadable}")
    floor = float(np.quantile(np.concatenate([one.scores for one in scored]), 0.25))
    return sorted((hit for one in scored for hit in _hits(one, floor)), key=lambda hit: -hit["score"])[:top_k]


def _hits(video: _Scored, floor: float) -> Iterator[Hit]:
    """Each peak, with its neighbours that score nearly as well. The slopes around a peak are no hits of their own."""
    scores = video.scores
    is_taken = np.zeros(len(scores), dtype=bool)
    for peak in np.argsort(-scores, kind="stable").tolist():
        if is_taken[peak] or scores[max(peak - 1, 0) : peak + 2].max() > scores[peak]:
            continue
        least = scores[peak] - (1 - _LEAST_SHARE_OF_LEAD) * max(scores[peak] - floor, 0)
        first, stop = peak, peak + 1
        while first > 0 and not is_taken[first - 1] and scores[first - 1] >= least:
            first -= 1
        while stop < len(scores) and not is_taken[stop] and scores[stop] >= least:
            stop += 1
        is_taken[first:stop] = True
        start, end = video.bounds[[first, stop]].tolist()
        yield Hit(video=video.video, start=start, end=end, score=float(scores[peak]))


def _bounds(features: Features, settings: ClipSettings) -> np.ndarray:
    assert features.timestamps is not None and features.duration_seconds is not None
    centres = features.timestamps.numpy()
    end = min(features.duration_seconds, settings.end_seconds or np.inf)
    return np.array([settings.start_seconds or 0.0, *(centres[:-1] + centres[1:]) / 2, end])


def _kept_features(encoder: ClipEncoder, video: str, folder: Path, progress: Progress) -> Features:
    path = cache_file(folder, encoder.fingerprint, _content_fingerprint(video, folder))
    spacing = encoder.settings.windows_per_clip()
    return stored_features(encoder, video, path, progress, coarse=CoarseFirst(spacing, _show_the_same))


def _show_the_same(features: torch.Tensor, others: torch.Tensor) -> bool:
    return bool(functional.cosine_similarity(features, others).min() >= _LEAST_COSINE_OF_ONE_SCENE)


def _content_fingerprint(video: str, folder: Path) -> str:
    """Hashing a whole collection for each query would take minutes, so a file's hash is kept until it is touched."""
    if not Path(video).is_file():
        return video_fingerprint(video)
    address, facts = os.path.realpath(video), Path(video).stat()
    note = folder / f"{fingerprint(address, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)}.txt"
    with suppress(FileNotFoundError):
        return remembered(address, note.read_text)
    with staged_file(note) as staged:
        staged.write_text(content := video_fingerprint(video))
    return content
