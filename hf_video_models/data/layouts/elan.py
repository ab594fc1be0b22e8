"""ELAN's tab-delimited text, with a row for each annotation or a column for each tier."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from ...files.messages import logger
from ..annotations import Annotation, Layout, ReadOptions
from ..numbers import is_time, parse_seconds
from ..tables import AnnotationFile, Line
from ..text_files import DataError, simplified
from ..video_paths import has_video_suffix

TIME_COLUMN = re.compile(r"(Begin Time|End Time|Duration) - (hh:mm:ss\.ms|ss\.msec|msec|\w+)", re.IGNORECASE)

_LINKED_MEDIA = re.compile(r"^\"?#(?:file:)?(.+?) -- offset: (-?\d+)", re.MULTILINE)
_NO_TIERS = ("file", "filename", "filepath", "participant", "tier", "annotator", "")


class _Entry(NamedTuple):
    location: str
    tier: str
    value: str
    start: float
    end: float
    document: str


def _has_header(file: AnnotationFile) -> bool:
    if file.is_plain_text and not TIME_COLUMN.search(file.text):
        return False
    return bool(file.tables) and any(map(TIME_COLUMN.fullmatch, file.tables[0].header))


def _recognises(file: AnnotationFile, options: ReadOptions) -> bool:
    return _has_header(file) or (file.is_plain_text and any(map(_entry, islice(_lines(file), 1))))


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    entries = list(_under_a_header(file) if _has_header(file) else _without_a_header(file))
    tiers = sorted({entry.tier for entry in entries})
    if tier := options.columns.get("label"):
        if tier not in tiers:
            raise DataError(f"{file.path} has no tier {tier!r}, only {', '.join(tiers)}.")
        entries = [entry for entry in entries if entry.tier == tier]
    elif len(tiers) > 1:
        logger.warning(f"Labels come from the tiers {', '.join(tiers)}. To take one, pass --columns label=TIER.")
    if any(entry.document for entry in entries) and (odd := [entry for entry in entries if not entry.document]):
        raise DataError(f"{odd[0].location} names no ELAN document, but other rows do.")
    # The export names its video only if asked to. Otherwise the video has the name of the ELAN document.
    linked = [
        match for match in _LINKED_MEDIA.findall(file.text if file.is_plain_text else "") if has_video_suffix(match[0])
    ]
    for entry in entries:
        name, offset = linked[0] if linked else (PureWindowsPath(entry.document or file.path.name).stem, 0)
        start, end = (seconds + int(offset) / 1000 for seconds in (entry.start, entry.end))
        name = unquote(name) if linked else name
        yield Annotation(entry.location, name, options.finder.find(name), [entry.value or entry.tier], start, end)


def _lines(file: AnnotationFile) -> Iterator[Line]:
    return (line for line in file.lines("\t") if not line.cells[0].startswith("#"))


def _without_a_header(file: AnnotationFile) -> Iterator[_Entry]:
    for line in _lines(file):
        if (entry := _entry(line)) is None:
            raise DataError(f"{line.location}: expected a tier, a begin time, an end time and an annotation.")
        yield entry


def _entry(line: Line) -> _Entry | None:
    """Tier, participant, then begin, end and perhaps duration, each in one or more forms, and the annotation."""
    documents = [cell for cell in line.cells if cell.lower().endswith(".eaf")]
    tier, *cells = [cell for cell in line.cells if cell not in documents] or [""]
    while len(cells) > 1 and not cells[-1] and not is_time(cells[-2]):
        cells.pop()
    times = cells[1:-1] if cells and not re.fullmatch(r"[\d:]+[.,]\d+", cells[0]) else cells[:-1]
    if len(times) < 2 or not all(map(is_time, times)) or has_video_suffix(tier):
        return None
    # Whole numbers are milliseconds.
    seconds = [int(text) / 1000 if text.isdecimal() else parse_seconds(text, line.location, True) for text in times]
    end = next((time for time in seconds if abs(time - seconds[0]) > 2e-3), seconds[0])
    return _Entry(line.location, tier, cells[-1], seconds[0], end, documents[0] if documents else "")


def _under_a_header(file: AnnotationFile) -> Iterator[_Entry]:
    table = file.tables[0]
    begins, ends = (_times(file, side) for side in ("Begin Time", "End Time"))
    names = [name for name in table.header if not TIME_COLUMN.fullmatch(name) and simplified(name) not in _NO_TIERS]
    for name in names:
        columns = table.column("Tier"), table.column(name), begins, ends, table.column("File", "File name", "File path")
        for row, tier, value, start, end, document in zip(table.rows, *columns, strict=True):
            if value or tier:
                yield _Entry(row.location, tier or name, value, start, end, document)


def _times(file: AnnotationFile, side: str) -> list[float]:
    table = file.tables[0]
    for form, unit in (("ss.msec", 1), ("hh:mm:ss.ms", 1), ("msec", 1000)):
        if table.has(name := f"{side} - {form}"):
            cells = zip(table.rows, table.column(name), strict=True)
            return [parse_seconds(text, row.location, True) / unit for row, text in cells]
    raise DataError(f"{file.path} has no {side} in seconds. Export it from ELAN as ss.msec.")


LAYOUT = Layout(_recognises, _read, lambda file, options: True)
