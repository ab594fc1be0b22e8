"""UCF101's `trainlist01.txt` and `testlist01.txt`. The test lists give a label only through each path's folder."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from ..annotations import Annotation, Layout, ReadOptions
from ..tables import AnnotationFile
from .path_list import read_list


def _recognises(file: AnnotationFile, options: ReadOptions) -> bool:
    return bool(re.fullmatch(r"(train|test)list\d+\.txt", file.path.name.lower())) and not file.tables


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    for row in read_list(file, options):
        path = PurePosixPath(row.name.replace("\\", "/"))
        if path.parent.name and (row.labels is None or path.name.startswith(f"v_{path.parent.name}_")):
            row.labels = [path.parent.name]
        yield row


LAYOUT = Layout(_recognises, _read, is_published=True)
