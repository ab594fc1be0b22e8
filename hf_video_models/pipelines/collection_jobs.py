"""Classifying, embedding and detecting over many videos: one record each, with an `error` where it failed."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..files.download import is_url
from ..files.file_names import DistinctNames
from ..files.jobs import one_job
from ..files.limits import MAX_ANNOTATION_BYTES, require_within
from ..files.locks import locked
from ..files.processes import across_processes
from ..models.base.classification import top_labels
from ..models.base.clip_windows import Progress
from ..models.base.feature_files import FEATURE_SUFFIXES
from ..video.damage import damage_record
from ..video.reader import named_source
from ..video.video_collections import VIDEO_SUFFIXES, find_videos
from ..video.video_fingerprint import video_fingerprint
from .feature_store import FeatureStore
from .journal import Journal, Record, journalled, one_by_one
from .video_classification import video_logits

LabelScores = dict[str, float]


def _rows(sources: Iterable[str], suffixes: Collection[str] = VIDEO_SUFFIXES) -> Iterator[dict[str, str]]:
    names = DistinctNames()
    for video in find_videos(sources, suffixes):
        yield {"video": video, "name": names.of(named_source(video)[0], video)}


def _describe(row: dict[str, str]) -> list[str]:
    return [row["name"], video_fingerprint(row["video"])]


def classify_all(
    model: Any, processor: Any, sources: Iterable[str], top_k: int, results: Path | None = None
) -> Iterator[Record]:
    def work(rows: Iterable[dict[str, str]]) -> Iterator[Record]:
        for result in video_logits(model, processor, rows):
            answer = {} if result.logits is None else {"predictions": top_labels(result.logits, model.config, top_k)}
            yield {"video": result.row["name"]} | answer | result.notes

    return journalled(
        _rows(sources), _describe, work, Journal(results, model, processor, "classify", top_k) if results else None
    )


def detect_all(
    model: Any,
    processor: Any,
    sources: Iterable[str],
    video_labels: dict[str, LabelScores] | None = None,
    results: Path | None = None,
    progress: Progress = None,
) -> Iterator[Record]:
    """`video_labels` has the scores of a video's labels, by its path or by its name without the ending."""
    rows = list(_rows(sources, FEATURE_SUFFIXES if model.base_model.backbone is None else VIDEO_SUFFIXES))
    labels = _labels_by_video(video_labels or {}, [row["name"] for row in rows])

    def job(row: dict[str, str], record: Record) -> None:
        if video_labels and not labels[row["name"]]:
            raise ValueError(f"The video labels have no entry that is for {row['name']} alone.")
        features = processor.features(model, row["video"], progress)
        record["detections"] = processor.detect_in(model, features, processor.settings(), labels[row["name"]])
        record |= damage_record(features.damage)

    journal = Journal(results, model, processor, "detect") if results else None
    return journalled(rows, lambda row: [_describe(row), labels[row["name"]]], one_by_one(job), journal)


def _labels_by_video(entries: dict[str, LabelScores], videos: list[str]) -> dict[str, LabelScores | None]:
    """A bare name stands for a video only if no other video, and no other entry, has it too."""

    def stem(name: str) -> str:
        path = Path(name)
        has_ending = path.suffix.lower() in VIDEO_SUFFIXES | set(FEATURE_SUFFIXES)
        return (path.stem if has_ending else path.name).removeprefix("v_")

    entry_counts, video_counts = Counter(map(stem, entries)), Counter(map(stem, set(videos)))
    by_stem = {
        stem(name): scores
        for name, scores in entries.items()
        if entry_counts[stem(name)] == video_counts[stem(name)] == 1
    }
    return {video: entries.get(video) or by_stem.get(stem(video)) for video in videos}


def read_video_labels(path: Path) -> dict[str, LabelScores]:
    """`{video: {label: score}}`, ActivityNet's `{"results": {video: [{"label", "score"}]}}`, or `classify --json`."""
    require_within(f"The size of {path} in bytes", path.stat().st_size, MAX_ANNOTATION_BYTES)
    try:
        content = json.loads(path.read_bytes())
        if isinstance(content, list):
            content = {record["video"]: record["predictions"] for record in content if "predictions" in record}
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
            targets[video] = target = output.expanduser() / _feature_name(video, source)
            if (other := owners.setdefault(target, video)) != video:
                raise ValueError(
                    f"Both {named_source(other)[0]} and {named_source(video)[0]} would be written to {target}. "
                    "Embed them into separate folders."
                )

    def job(row: dict[str, str], record: Record) -> None:
        target = targets[row["video"]]
        features = store.ensure(row["video"], target, progress)
        record |= {"features": str(target), "clips": len(features.values)} | damage_record(features.damage)

    with locked(output), one_job():
        yield from across_processes(_rows(targets), one_by_one(job))


def _feature_name(video: str, source: str) -> Path:
    if is_url(video):
        stem = re.sub(r"[^\w-]", "_", Path(urlsplit(video).path).stem)
        return Path(f"{stem}-{hashlib.sha256(video.encode()).hexdigest()[:8]}.safetensors")
    relative = Path(Path(os.path.abspath(video)).name) if video == source else Path(video).relative_to(source)  # noqa: PTH100
    return relative.with_name((relative.name if Path(video).is_dir() else relative.stem) + ".safetensors")
