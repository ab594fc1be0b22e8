"""The results of `timeline`, `detect` and `search` in one form, from which every kind of report is made."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..files.download import is_url, without_secrets
from ..jobs.collections import VideoRecord, video_rows
from ..jobs.search import Hit
from ..models.base.feature_files import FEATURE_SUFFIXES, is_features
from ..models.base.results import Segment
from ..video.reader import opened
from ..video.video_collections import VIDEO_SUFFIXES, Collected

Results = Iterable[VideoRecord] | Iterable[Segment] | Iterable[Hit]


@dataclass
class TimedVideo:
    """`source` is None where there are no pictures, as for a feature file."""

    name: str
    source: str | None
    segments: list[Segment]
    fps: float | None = None
    known_duration: float | None = None

    @cached_property
    def duration(self) -> float:
        if self.known_duration or self.source is None:
            return self.known_duration or max((segment["end"] for segment in self.segments), default=1.0)
        with opened(self.source, self.fps) as reader:
            return reader.duration_seconds

    def pictures(self) -> str:
        if self.source is None:
            raise ValueError(f"There are no pictures of {self.name or 'these results'}. Give the video itself.")
        return self.source


def timed_videos(results: list, videos: Collected, fps: float | None, query: str) -> list[TimedVideo]:
    """`videos` are those that the job was given. The `query` labels the hits of a search."""
    rows = video_rows(videos, {*VIDEO_SUFFIXES, *FEATURE_SUFFIXES}) if videos else ()
    sources = {row["name"]: row["video"] for row in rows}
    if not any("video" in result for result in results):
        given = os.fspath(videos) if isinstance(videos, str | os.PathLike) else next(iter(sources), "")
        name = without_secrets(given) if is_url(given) else given
        return [
            TimedVideo(
                name, _with_pictures(next(iter(sources.values()), None)), list(map(_with_its_object, results)), fps
            )
        ]
    found: dict[str, TimedVideo] = {}
    for result in (result for result in results if "error" not in result):
        name = result["video"]
        own = found.setdefault(
            name, TimedVideo(name, _with_pictures(sources.get(name, name)), [], fps, result.get("duration"))
        )
        own.segments += result["detections"] if "detections" in result else [_as_segment(result, query)]
    return list(found.values())


def _with_pictures(source: str | None) -> str | None:
    is_there = source is not None and (is_url(source) or os.path.exists(source))  # noqa: PTH110
    return source if is_there and not is_features(source) else None


def _with_its_object(segment: Segment) -> Segment:
    """Reports tell rows apart by their label."""
    return segment | {"label": f"{segment['object_id']}: {segment['label']}"} if "object_id" in segment else segment


def _as_segment(hit: Hit, query: str) -> Segment:
    return Segment(start=hit["start"], end=hit["end"], label=query, score=hit["score"])


def segment_labels(segments: Iterable[Segment]) -> list[str]:
    """The surest first. A label's place in this list gives it its colour in every report."""
    return list(dict.fromkeys(segment["label"] for segment in sorted(segments, key=lambda one: -one["score"])))
