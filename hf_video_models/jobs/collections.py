"""Classifying, embedding and detecting over many videos: one record each, with an `error` where it failed."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast
from urllib.parse import urlsplit

from ..encoders.adapters import encoder_of, head_of
from ..encoders.feature_store import stored_features
from ..files.download import is_url
from ..files.file_names import DistinctNames
from ..files.jobs import one_job
from ..files.locks import locked
from ..files.processes import across_processes
from ..models.base.base_config import refuse_idle
from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import top_labels
from ..models.base.clip_processor import ClipProcessor
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from ..models.base.feature_files import FEATURE_SUFFIXES
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import LabelScore, Progress, Row, Segment
from ..video.damage import damage_record
from ..video.reader import named_source
from ..video.video_collections import VIDEO_SUFFIXES, Collected, find_videos, listed_sources
from ..video.video_fingerprint import video_fingerprint
from .journal import Journal, Record, journalled, one_by_one
from .video_labels import LabelScores, labels_by_video, read_video_labels
from .video_scores import video_scores


class VideoRecord(TypedDict):
    """The result for one video: its job's own key, or an `error`."""

    video: str
    predictions: NotRequired[list[LabelScore]]
    detections: NotRequired[list[Segment]]
    duration: NotRequired[float]
    features: NotRequired[str]
    clips: NotRequired[int]
    damaged: NotRequired[list[dict[str, float]]]
    error: NotRequired[str]


def classify_videos(
    model: VideoPreTrainedModel,
    processor: VideoProcessor,
    videos: Collected,
    *,
    top_k: int = 5,
    results: str | os.PathLike | None = None,
    **settings: Any,
) -> Iterator[VideoRecord]:
    """Label each video of a collection, as `hf-video classify` does. A bad file gets an `error` and stops nothing.

    Args:
        videos: files, URLs, or folders to search.
        top_k: how many labels each record's `predictions` has.
        results: a JSON Lines file that gets each record as it comes. A second call resumes from it.
        settings: those of the processor, such as `protocol` or `start_seconds`.

    Example:
        >>> model, processor = load_model("my_model")
        >>> records = classify_videos(model, processor, "my_videos", top_k=1, results="done.jsonl")
        >>> sorted(next(records))
        ['predictions', 'video']
    """
    head, clips = head_of(model), cast(ClipProcessor, processor.replace(**settings))

    def work(rows: Iterable[Row]) -> Iterator[Record]:
        for result in video_scores(model, clips, rows, head):
            answer = {} if result.scores is None else {"predictions": top_labels(result.scores, head.labels, top_k)}
            yield {"video": result.row["name"]} | answer | result.notes

    journal = Journal(results, model, clips, "classify", top_k) if results else None
    return cast(Iterator[VideoRecord], journalled(video_rows(videos), _describe, work, journal))


def detect_actions(
    model: VideoPreTrainedModel,
    processor: VideoProcessor,
    videos: Collected,
    *,
    video_labels: Mapping[str, LabelScores] | str | os.PathLike | None = None,
    results: str | os.PathLike | None = None,
    progress: Progress = None,
    **settings: Any,
) -> Iterator[VideoRecord]:
    """Find the actions in each video of a collection, as `hf-video detect` does.

    Args:
        videos: files, URLs, or folders to search. For a detector without a backbone, they are feature files.
        video_labels: by a video's path or bare name, the scores of its labels; or a JSON file of those.
        results: a JSON Lines file that gets each record as it comes. A second call resumes from it.
        progress: called with the clips done and their total, for each video.
        settings: those of the processor, such as `threshold` or `nms`.

    Example:
        >>> model, processor = load_model("my_detector")
        >>> (record,) = detect_actions(model, processor, "clip.mp4", threshold=0)
        >>> sorted(record["detections"][0])
        ['end', 'label', 'score', 'start']
    """
    refuse_idle(settings, WHOLE_VIDEO_SETTINGS, "sliding windows")
    processor = processor.replace(**settings)
    entries = read_video_labels(video_labels) if isinstance(video_labels, str | os.PathLike) else video_labels
    rows = list(video_rows(videos, FEATURE_SUFFIXES if model.encoder_module() is None else VIDEO_SUFFIXES))
    labels = labels_by_video(entries or {}, [row["name"] for row in rows])

    def job(row: Row, record: Record) -> None:
        if entries and not labels[row["name"]]:
            raise ValueError(f"The video labels have no entry that is for {row['name']} alone.")
        features = processor.features(model, row["video"], progress)
        record["detections"] = processor.detect_or_explain(model, features, processor.settings(), labels[row["name"]])
        record |= {"duration": features.duration_seconds} | damage_record(features.damage)

    journal = Journal(results, model, processor, "detect") if results else None
    records = journalled(rows, lambda row: [_describe(row), labels[row["name"]]], one_by_one(job), journal)
    return cast(Iterator[VideoRecord], records)


def embed_videos(
    model: VideoPreTrainedModel,
    processor: VideoProcessor,
    videos: Collected,
    output_dir: str | os.PathLike,
    *,
    progress: Progress = None,
    **settings: Any,
) -> Iterator[VideoRecord]:
    """Write each video's features over sliding windows, as `hf-video embed` does. Current files are not made again.

    Args:
        videos: files, URLs, or folders to search. A folder's layout is kept in `output_dir`.
        progress: called with the clips done and their total, for each video.
        settings: those of the processor, such as `step_seconds`.

    Example:
        >>> model, processor = load_model("my_model")
        >>> (record,) = embed_videos(model, processor, "clip.mp4", "features", step_seconds=0.5)
        >>> record["clips"]
        4
    """
    refuse_idle(settings, WHOLE_VIDEO_SETTINGS, "sliding windows")
    encoder, targets = encoder_of(model, processor, **settings), {}
    owners: dict[Path, str] = {}
    for source in listed_sources(videos):
        for video in find_videos([source]):
            targets[video] = target = Path(output_dir).expanduser() / _feature_name(video, source)
            if (other := owners.setdefault(target, video)) != video:
                raise ValueError(
                    f"Both {named_source(other)[0]} and {named_source(video)[0]} would be written to {target}. "
                    "Embed them into separate folders."
                )

    def job(row: Row, record: Record) -> None:
        target = targets[row["video"]]
        features = stored_features(encoder, row["video"], target, progress)
        record |= {"features": str(target), "clips": len(features.values)} | damage_record(features.damage)

    with locked(output_dir), one_job():
        yield from cast(Iterator[VideoRecord], across_processes(video_rows(targets), one_by_one(job)))


def video_rows(videos: Collected, suffixes: Collection[str] = VIDEO_SUFFIXES) -> Iterator[Row]:
    names = DistinctNames()
    for video in find_videos(videos, suffixes):
        yield {"video": video, "name": names.of(named_source(video)[0], video)}


def _describe(row: Row) -> list[str]:
    return [row["name"], video_fingerprint(row["video"])]


def _feature_name(video: str, source: str) -> Path:
    if is_url(video):
        stem = re.sub(r"[^\w-]", "_", Path(urlsplit(video).path).stem)
        return Path(f"{stem}-{hashlib.sha256(video.encode()).hexdigest()[:8]}.safetensors")
    relative = Path(Path(os.path.abspath(video)).name) if video == source else Path(video).relative_to(source)  # noqa: PTH100
    return relative.with_name((relative.name if Path(video).is_dir() else relative.stem) + ".safetensors")
