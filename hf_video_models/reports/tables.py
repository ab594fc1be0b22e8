"""Records as a CSV or JSON file. Users' text stays text."""

import csv
import json
import os
from collections.abc import Iterable, Sequence

from ..files.outputs import output_file


def write_json(value: object, path: str | os.PathLike) -> None:
    with output_file(path) as staged:
        staged.write_text(json.dumps(value, indent=1))


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[str | float]], path: str | os.PathLike) -> None:
    """Numbers are written as they are, so the caller rounds them."""
    with output_file(path) as staged, staged.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([columns, *([_cell(value) for value in row] for row in rows)])


def _cell(value: str | float) -> str | float:
    """A spreadsheet would run a cell that starts like a formula."""
    is_formula = isinstance(value, str) and (value.lstrip()[:1] in set("=+-@") or value.startswith(("\t", "\r")))
    return f"'{value}" if is_formula else value
