"""Annotation files as people type them and as spreadsheets save them."""

import csv
import io
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..files.limits import MAX_ANNOTATION_BYTES, require_within

_LINES_ABOVE_A_HEADER = 50
_CODE_FENCE = re.compile(r"^```\w*$", re.MULTILINE)  # around text that was pasted from a chat or a README

COLUMNS = {
    "video": ("video", "filename", "file", "path", "videopath", "filepath", "videofile", "videofilename",
              "videoid", "videoname", "clip"),
    "label": ("label", "labels", "class", "classes", "action", "actions", "category", "classname", "labelname"),
    "start": ("start", "startseconds", "starttime", "starts", "startsec", "timestart", "begin", "from"),
    "end": ("end", "endseconds", "endtime", "ends", "endsec", "timeend", "stop", "to"),
    "split": ("split", "subset", "set"),
}  # fmt: skip
_SPLITS = {
    "train": ("train", "training"),
    "validation": ("validation", "val", "valid", "dev"),
    "test": ("test", "testing"),
}


class DataError(ValueError):
    """A data set cannot be read. The message names the file and the cause."""


def simplified(name: object) -> str:
    """For comparing names: without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def split_named(name: object) -> str | None:
    return next((split for split, spellings in _SPLITS.items() if simplified(name) in spellings), None)


def read_text(path: Path) -> str:
    require_within(f"The size of {path} in bytes", path.stat().st_size, MAX_ANNOTATION_BYTES)
    try:
        return _CODE_FENCE.sub("", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise DataError(f'{path} is not UTF-8 text. Save it with that encoding ("CSV UTF-8" in Excel).') from error


def parse_json(text: str, place: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{place} is not valid JSON: {error}.") from error


class Row(dict[str, Any]):
    """Cells by the keys of `COLUMNS`, and the place to name in an error."""

    place: str
    delimiter: str = ""
    header: dict[str, str]

    def seconds(self, column: str) -> float | None:
        value = self.get(column)
        return None if value in (None, "") else parse_seconds(value, f"{self.place}, {column}", self.delimiter)


def _columns_of(names: Iterable[str], place: object) -> dict[str, str]:
    """The file's own name of each known column. Among several candidates, the plainest name wins."""
    names = list(names)
    found = {}
    for column, spellings in COLUMNS.items():
        if best := next(
            filter(None, ([name for name in names if simplified(name) == word] for word in spellings)), None
        ):
            if len(best) > 1:
                raise DataError(f"{place} has {len(best)} columns named {best[0]!r}. Keep one.")
            found[column] = best[0]
    return found


def read_table(path: Path, required: Collection[str]) -> list[Row] | None:
    """The rows of a CSV or JSON Lines file, or None if no header names the required columns."""
    text = read_text(path)
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        first = next(_json_rows(path, text, ()), None)
        return list(_json_rows(path, text, required)) if first and set(required) <= first.keys() else None
    try:
        for delimiter in ",;\t|":
            lines = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for header in islice(lines, _LINES_ABOVE_A_HEADER):
                if set(required) <= {column for name in header for column in _columns_of([name], path)}:
                    return list(_csv_rows(path, lines, header, delimiter))
    except csv.Error as error:
        raise DataError(f"{path} is not a valid table: {error}.") from error
    return None


def _csv_rows(path: Path, lines: Any, header: list[str], delimiter: str) -> Iterator[Row]:
    columns = _columns_of(header, path)
    positions = {column: header.index(name) for column, name in columns.items()}
    for cells in lines:
        if not "".join(cells).strip() or cells == header or (cells[0].startswith("#") and len(cells) < len(header)):
            continue
        row = Row({column: cells[index].strip() if index < len(cells) else "" for column, index in positions.items()})
        row.place, row.delimiter, row.header = f"{path}, line {lines.line_num}", delimiter, columns
        if "".join(cells[len(header) :]).strip():
            raise DataError(f"{row.place} has more cells than the header. Quote a cell that holds {delimiter!r}.")
        if any("\n" in cell for cell in row.values()):
            raise DataError(f"{row.place}: a cell spans several lines. Is a quote left open?")
        yield row


def _json_rows(path: Path, text: str, required: Collection[str]) -> Iterator[Row]:
    known: dict[tuple[str, ...], dict[str, str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            record = parse_json(line, place)
            keys = tuple(record) if isinstance(record, dict) else ()
            columns = known.get(keys) or known.setdefault(keys, _columns_of(keys, place))
            if missing := set(required) - columns.keys():
                raise DataError(f"{place} has no {' or '.join(sorted(missing))}.")
            row = Row({column: record[name] for column, name in columns.items()})
            row.place, row.header = place, columns
            yield row


def parse_seconds(value: object, place: str, delimiter: str = "") -> float:
    """Seconds, `m:ss.s` or `h:mm:ss.s`, with a decimal point or comma."""
    text = str(value).strip().removesuffix("s").strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) and delimiter != ";":
        raise DataError(f"{place}: in {text!r}, the comma could mark thousands or decimals. Write 1234 or 1.234.")
    text = text.replace(",", ".")
    try:
        if clock := re.fullmatch(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:\.\d*)?)", text):
            return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])
        if math.isfinite(seconds := float(text)):
            return seconds
    except (ValueError, OverflowError):
        pass
    raise DataError(f"{place}: {value!r} is not a time. Write seconds (75.5) or h:mm:ss.s (0:01:15.5).")


def unified_spellings(names: Iterable[str]) -> dict[str, str]:
    """Names that differ only in case or spacing become their most common spelling."""
    counts = Counter(names)
    common: dict[str, str] = {}
    keys = {name: " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".") for name in counts}
    for name in sorted(counts, key=lambda name: (-counts[name], not name.islower(), len(name), name)):
        common.setdefault(keys[name], " ".join(name.split()))
    return {name: common[key] for name, key in keys.items()}
