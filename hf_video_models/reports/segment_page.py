"""Timed labels as one HTML page, with thumbnails on a timeline."""

import os
from collections.abc import Iterator
from dataclasses import replace

from ..models.base.results import Segment
from ..video.drawing import clock, colour_of
from ..video.reader import opened
from .pages import Bar, card, cards, common_folder, images_at, key, spread_times, text, time_chart, write_page
from .timed_results import TimedVideo, segment_labels

_MOST_LANES = 20
_MOST_CARDS = 200


def write_segment_page(videos: list[TimedVideo], path: str | os.PathLike) -> None:
    labels = segment_labels(segment for video in videos for segment in video.segments)
    colours = {label: colour_of(number) for number, label in enumerate(labels)}
    folder = common_folder(video.name for video in videos)
    named = (replace(video, name=video.name.removeprefix(folder)) for video in videos)
    parts = (part for number, video in enumerate(named) for part in _section(video, f"v{number}", colours))
    write_page("What happens when", parts, path)


def described(segment: Segment) -> str:
    return f"{clock(segment['start'])} to {clock(segment['end'])} ({segment['score']:.2f})"


def _section(video: TimedVideo, prefix: str, colours: dict[str, str]) -> Iterator[str]:
    segments = sorted(video.segments, key=lambda segment: segment["start"])
    shown = sorted(sorted(range(len(segments)), key=lambda index: -segments[index]["score"])[:_MOST_CARDS])
    targets = {index: f"{prefix}-{index}" for index in shown}
    pictured = [segments[index] for index in shown]
    overview, thumbnails = spread_times(0, video.duration), []
    if video.source is not None:
        middles = [(one["start"] + one["end"]) / 2 for one in pictured]
        with opened(video.source, video.fps) as reader:
            thumbnails = images_at(reader, middles + overview)

    own_lanes = segment_labels(segments)[:_MOST_LANES]
    lanes: dict[str, list[Bar]] = {label: [] for label in own_lanes}
    for index, one in enumerate(segments):
        bar = Bar(
            one["start"], one["end"], colours[one["label"]], f"{one['label']}, {described(one)}", targets.get(index)
        )
        lanes.setdefault(one["label"] if one["label"] in own_lanes else "other labels", []).append(bar)

    count = f"{len(segments)} segment{'' if len(segments) == 1 else 's'}" if segments else "Nothing was found"
    more = " The numbers in brackets are scores." if segments else ""
    more += f" The {len(shown)} surest have a picture below." if len(shown) < len(segments) else ""
    yield f"<h2>{text(video.name)}</h2><p>{count} in {clock(video.duration)}.{more}</p>"
    yield time_chart(lanes.items() or [("nothing", [])], (0, video.duration), thumbnails[len(shown) :])
    captions = (f"{key(colours[one['label']], one['label'])}<br><small>{described(one)}</small>" for one in pictured)
    yield cards(
        card(thumbnails[place : place + 1], caption, targets[shown[place]]) for place, caption in enumerate(captions)
    )
