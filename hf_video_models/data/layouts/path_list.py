"""Lines without a header: `path label`, `path 3 17` or `folder frame_count label`. Names may hold spaces."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...video.video_collections import VIDEO_SUFFIXES
from ..annotations import Annotation, Layout, ReadOptions
from ..numbers import is_time
from ..tables import AnnotationFile
from ..text_files import DataError, split_named
from ..video_paths import VideoFinder

_SEPARATORS = " \t,;|"
_SUFFIXES = "|".join(map(re.escape, VIDEO_SUFFIXES))
_FILE_LINE = re.compile(rf"[\"']?(.*(?:{_SUFFIXES})(?:\?[^\s,;|]*)?)[\"']?(?:([{_SEPARATORS}]+)(.*))?", re.IGNORECASE)


def read_list(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    if options.columns:
        raise DataError(f"{file.path} has no header for --columns to name. Add one, such as video,label.")
    finder, has_begun = options.finder, False
    for number, text in enumerate(file.text.split("\n"), 1):
        line, location = text.strip().strip(_SEPARATORS).strip(), f"{file.path}, line {number}"
        if not line or line.startswith("#"):
            continue
        if match := _FILE_LINE.fullmatch(line):
            labels = _labels(match[3] or "", (match[2] or "").strip(" "), location)
        elif match := _folder_line(line, finder):
            labels = re.findall(r"[0-9]+", match[2])
            if len(labels) > 1 and Path(finder.find(match[1]) or "").is_dir():
                labels = labels[1:]
        elif has_begun or re.search(r"[/\\]\S.*\s[0-9]+$", line):
            raise DataError(f"{location}: expected the path of a video that exists and its label, got {line[:80]!r}.")
        else:
            continue  # a title
        has_begun, name = True, match[1].strip()
        yield Annotation(location, name, finder.find(name), labels or None)


def _labels(rest: str, separator: str, location: str) -> list[str]:
    """Only class numbers with spaces between them are several labels. Other extra cells could be anything."""
    if quoted := re.fullmatch(r"\"([^\"]*)\"|'([^']*)'", rest):
        rest, cells = quoted[1] or quoted[2] or "", []
    else:
        cells = rest.split(separator[0]) if separator else rest.split()
    if re.fullmatch(r"[0-9 ]*", rest):
        return rest.split()
    if len(cells) > 1 and (separator or is_time(cells[0]) or split_named(cells[-1]) or re.search(r"[,;|\t]\d", rest)):
        raise DataError(
            f"{location} has more than a path and a label. Add a header that names each column, such as "
            "video,start,end,label,split."
        )
    return [rest]


def _folder_line(line: str, finder: VideoFinder) -> re.Match[str] | None:
    """A name may itself end in numbers, so the shortest one that exists is taken."""
    start = 1
    while match := re.fullmatch(rf"[\"']?(.{{{start},}}?)[\"']?((?:[{_SEPARATORS}]+[0-9]+)+)", line):
        if finder.find(match[1].strip()):
            return match
        start = len(match[1].rstrip(_SEPARATORS)) + 2
    return None


LAYOUT = Layout(lambda file, options: file.is_plain_text, read_list)
