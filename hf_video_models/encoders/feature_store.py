"""Feature files on disk: written as they are made, and made again only when their video or extractor changed."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..files.fingerprints import fingerprint
from ..files.outputs import staged_file
from ..files.ownership import not_ours
from ..models.base.clip_encoder import ClipEncoder
from ..models.base.feature_extraction import extract_features
from ..models.base.feature_files import Features, FeatureSource, as_features
from ..models.base.results import Progress
from ..models.base.window_encoding import CoarseFirst
from ..video.reader import Video, named_source
from ..video.video_fingerprint import video_fingerprint


def stored_features(
    encoder: ClipEncoder,
    video: Video,
    path: Path,
    progress: Progress = None,
    fps: float | None = None,
    coarse: CoarseFirst | None = None,
) -> Features:
    """The video's features in `path`. A long video that was interrupted goes on from its last saved window."""
    source = FeatureSource(video_fingerprint(video), _address(video), fingerprint(encoder.fingerprint, fps))
    if stored := _own_features(path, video, source):
        return stored
    unfinished, so_far = path.with_name(f".{path.stem}.unfinished{path.suffix}"), None
    with suppress(FileExistsError):
        so_far = _own_features(unfinished, video, source)

    def save(features: Features, target: Path = unfinished) -> None:
        with staged_file(target) as staged:
            replace(features, extractor=encoder.extractor, source=str(source)).save(staged)

    features = extract_features(encoder, video, fps=fps, progress=progress, coarse=coarse, so_far=so_far, save=save)
    save(features, path)
    unfinished.unlink(missing_ok=True)
    return features


def cache_file(folder: str | os.PathLike, *identity: object) -> Path:
    """Named by a hash, so that nothing in an annotation file decides where we write."""
    return Path(folder, f"{fingerprint(*identity)}.safetensors").expanduser().absolute()


def _address(video: Video) -> str:
    name, source = named_source(video)
    return fingerprint(os.path.realpath(source) if isinstance(source, Path) else name)


def _own_features(path: Path, video: Video, wanted: FeatureSource) -> Features | None:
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


def _version_1_source(video: Video) -> str:
    """Files of version 1 know their video only by its URL, or by its name, size and time."""
    source = named_source(video)[1]
    if isinstance(source, Path):
        files = sorted(source.iterdir()) if source.is_dir() else [path for path in [source] if path.is_file()]
        source = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(os.fsencode(str(source))).hexdigest()[:16]
