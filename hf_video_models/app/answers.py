"""What the app can be asked about a video. The page and the HTTP endpoints both call these functions."""

import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import torch

from ..checkpoints.labels import candidate_names, label_settings
from ..encoders.adapters import encoder_for_head, head_of, reads_words
from ..jobs.search import search_videos
from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import top_labels
from ..models.base.clip_encoder import encode_pixels
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import LabelScore, Segment, TrackResult
from ..pipelines.merging import merged
from ..pipelines.video_timeline import VideoTimelinePipeline
from ..reports.explanation import explain
from ..reports.track_files import write_tracks
from ..video.reader import VideoReader

MAX_LABELS = 100
MAX_OBJECTS = 20

_TOP_LABELS = 5
_LEAST_SCORE_KEPT = 0.01


class Served(NamedTuple):
    model: VideoPreTrainedModel
    processor: VideoProcessor


# By the names that visitors see.
Models = dict[str, Served]


@dataclass(frozen=True)
class Work:
    """`progress` takes the steps done and their total, and raises once the job is stopped. Files go into `folder`."""

    reader: VideoReader
    progress: Callable[[int, int], None]
    folder: Path


class Segments(NamedTuple):
    """Also the weak ones, so that another threshold needs no new run."""

    entries: list[Segment]
    duration_seconds: float
    needs_merging: bool = False

    def above(self, threshold: float) -> list[Segment]:
        kept = [entry for entry in self.entries if entry["score"] >= threshold]
        return merged(kept) if self.needs_merging else kept


def own_labels(model: VideoPreTrainedModel, typed: str | None) -> list[str] | None:
    """Always a list, because a string could name a file on the server."""
    names = [name for name in re.split(r"[,;\n]", typed or "") if name.strip()]
    if len(names) > MAX_LABELS:
        raise ValueError(f"This app takes up to {MAX_LABELS} labels.")
    return candidate_names(names) if names and reads_words(model) else None


def typed_boxes(typed: str | None) -> list[list[float]]:
    """The numbers of each line. A line with only two is a box's first corner."""
    lines = [re.sub(r"[,;()\[\]]", " ", line).split() for line in (typed or "").splitlines()]
    if sum(map(bool, lines)) > MAX_OBJECTS:
        raise ValueError(f"This app tracks up to {MAX_OBJECTS} objects.")
    try:
        return [list(map(float, words)) for words in lines if words]
    except ValueError:
        raise ValueError("A box is four numbers in pixels: x, y, width, height.") from None


def classify(work: Work, served: Served, labels: str | None) -> list[LabelScore]:
    head, encoder = head_of(served.model, own_labels(served.model, labels)), encoder_for_head(*served)
    views = served.processor.grey_levels(work.reader).split(1)
    features: list[torch.Tensor] = []
    for done, view in enumerate(views):
        work.progress(done, len(views))
        features += encode_pixels(encoder, [view])
    return top_labels(head(torch.cat(features)), head.labels, _TOP_LABELS)


def explanation(work: Work, served: Served, labels: str | None) -> Path:
    model = served.model
    if names := own_labels(model, labels):
        model = copy.copy(model)  # other visitors share its weights, but not these labels
        model.config, model.runtime = copy.deepcopy(model.config), None
        model.config.update(label_settings(names))
    explain(model, served.processor, work.reader).save(path := work.folder / "explanation.mp4")
    return path


def timeline(work: Work, served: Served, labels: str | None) -> Segments:
    model, processor = served
    # With several labels at a time, the threshold decides where each run begins and ends.
    is_multi_label = model.config.problem_type == "multi_label_classification"
    entries = VideoTimelinePipeline(model, video_processor=processor, device=model.device)(
        work.reader,
        candidate_labels=own_labels(model, labels),
        merge=not is_multi_label,
        threshold=_LEAST_SCORE_KEPT if is_multi_label else None,
        progress=work.progress,
    )
    return Segments(cast(list[Segment], entries), work.reader.duration_seconds, is_multi_label)


def detect(work: Work, served: Served) -> Segments:
    least = min(served.processor.threshold, _LEAST_SCORE_KEPT)
    found = served.processor.detect(served.model, work.reader, threshold=least, progress=work.progress)
    return Segments(found, work.reader.duration_seconds)


def search(work: Work, served: Served, query: str | None) -> Segments:
    """The features stay beside the visitor's other files, so a second query is quick and nothing outlasts them."""
    hits = search_videos(served, query or "", work.reader.name, progress=work.progress, cache_dir=work.folder.parent)
    found = [Segment(start=hit["start"], end=hit["end"], label=query or "", score=hit["score"]) for hit in hits]
    return Segments(found, work.reader.duration_seconds)


def tracking_steps(work: Work, served: Served, typed: str | None) -> Iterator[tuple[torch.Tensor, list[TrackResult]]]:
    boxes = typed_boxes(typed)
    if not boxes or len(boxes[-1]) == 2:
        raise ValueError("Click two opposite corners of the object in the first frame, or type its box.")
    for done, step in enumerate(served.processor.iterate(served.model, work.reader, boxes)):
        work.progress(done, len(work.reader))
        yield step


def tracked_files(work: Work, served: Served, typed: str | None) -> list[Path]:
    """The video with its boxes drawn in, and the boxes as JSON and in MOT's format."""
    video, *tables = (work.folder / name for name in ("tracked.mp4", "tracks.json", "tracks.txt"))
    kept: list[tuple[torch.Tensor, list[TrackResult]]] = []

    def steps() -> Iterator[tuple[torch.Tensor, list[TrackResult]]]:
        for frame, results in tracking_steps(work, served, typed):
            kept.append((torch.empty(0), results))
            yield frame, results

    write_tracks(steps(), video, work.reader.fps, sound_from=work.reader)
    for table in tables:
        write_tracks(kept, table, work.reader.fps, "mot")
    return [video, *tables]
