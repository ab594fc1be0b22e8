"""Something-Something V2. A video's class is its `template`; its `label` is a sentence about that one video."""

import re
from collections.abc import Iterator

from ..annotations import Annotation, Layout, ReadOptions
from ..tables import AnnotationFile


def _is_answers(file: AnnotationFile) -> bool:
    return file.path.name.lower().endswith("test-answers.csv")


def _recognises(file: AnnotationFile, options: ReadOptions) -> bool:
    if _is_answers(file):
        return True
    is_unlabelled = file.json is not None and bool(file.tables) and file.tables[0].header == ["id"]
    return is_unlabelled or file.has_columns("id", "template")


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    if _is_answers(file):
        rows = [(location, cells[0], cells[-1]) for location, cells in file.lines(";")]
    else:
        table = file.tables[0]
        locations = (row.location for row in table.rows)
        rows = list(zip(locations, table.column("id"), table.column("template"), strict=True))
    for location, name, template in rows:
        if template:
            yield Annotation(location, name, options.finder.find(name), [re.sub(r"[\[\]]", "", template)])


LAYOUT = Layout(_recognises, _read, is_published=True)
