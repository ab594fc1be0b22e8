"""EPIC-Kitchens. An action is a verb class with a noun class; the words beside them are one narrator's synonyms."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..annotations import Annotation, Layout, ReadOptions
from ..columns import is_role_name
from ..tables import AnnotationFile
from .plain_table import read_tables

# The download has many more tables, which hold no labelled clips.
FILE_NAME = re.compile(r"EPIC_(100_train|100_validation|train_action_labels)\.csv")

_COLUMNS = {"video": "video_id", "start": "start_timestamp", "end": "stop_timestamp"}


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    rows = read_tables(file, replace(options, columns=_COLUMNS | {"label": "verb"} | options.columns))
    if "label" in options.columns:
        yield from rows
        return
    for row, verb, noun in zip(rows, _class_names(file, "verb"), _class_names(file, "noun"), strict=True):
        row.labels = row.labels and [f"{verb} {noun}"]
        yield row


def _class_names(file: AnnotationFile, kind: str) -> list[str]:
    """For each row: its class's name in the download's list or, without that list, its most common word."""
    beside = [path for path in sorted(file.path.parent.iterdir()) if path.name.startswith("EPIC_")]
    names = {}
    for path in (path for path in beside if path.name.endswith(f"{kind}_classes.csv")):
        for table in AnnotationFile(path, lambda name: name in ("id", "key", "class_key")).tables:
            names = dict(zip(table.column("id", f"{kind}_id"), table.column("key", "class_key"), strict=True))
    classes = file.tables[0].column(f"{kind}_class")
    if not names.keys() >= set(classes):
        others = [path for path in beside if FILE_NAME.fullmatch(path.name) and path != file.path]
        words: dict[str, Counter[str]] = defaultdict(Counter)
        for table in (one.tables[0] for one in (file, *(AnnotationFile(path, is_role_name) for path in others))):
            for number, word in zip(table.column(f"{kind}_class"), table.column(kind), strict=True):
                words[number].update([word] if word else [])
        names = {
            number: max(sorted(counts), key=counts.__getitem__, default="") for number, counts in words.items()
        } | names
    return [names[number] for number in classes]


LAYOUT = Layout(
    lambda file, options: file.has_columns(*_COLUMNS.values(), "verb_class", "noun_class"),
    _read,
    lambda file, options: options.wants_actions is True,
    is_published=True,
)
