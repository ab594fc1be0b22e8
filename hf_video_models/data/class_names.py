"""The names of a data set's classes. Numbers become names only through a file that lists them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..checkpoints.labels import LABEL_LISTS, Labels, label_names
from .numbers import is_number, whole_number
from .tables import AnnotationFile
from .text_files import DataError, simplified

SINGLE_LABEL, MULTI_LABEL, REGRESSION = "single_label_classification", "multi_label_classification", "regression"
PROBLEM_TYPES = (SINGLE_LABEL, MULTI_LABEL, REGRESSION)

_NO_NUMBER = re.compile(r"nan|n/?a|null|-?inf|#.*", re.IGNORECASE)
_NAME_COLUMNS = ("name", "label", "class", "classname", "labelname", "key")


def folded(name: str) -> str:
    """Labels that differ only in letter case or spacing are one label."""
    return " ".join(unicodedata.normalize("NFC", name).lower().split())


def are_targets(labels: Iterable[str], problem_type: str | None) -> bool:
    """Whether the labels are amounts to predict. Whole numbers are so only on request."""
    if problem_type is not None:
        return problem_type == REGRESSION
    distinct = set(labels)
    numbers, others = set(filter(is_number, distinct)), sorted(text for text in distinct if not is_number(text))
    has_fractions = any(not float(text.replace(",", ".")).is_integer() for text in numbers)
    if others and numbers and (has_fractions or all(map(_NO_NUMBER.fullmatch, others))):
        raise DataError(
            f"Labels such as {min(numbers)} are numbers, but {others[0]!r} is not. Write it as a plain number, or pass "
            "--set problem_type=single_label_classification if the labels are classes."
        )
    return has_fractions


def class_names(labels: Iterable[str], given: Labels | None, files: Sequence[Path] = ()) -> dict[str, str]:
    """The class of each label as the data writes it. `files` are the lists of names that lie beside the data."""
    counts = Counter(labels)
    numbers = {text: number for text in counts if (number := whole_number(text)) is not None}
    if given is not None and not numbers:
        raise DataError("--labels names class numbers, but the labels of this data are not numbers. Leave it out.")
    if given is None and numbers and len(files) > 1:
        raise DataError(f"Both {files[0]} and {files[1].name} could name the classes. Choose one with --labels.")
    source = given if given is not None or not files else files[0]
    if source is not None and numbers:
        names = _numbered_names(source, set(numbers.values()))
        named = {text: names[number] for text, number in numbers.items()}
    else:
        named = {text: str(number) for text, number in numbers.items() if not text.isdecimal()}
    common: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], not text.islower(), len(text), text)):
        name = named.get(text, text)
        common.setdefault(folded(name), " ".join(name.split()))
    return {text: common[folded(named.get(text, text))] for text in counts}


def _numbered_names(source: Labels, used: set[int]) -> dict[int, str]:
    if isinstance(source, str | os.PathLike) and str(source) not in LABEL_LISTS:
        listed = _read_names(Path(source).expanduser())
    else:
        listed = dict(enumerate(label_names(source)))
    if isinstance(listed, list):
        if {str(number) for number in used} <= set(listed):  # the labels are their own names
            return {number: str(number) for number in used}
        if 0 not in used and len(listed) not in used:
            raise DataError(
                f"It is not clear whether the lines of {source} count from 0 or from 1. "
                f'Put its number before each name, as in "0 {listed[0]}".'
            )
        listed = dict(enumerate(listed, 0 if 0 in used else 1))
    if unknown := sorted(used - listed.keys()):
        raise DataError(f"The data has the label {unknown[0]}, but {source} has no name for that number.")
    return listed


def _read_names(path: Path) -> dict[int, str] | list[str]:
    """A list where the file has no numbers."""
    file = AnnotationFile(path, lambda name: simplified(name) in (*_NAME_COLUMNS, "id"))
    if file.suffix == ".json" and isinstance(file.json, dict):
        rows = [[str(key), str(value)] for key, value in file.json.get("id2label", file.json).items()]
    elif file.suffix == ".json":
        rows = [[str(name)] for name in file.json] if isinstance(file.json, list) else []
    elif file.tables and (named := file.tables[0].index(*_NAME_COLUMNS)) is not None:
        table = file.tables[0]
        numbered = [
            index for index in range(len(table.header)) if all(is_number(row.cells[index]) for row in table.rows)
        ]
        rows = [[row.cells[index] for index in dict.fromkeys((*numbered[:1], named))] for row in table.rows]
    else:
        lines = filter(None, (line.strip().strip(",;") for line in file.text.split("\n")))
        rows = [_cells(line) for line in lines if not line.startswith("#")]
        rows = rows[1:] if len(rows) > 2 and len(rows[0]) == 1 and all(len(row) == 2 for row in rows[1:]) else rows
        if not all(len(row) == 2 for row in rows):  # a name may begin with a number, as in "3 point shot"
            rows = [[" ".join(row)] for row in rows]
    if not rows or not all(map(all, rows)):
        raise DataError(f"{path} should have a class name on each line, but a name is missing.")
    if len(rows[0]) == 1:
        return [name for (name,) in rows]
    for side in (0, 1):
        names = {number: row[1 - side] for row in rows if (number := whole_number(row[side])) is not None}
        if len(names) == len(rows):
            return names
    raise DataError(f"{path} should give each class name a number of its own.")


def _cells(line: str) -> list[str]:
    """A number and a name, in either order, or only a name."""
    match = re.fullmatch(r'"?(\d+(?:\.0+)?)"?[\s,;:|]+(.+)', line) or re.fullmatch(
        r'(.+?)\s*[,;:|\t]\s*"?(\d+)"?', line
    )
    return [cell.strip('"') for cell in (match.groups() if match else [line])]


def is_ambiguous(label: str) -> bool:
    """THUMOS14's name for a span that its annotators could not decide on."""
    return folded(str(label)) == "ambiguous"
