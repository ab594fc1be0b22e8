"""Which reader reads a file, and which files hold no annotations."""

import re
from contextlib import suppress
from pathlib import Path

from ..files.messages import logger
from .annotations import Layout, ReadOptions
from .columns import ROLES, is_role_name
from .layouts import (
    activitynet,
    boris,
    elan,
    epic_kitchens,
    hmdb51,
    kinetics,
    label_studio,
    path_list,
    plain_table,
    something_something,
    ucf101,
)
from .tables import LINES_ABOVE_A_HEADER, WORKBOOK_SUFFIXES, AnnotationFile
from .text_files import DataError, simplified, split_in_name
from .video_paths import has_video_suffix

# The first that recognises a file reads it.
_LAYOUTS = [
    module.LAYOUT
    for module in (
        *(activitynet, label_studio, hmdb51, ucf101, elan, something_something),
        *(kinetics, epic_kitchens, boris, plain_table, path_list),
    )
]
_NAMES_FILE = re.compile(r"classind|(class|label)?names|labelmap.*|categor(y|ies)|.*classes|.*labels")
_ANNOTATION_WORDS = {*ROLES["video"], "database", "youtubeid", "annotations"}
_CHARACTERS_SEEN = 100_000


def annotation_file(path: Path, options: ReadOptions) -> AnnotationFile:
    words = {*boris.HEADER_WORDS, "youtubeid", *map(simplified, filter(None, options.columns.values()))}
    return AnnotationFile(
        path, lambda name: simplified(name) in words or is_role_name(name) or bool(elan.TIME_COLUMN.fullmatch(name))
    )


def layout_of(file: AnnotationFile, options: ReadOptions) -> Layout | None:
    return next((layout for layout in _LAYOUTS if layout.recognises(file, options)), None)


def has_actions(file: AnnotationFile, options: ReadOptions) -> bool:
    """For a file that may be anything. Notes in any encoding lie beside many data sets."""
    try:
        layout = layout_of(file, options)
        return layout is not None and layout.has_actions(file, options)
    except DataError as error:
        if file.suffix != ".txt":
            logger.warning(str(error))
        return False


def mentions_videos(file: AnnotationFile, options: ReadOptions) -> bool:
    if file.suffix in WORKBOOK_SUFFIXES:
        return True

    def is_video(cell: str) -> bool:
        if simplified(cell) in _ANNOTATION_WORDS or any(map(has_video_suffix, cell.split())):
            return True
        # A class often has a folder of its name, and a number is more likely a class than a video.
        paths = [] if cell.isdecimal() else map(Path, options.finder.candidates(cell))
        return any(path.stem == cell and path.is_file() and path.parent.name != cell for path in paths)

    with suppress(DataError):
        lines = file.text[:_CHARACTERS_SEEN].split("\n")[:LINES_ABOVE_A_HEADER]
        cells = (cell.strip() for line in lines for cell in re.split(r"[,;:|\t\"]| (?=\d+$)", line))
        return any(map(is_video, filter(None, cells)))
    return True  # reading it will name its fault


def is_names_file(file: AnnotationFile, options: ReadOptions) -> bool:
    """`labels.csv` may list classes or videos."""
    stem = simplified(file.path.stem)
    if not _NAMES_FILE.fullmatch(stem) or split_in_name(file.path.stem):
        return False
    return stem == "classind" or not mentions_videos(file, options)
