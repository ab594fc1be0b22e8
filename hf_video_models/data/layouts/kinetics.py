"""Kinetics' tables. Their times are those in the YouTube video, from which the downloaded clips are already cut."""

from collections.abc import Iterator

from ..annotations import Annotation, Layout, ReadOptions
from ..numbers import parse_seconds
from ..tables import AnnotationFile
from ..text_files import required_split

_COLUMNS = ("youtube_id", "time_start", "time_end")
_SLACK_SECONDS = 2.0


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    table = file.tables[0]
    columns = map(table.column, (*_COLUMNS, options.columns.get("label", "label"), "split"))
    for (location, _), youtube_id, first, last, label, split in zip(table.rows, *columns, strict=True):
        if not label:  # the test labels were long held back
            continue
        start, end = parse_seconds(first, location), parse_seconds(last, location)
        row = Annotation(location, f"{youtube_id}_{int(start):06}_{int(end):06}", None, [label])
        row.split = required_split(split, location) if split else None
        if clips := options.finder.candidates(row.name):
            row.video = max(clips, key=lambda path: "replacement" in path)  # which mends a broken clip of that name
        elif video := options.finder.find(youtube_id):
            row.video = video
            if _is_uncut(youtube_id, end - start, location, options):
                row.start, row.end = start, end
        yield row


def _is_uncut(name: str, clip_seconds: float, location: str, options: ReadOptions) -> bool:
    try:
        return options.duration(name, location) > clip_seconds + _SLACK_SECONDS
    except ValueError:  # it is listed later, with the other unreadable videos
        return False


LAYOUT = Layout(lambda file, options: file.has_columns(*_COLUMNS), _read, is_published=True)
