"""Classifying, embedding and detecting over many videos: one record each, with an `error` where it failed."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..files.download import is_url, without_secrets
from ..files.limits import MAX_ANNOTATION_BYTES, require_within
from ..models.base.classification import top_labels
from ..models.base.clip_windows import Progress
from ..models.base.feature_extraction import weights_identity
from ..models.base.feature_files import FEATURE_SUFFIXES
from ..video.damage import damage_record
from .feature_store import FeatureStore, source_identity
from .journal import Journal, Record, journalled, one_by_one
from .video_classification import video_logits
from .video_collections import VIDEO_SUFFIXES, across_processes, find_videos


def journal_for(path: str | os.PathLike | None, model: Any, processor: Any, *job: Any) -> Journal | None:
    return (
        None
        if path is None
        else Journal(path, [weights_identity(model), model.config.id2label, processor.to_dict(), job])
    )


def _name(video: str) -> str:
    return without_secrets(video) if is_url(video) else video


def _describe(video: str) -> list[str]:
    return [video, source_identity(video)]


def classify_all(
    model: Any, processor: Any, sources: Iterable[str], top_k: int, results: Path | None = None
) -> Iterator[Record]:
    def work(videos: Iterable[str]) -> Iterator[Record]:
        for result in video_logits(model, processor, ({"video": video} for video in videos)):
            answer = {} if result.logits is None else {"predictions": top_labels(result.logits, model.config, top_k)}
            yield {"video": _name(result.row["video"])} | answer | result.notes

    return journalled(find_videos(sources), _describe, work, journal_for(results, model, processor, "classify", top_k))


def detect_all(
    model: Any,
    processor: Any,
    sources: Iterable[str],
    video_labels: dict[str, dict[str, float]] | None = None,
    results: Path | None = None,
    progress: Progress = None,
) -> Iterator[Record]:
    """`video_labels` has, by a video's name without its ending, the scores of its labels."""

    def job(video: str, record: Record) -> None:
        stem = Path(_name(video)).stem
        labels = video_labels and (video_labels.get(stem) or video_labels.get(stem.removeprefix("v_")))
        if video_labels and not labels:
            raise ValueError(f"The video labels have no entry for {stem}.")
        features = processor.features(model, video, progress)
        record["detections"] = processor.detect_in(model, features, processor.settings(), labels)
        record |= damage_record(features.damage)

    suffixes = FEATURE_SUFFIXES if model.base_model.backbone is None else VIDEO_SUFFIXES
    journal = journal_for(results, model, processor, "detect", video_labels)
    return journalled(find_videos(sources, suffixes), _describe, one_by_one(_name, job), journal)


def read_video_labels(path: Path) -> dict[str, dict[str, float]]:
    """`{video: {label: score}}`, ActivityNet's `{"results": {video: [{"label", "score"}]}}`, or `classify --json`."""
    require_within(f"The size of {path} in bytes", path.stat().st_size, MAX_ANNOTATION_BYTES)
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, list):
            content = {
                Path(record["video"]).stem: record["predictions"] for record in content if "predictions" in record
            }
        return {
            video: {
                str(label): max(float(score), 0.0)
                for label, score in (
                    found.items() if isinstance(found, dict) else ((one["label"], one["score"]) for one in found)
                )
            }
            for video, found in content.get("results", content).items()
        }
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f'{path} should be JSON like {{"video": {{"label": 0.9}}}}: {error}.') from error


def embed_all(
    model: Any, processor: Any, sources: Sequence[str], output: Path, progress: Progress = None
) -> Iterator[Record]:
    """A folder's layout is kept in `output`. Files that are up to date are not made again."""
    encoder = model.base_model if model.task == "video-classification" else getattr(model.base_model, "backbone", None)
    if encoder is None or model.task == "object-tracking":
        raise ValueError("Features come from a classifier, or from a detector with a backbone.")
    store, targets = FeatureStore(encoder, processor.settings()), {}
    owners: dict[Path, str] = {}
    for source in sources:
        for video in find_videos([source]):
            targets[video] = target = output / _feature_name(video, source)
            if (other := owners.setdefault(target, video)) != video:
                raise ValueError(
                    f"Both {_name(other)} and {_name(video)} would be written to {target}. "
                    "Embed them into separate folders."
                )

    def job(video: str, record: Record) -> None:
        features = store.ensure(video, targets[video], progress)
        record |= {"features": str(targets[video]), "clips": len(features.values)} | damage_record(features.damage)

    return across_processes(targets, one_by_one(_name, job))


def _feature_name(video: str, source: str) -> Path:
    if is_url(video):
        stem = re.sub(r"[^\w-]", "_", Path(urlsplit(video).path).stem)
        return Path(f"{stem}-{hashlib.sha256(video.encode()).hexdigest()[:8]}.safetensors")
    relative = Path(Path(os.path.abspath(video)).name) if video == source else Path(video).relative_to(source)  # noqa: PTH100
    return relative.with_name((relative.name if Path(video).is_dir() else relative.stem) + ".safetensors")
