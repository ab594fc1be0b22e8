"""The names of a data set's classes. Numbers become names only through a file that lists them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..checkpoints.labels import LABEL_LISTS, Labels, label_names
from .numbers import is_number, whole_number
from .text_files import DataError, parse_json, read_text

REGRESSION = "regression"

_NUMBER_FIRST = re.compile(r"(?P<number>\d+)[\s,;:|]+\"?(?P<name>.+?)\"?")
_NUMBER_LAST = re.compile(r"\"?(?P<name>.+?)\"?\s*[,;:|\t]\s*(?P<number>\d+)")


def folded(name: str) -> str:
    """Labels that differ only in letter case or spacing are one label."""
    return " ".join(unicodedata.normalize("NFC", name).lower().split())


def are_targets(labels: Iterable[str], problem_type: str | None) -> bool:
    """Whether the labels are amounts to predict. Whole numbers are so only on request."""
    if problem_type is not None:
        return problem_type == REGRESSION
    distinct = set(labels)
    return all(map(is_number, distinct)) and any(not float(text.replace(",", ".")).is_integer() for text in distinct)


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
    if path.suffix.lower() == ".json":
        content = parse_json(read_text(path), path)
        if isinstance(content, dict):
            lines = [f"{key}\t{value}" for key, value in content.get("id2label", content).items()]
        else:
            lines = list(map(str, content if isinstance(content, list) else []))
    else:
        lines = [line for text in read_text(path).split("\n") if (line := text.strip().strip(",;"))]
        lines = [line for line in lines if not line.startswith("#")]
    if not lines:
        raise DataError(f"{path} lists no class names.")
    for form in (_NUMBER_FIRST, _NUMBER_LAST):
        matches = [form.fullmatch(line) for line in lines]
        numbered = [match for match in matches if match]
        is_under_a_header = len(numbered) > 1 and all(matches[-len(numbered) :]) and len(numbered) >= len(lines) / 2
        if all(matches) or is_under_a_header:
            names = {int(match["number"]): match["name"] for match in numbered}
            if len(names) < len(numbered):
                raise DataError(f"{path} gives one number to two names.")
            return names
    return [line.strip('"') for line in lines]
