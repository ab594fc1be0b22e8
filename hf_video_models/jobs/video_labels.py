"""Labels of whole videos, which a detector's segments can take in place of its own."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ..files.limits import MAX_ANNOTATION_BYTES, require_within
from ..models.base.feature_files import FEATURE_SUFFIXES
from ..video.video_collections import VIDEO_SUFFIXES

LabelScores = Mapping[str, float]


def labels_by_video(entries: Mapping[str, LabelScores], videos: list[str]) -> dict[str, LabelScores | None]:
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


def read_video_labels(path: str | os.PathLike) -> dict[str, LabelScores]:
    """`{video: {label: score}}`, ActivityNet's `{"results": {video: [{"label", "score"}]}}`, or `classify --json`."""
    path = Path(path).expanduser()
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
