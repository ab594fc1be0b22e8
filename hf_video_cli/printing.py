"""Results go to standard output; progress and errors to standard error."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Self

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_UNLIMITED_WIDTH = 10_000


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def shown(value: object) -> str:
    """As text that cannot move a terminal's cursor."""
    if isinstance(value, list):  # an interval
        return " to ".join(map(shown, value))
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def say(text: str) -> None:
    if is_first_process():
        print(text, flush=True)


def warn(text: str) -> None:
    if is_first_process():
        print("\n".join(map(shown, text.splitlines())), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    say(json.dumps(value, indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(Text(shown(column)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(shown(cell)) for cell in row))
    if is_first_process():
        Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(table)


def print_scores(heading: str, scores: Mapping) -> None:
    """The plain values, each beside its interval where it has one."""
    rows = [
        (name, value, scores.get(f"{name}_interval") or "")
        for name, value in scores.items()
        if isinstance(value, str | int | float)
    ]
    if isinstance(by_iou := scores.get("map"), dict):
        rows += [(f"mAP at IoU {iou}", value, scores["map_interval"][iou]) for iou, value in by_iou.items()]
    rows += [(f"published {name}", value, "") for name, value in scores.get("published", {}).items()]
    print_table((heading, "value", "95% interval"), rows)


def print_records(records: Sequence[Mapping], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        print_json(records)
    else:
        print_table(columns, ([record[column] for column in columns] for record in records))


class Report:
    """Prints each video's record as it comes, so that memory stays flat. One failure does not stop the rest."""

    def __init__(self, as_json: bool) -> None:
        self._as_json, self._count, self._has_failed = as_json, 0, False

    def __enter__(self) -> Self:
        return self

    def add(self, record: Mapping, columns: Sequence[str] = (), rows: Iterable[Mapping] = ()) -> None:
        if "error" in record:
            self._has_failed = True
            warn(f"Error: {record['error']}")
        if self._as_json:
            say(("," if self._count else "[") + json.dumps(record))
        elif "error" not in record and columns:
            say(("\n" if self._count else "") + shown(record["video"]))
            print_table(columns, ([row[name] for name in columns] for row in rows))
        self._count += 1

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._as_json and (self._count or error_type is None):  # what was printed is whole JSON, also after an error
            say("]" if self._count else "[]")
        if self._has_failed and error_type is None:
            raise typer.Exit(1)


@contextmanager
def progress_bar(description: str, unit: str, total: int | None = None) -> Iterator[Callable[[int, int | None], None]]:
    """A function to call with the work done and, if known, the total."""
    from tqdm import tqdm

    with tqdm(desc=description, unit=unit, total=total, leave=False, delay=0.5, disable=not is_first_process()) as bar:

        def update(done: int, total: int | None = None) -> None:
            bar.total = total or bar.total
            bar.update(done - bar.n)

        yield update
