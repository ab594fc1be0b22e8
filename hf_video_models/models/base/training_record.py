"""The videos that a model has learned from, as fingerprints, so that no score counts them."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from transformers.utils import cached_file

from ...files.model_folders import TRAINING_RECORD_NAME

Span = tuple[float, float]

_FORMAT_VERSION = 1


@dataclass
class TrainingRecord:
    """`parts` has the seconds, or a tracker's frames, of recordings that were split in time."""

    videos: set[str] = field(default_factory=set)
    parts: dict[str, set[Span]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.videos or self.parts)

    def __contains__(self, video: str) -> bool:
        return video in self.videos or video in self.parts

    def __or__(self, other: TrainingRecord) -> TrainingRecord:
        videos = self.videos | other.videos
        split = (self.parts.keys() | other.parts.keys()) - videos
        return TrainingRecord(videos, {key: self.parts.get(key, set()) | other.parts.get(key, set()) for key in split})

    def covers(self, video: str, span: Span) -> bool:
        return video in self.videos or any(
            start < span[1] and span[0] < end for start, end in self.parts.get(video, ())
        )

    def save(self, folder: str | os.PathLike) -> None:
        if self:
            Path(folder).mkdir(parents=True, exist_ok=True)
            parts = {video: sorted(spans) for video, spans in sorted(self.parts.items())}
            content = {"format_version": _FORMAT_VERSION, "videos": sorted(self.videos), "parts": parts}
            Path(folder, TRAINING_RECORD_NAME).write_text(json.dumps(content))
        else:
            Path(folder, TRAINING_RECORD_NAME).unlink(missing_ok=True)

    @classmethod
    def load(cls, source: str | os.PathLike, **hub_options: object) -> TrainingRecord:
        """From a model folder or a Hub repository. It is empty if there is no record."""
        optional = {"_raise_exceptions_for_missing_entries": False, "_raise_exceptions_for_connection_errors": False}
        path = None if Path(source).is_file() else cached_file(source, TRAINING_RECORD_NAME, **hub_options | optional)
        if path is None:
            return cls()
        try:
            content = json.loads(Path(path).read_bytes())
            if content["format_version"] > _FORMAT_VERSION:
                raise ValueError("a newer release of hf-video-models wrote it")
            parts = {video: {(start, end) for start, end in spans} for video, spans in content["parts"].items()}
            return cls(set(content["videos"]), parts)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{TRAINING_RECORD_NAME} cannot be read: {error}") from error
