"""An annotation file as a table of text cells, whether it is CSV, a workbook or JSON."""

import csv
import datetime
import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from .numbers import is_time
from .text_files import DataError, parse_json, read_text, require_annotation_size, simplified, split_named
from .video_paths import has_video_suffix

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".list", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
LINES_ABOVE_A_HEADER = 50

_DELIMITERS = ",;\t|"


class Line(NamedTuple):
    location: str
    cells: list[str]


@dataclass
class Table:
    """Each row has as many cells as the header."""

    location: str
    header: list[str]
    rows: list[Line]
    has_decimal_commas: bool = False
    split: str | None = None  # that a sheet's name gives

    def index(self, *names: str) -> int | None:
        """Of the first of these columns that the table has."""
        own = [simplified(name) for name in self.header]
        return next((own.index(word) for word in map(simplified, names) if word in own), None)

    def has(self, *names: str) -> bool:
        return all(self.index(name) is not None for name in names)

    def column(self, *names: str) -> list[str]:
        index = self.index(*names)
        return ["" if index is None else row.cells[index] for row in self.rows]


class AnnotationFile:
    """It is read once, however many readers look at it. `is_known` tells a header's words from a title's."""

    def __init__(self, path: Path, is_known: Callable[[str], bool]) -> None:
        self.path, self._is_known = path, is_known
        self.suffix = path.suffix.lower()
        self.is_plain_text = self.suffix not in (*JSON_SUFFIXES, *WORKBOOK_SUFFIXES)

    @cached_property
    def text(self) -> str:
        return read_text(self.path)

    @cached_property
    def json(self) -> Any:
        """None for another kind of file. JSON Lines give a list."""
        if self.suffix == ".json":
            return parse_json(self.text, self.path)
        return [record for _, record in self._json_lines] if self.suffix in JSON_SUFFIXES else None

    @cached_property
    def tables(self) -> list[Table]:
        """None without a header, and several only for sheets that are named after splits."""
        if self.suffix in WORKBOOK_SUFFIXES:
            return self._sheets()
        if self.suffix in JSON_SUFFIXES:
            return self._json_tables()
        headers = {mark: self._header(self.lines(mark)) for mark in _DELIMITERS}
        mark = max(headers, key=lambda mark: self._rank(headers[mark]))
        header = headers[mark]
        return [] if header is None else [_table(str(self.path), header, self.lines(mark), mark)]

    def has_columns(self, *names: str) -> bool:
        return bool(self.tables) and self.tables[0].has(*names)

    def lines(self, delimiter: str) -> Iterator[Line]:
        reader = csv.reader(io.StringIO(self.text), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield Line(f"{self.path}, line {reader.line_num}", [cell.strip() for cell in cells])
        except csv.Error as error:
            raise DataError(f"{self.path} is not a valid table: {error}.") from error

    def _rank(self, line: Line | None) -> tuple[int, int]:
        return (-1, 0) if line is None else (len(list(filter(self._is_known, line.cells))), _width(line))

    def _header(self, lines: Iterable[Line]) -> Line | None:
        """The line with the most known words or, with none, the line of words that is as wide as the rows below."""
        first = [line for line in islice(lines, LINES_ABOVE_A_HEADER) if _width(line) > 1]
        # One known word beside a number may be a label, such as "action".
        named = [line for line in first if self._rank(line)[0] >= (2 if _is_data(line) else 1)]
        named = [line for line in named if not _names_a_video(line)]
        if named:
            return max(named, key=self._rank)
        above = first[: next((number for number, line in enumerate(first) if _is_data(line)), len(first))]
        widest = max(map(_width, first), default=0)
        return next((line for line in above if len(line.cells) >= widest), None) if len(first) > 1 else None

    @cached_property
    def _json_lines(self) -> list[tuple[str, Any]]:
        lines = [(f"{self.path}, line {number}", line) for number, line in enumerate(self.text.split("\n"), 1)]
        return [(location, parse_json(line, location)) for location, line in lines if line.strip()]

    def _json_tables(self) -> list[Table]:
        if not isinstance(self.json, list) or not any(isinstance(record, dict) for record in self.json):
            return []
        numbered = [(f"{self.path}, row {number}", record) for number, record in enumerate(self.json, 1)]
        records = numbered if self.suffix == ".json" else self._json_lines
        if location := next((location for location, record in records if not isinstance(record, dict)), None):
            raise DataError(f"{location} should be a JSON object.")
        header = list(dict.fromkeys(key for _, record in records for key in record))
        rows = [Line(location, [_as_text(record.get(key)) for key in header]) for location, record in records]
        return [Table(str(self.path), header, rows)]

    def _sheets(self) -> list[Table]:
        tables, known_words = [], 0
        for name, cells in _workbook(self.path).items():
            location = f"{self.path}, sheet {name}"
            lines = [Line(f"{location}, row {number}", list(map(_as_text, row))) for number, row in enumerate(cells, 1)]
            if header := self._header(lines):
                table = _table(location, header, (line for line in lines if _width(line)))
                table.split, known_words = split_named(name), max(known_words, self._rank(header)[0])
                tables.append((self._rank(header)[0], table))
        # A sheet of notes or of class names has fewer of the columns that we know.
        chosen = [table for count, table in tables if count == known_words or table.split]
        if not chosen:
            raise DataError(f"{self.path} has no sheet with a header. Name its columns, such as video and label.")
        if len(chosen) > 1 and not all(table.split for table in chosen):
            raise DataError(
                f"Both {chosen[0].location} and {chosen[1].location} could be the annotations. "
                "Keep one, or name the sheets train, validation and test."
            )
        return chosen


def _workbook(path: Path) -> dict[str, list[list]]:
    require_annotation_size(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            return {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    except CalamineError as error:
        raise DataError(f"{path} is not a workbook that can be read: {error}.") from error


def _table(location: str, header: Line, lines: Iterable[Line], delimiter: str = "") -> Table:
    rows, has_begun, width = [], False, len(header.cells)
    for line in lines:
        is_comment = line.cells[0].startswith("#") and _width(line) == 1
        if has_begun and line.cells != header.cells and not is_comment:
            if "".join(line.cells[width:]):
                raise DataError(
                    f"{line.location} has more cells than the header. Quote a cell that holds {delimiter!r}."
                )
            rows.append(Line(line.location, (line.cells + [""] * width)[:width]))
        has_begun = has_begun or line == header
    return Table(location, header.cells, rows, has_decimal_commas=delimiter == ";")


def _as_text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    elif isinstance(value, datetime.time):
        value = 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()


def _width(line: Line) -> int:
    return len(list(filter(None, line.cells)))


def _names_a_video(line: Line) -> bool:
    return any(has_video_suffix(word) for cell in line.cells for word in cell.split())


def _is_data(line: Line) -> bool:
    return _names_a_video(line) or any(map(is_time, line.cells))
