"""A table with a header: a video and a label on each row, and perhaps times, a split and a group."""

import re
from collections.abc import Iterator

from ..annotations import Annotation, Layout, ReadOptions
from ..columns import named_columns, table_columns, unit_seconds
from ..numbers import is_number, parse_number, parse_seconds
from ..tables import AnnotationFile, Table
from ..text_files import DataError, parse_json, required_split, simplified

_PLURAL_NAMES = ("labels", "classes", "actions")


def _has_actions(file: AnnotationFile, options: ReadOptions) -> bool:
    table = file.tables[0]
    given = {role: name for role, name in options.columns.items() if not name or table.has(name)}
    roles = named_columns(table.header, given, table.location).keys()
    return "start" in roles and bool(roles & {"end", "duration"})


def read_tables(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    for table in file.tables:
        yield from _read(table, options)


def _read(table: Table, options: ReadOptions) -> Iterator[Annotation]:
    columns = table_columns(table, options.columns)
    is_plural = simplified(table.header[columns["label"]]) in _PLURAL_NAMES
    units = {role: unit_seconds(table.header[index]) for role, index in columns.items()}

    def seconds(row: dict[str, str], role: str, location: str) -> float | None:
        if not row.get(role):
            return None
        amount = parse_seconds(row[role], f"{location}, {role}", table.has_decimal_commas)
        if ":" in row[role]:
            return amount
        return amount * unit if (unit := units[role]) else amount / options.frame_rate(row["video"], location)

    for location, cells in table.rows:
        row = {role: cells[index] for role, index in columns.items()}
        if any("\n" in cell for cell in row.values()):
            raise DataError(f"{location}: a cell spans several lines. Is a quote left open?")
        if not row["video"]:
            raise DataError(f"{location} names no video.")
        start, end, duration = (seconds(row, role, location) for role in ("start", "end", "duration"))
        if start is not None and duration is not None:
            end = start + duration
        split = required_split(row["split"], location) if "split" in row else table.split
        labels = _labels(row["label"], location, is_plural, table.has_decimal_commas)
        video = options.finder.find(row["video"])
        yield Annotation(location, row["video"], video, labels, start, end, split, row.get("group") or None)


def _labels(cell: str, location: str, is_plural: bool, has_decimal_commas: bool) -> list[str] | None:
    if re.fullmatch(r"\[\s*(\".*\"|[-\d\s,.]*)\s*\]", cell):
        names = [str(name) for name in parse_json(cell, location)]
    elif re.fullmatch(r"\['.*'\]", cell):  # a list, as pandas writes it
        names = re.split(r"',?\s+'", cell[2:-2])
    elif re.fullmatch(r"\[?\{.*\}\]?", cell):
        raise DataError(f"{location}: the label is a JSON object, not a name. From Label Studio, export as JSON.")
    elif is_plural:
        names = re.split(r"[;|]" if re.search(r"[;|]", cell) else ",", cell)
    elif "," in cell and is_number(cell):
        names = [str(parse_number(cell, location, has_decimal_commas))]
    else:
        names = [cell]
    return [name.strip() for name in names if name.strip()] if cell else None


LAYOUT = Layout(lambda file, options: bool(file.tables), read_tables, _has_actions)
