"""Feature files on disk: written as they are made, and made again only when their video or extractor changed."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..files.fingerprints import fingerprint
from ..files.outputs import staged_file
from ..files.ownership import not_ours
from ..models.base.clip_settings import ClipSettings
from ..models.base.clip_windows import Progress, file_windows
from ..models.base.feature_extraction import FeatureBuffer, encode_windows, extractor_identity
from ..models.base.feature_files import Features, FeatureSource, as_features
from ..models.base.weights import model_fingerprint
from ..video.reader import named_source, opened
from ..video.video_fingerprint import video_fingerprint

SAVE_INTERVAL_SECONDS = 60


class FeatureStore:
    def __init__(self, encoder: Any, settings: ClipSettings) -> None:
        self._encoder, self._settings = encoder, settings
        self.extractor = extractor_identity(encoder, settings)
        self.fingerprint = fingerprint(model_fingerprint(encoder), vars(settings))

    def ensure(self, video: Any, path: Path, progress: Progress = None, fps: float | None = None) -> Features:
        """The video's features in `path`. A long video that was interrupted goes on from its last saved window."""
        settings = self._settings
        fps = fps or settings.source_fps
        source = FeatureSource(video_fingerprint(video), _address(video), fingerprint(self.fingerprint, fps))
        if stored := _own_features(path, video, source):
            return stored
        unfinished, so_far = path.with_name(f".{path.stem}.unfinished{path.suffix}"), None
        with suppress(FileExistsError):
            so_far = _own_features(unfinished, video, source)
        facts = {"extractor": self.extractor, "source": str(source)}
        buffer = FeatureBuffer(self._encoder.config.pooled_size, so_far)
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


def _address(video: Any) -> str:
    name, source = named_source(video)
    return fingerprint(os.path.realpath(source) if isinstance(source, Path) else name)


def _own_features(path: Path, video: Any, wanted: FeatureSource) -> Features | None:
    """What is stored, if it is current. None if the file may be written."""
    if not path.exists():
        return None
    features = None
    with suppress(ValueError):
        features = as_features(path)
    if features is None or features.source is None:
        raise not_ours(path, "Choose another folder, or delete it first.")
    if stored := FeatureSource.parse(features.source):
        if (stored.video, stored.settings) == (wanted.video, wanted.settings):
            return features
        if stored.video == wanted.video or stored.address == wanted.address:
            return None
    elif features.source.startswith(_version_1_source(video)):
        return None
    raise FileExistsError(
        f"{path} holds the features of another video than {named_source(video)[0]}. "
        "Choose another folder, or delete it first."
    )


def _version_1_source(video: Any) -> str:
    """Files of version 1 know their video only by its URL, or by its name, size and time."""
    source = named_source(video)[1]
    if isinstance(source, Path):
        files = sorted(source.iterdir()) if source.is_dir() else [source] * source.is_file()
        source = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(os.fsencode(str(source))).hexdigest()[:16]


def _save(features: Features, path: Path) -> None:
    with staged_file(path) as staged:
        features.save(staged)
