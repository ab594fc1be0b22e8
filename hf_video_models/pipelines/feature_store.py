"""Feature files on disk: written as they are made, and made again only when their video or extractor changed."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..files.download import is_url
from ..files.file_names import local_path
from ..files.outputs import staged_file
from ..models.base.clip_settings import ClipSettings
from ..models.base.clip_windows import Progress, file_windows
from ..models.base.feature_extraction import FeatureBuffer, encode_windows, extractor_identity
from ..models.base.feature_files import Features, as_features
from ..video.reader import VideoReader, opened

SAVE_INTERVAL_SECONDS = 60


def source_identity(video: Any) -> str:
    """Changes when the video does."""
    content = video.get("bytes") or video["path"] if isinstance(video, dict) else video
    if is_url(content):
        content = os.fsencode(str(content))
    elif isinstance(content, str | Path):
        path = local_path(content) or Path(content)
        files = sorted(path.iterdir()) if path.is_dir() else [path] * path.is_file()
        content = str([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files] or content).encode()
    elif not isinstance(content, bytes):
        with VideoReader(content) as reader:
            content = b"".join(hashlib.sha256(frame.numpy().tobytes()).digest() for frame in reader)
    return hashlib.sha256(content).hexdigest()[:16]


class FeatureStore:
    def __init__(self, encoder: Any, settings: ClipSettings) -> None:
        self._encoder, self._settings = encoder, settings
        self.extractor = extractor_identity(encoder, settings)

    def ensure(self, video: Any, path: Path, progress: Progress = None, fps: float | None = None) -> Features:
        """The video's features in `path`. A long video that was interrupted goes on from its last saved window."""
        settings = self._settings
        fps = fps or settings.source_fps
        part = f"@{settings.start_seconds}-{settings.end_seconds}@{fps}"
        facts = {"extractor": self.extractor, "source": source_identity(video) + part}
        unfinished = path.with_name(f".{path.stem}.unfinished{path.suffix}")
        if finished := _if_current(path, facts):
            return finished
        buffer = FeatureBuffer(self._encoder.config.pooled_size, _if_current(unfinished, facts))
        with opened(video, fps) as reader:
            saved_at = time.monotonic()
            for window, pooled in encode_windows(
                self._encoder, file_windows(reader, settings, first=len(buffer), progress=progress)
            ):
                buffer.append(window, pooled)
                if time.monotonic() - saved_at >= SAVE_INTERVAL_SECONDS:
                    _save(buffer.features(reader, **facts), unfinished)
                    saved_at = time.monotonic()
            features = buffer.features(reader, **facts)
        _save(features, path)
        unfinished.unlink(missing_ok=True)
        return features


def _if_current(path: Path, facts: dict[str, str]) -> Features | None:
    with suppress(ValueError):
        features = as_features(path)
        if {"extractor": features.extractor, "source": features.source} == facts:
            return features
    return None


def _save(features: Features, path: Path) -> None:
    with staged_file(path) as staged:
        features.save(staged)
