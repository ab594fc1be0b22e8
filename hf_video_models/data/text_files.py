"""Reading annotation files as text, and comparing the names in them."""

import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..files.limits import MAX_ANNOTATION_BYTES, require_within

_CODE_FENCE = re.compile(r"^```\w*$", re.MULTILINE)  # around text that was pasted from a chat or a README
_SPLITS = {
    "train": ("train", "training"),
    "validation": ("validation", "val", "valid", "validate", "dev"),
    "test": ("test", "testing"),
}


class DataError(ValueError):
    """A data set cannot be read. The message names the file and the cause."""


def simplified(name: object) -> str:
    """For comparing the names of columns and files: without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def split_named(name: object) -> str | None:
    word = simplified(name)
    return next((split for split, spellings in _SPLITS.items() if word in spellings), None)


def split_in_name(name: str) -> str | None:
    """As in train, kinetics400_val_list_videos and trainlist01."""
    return next(filter(None, map(split_named, re.split(r"[^a-z]+|list", name.lower()))), None)


def required_split(name: object, location: str) -> str:
    if (split := split_named(name)) is None:
        raise DataError(f"{location}: the split {name!r} is not train, validation or test.")
    return split


def require_annotation_size(path: Path) -> None:
    require_within(f"The size of {path} in bytes", path.stat().st_size, MAX_ANNOTATION_BYTES)


def read_text(path: Path) -> str:
    require_annotation_size(path)
    try:
        return _CODE_FENCE.sub("", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise DataError(f'{path} is not UTF-8 text. Save it with that encoding ("CSV UTF-8" in Excel).') from error


def lines_of_numbers(text: str) -> Iterator[tuple[int, list[float] | None]]:
    """Each line's number and its values, after any title or header. A line with other text gives None."""
    has_begun = False
    for number, raw in enumerate(text.split("\n"), 1):
        line = raw.replace('"', "").strip().strip(",;|").strip()
        if not line or line.startswith("# "):
            continue
        cells = re.split(r"[\s;|]+", line)
        # Where something else separates the cells, a comma in one is a decimal comma.
        cells = [cell.strip(",").replace(",", ".") for cell in cells] if len(cells) > 3 else re.split(r"[\s,;|]+", line)
        try:
            values, has_begun = [float(cell) for cell in cells], True
        except ValueError:
            if not has_begun and sum(cell.replace(".", "").isdigit() for cell in cells) < 3:
                continue  # a title or a header
            yield number, None
        else:
            yield number, values


def parse_json(text: str, location: object) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{location} is not valid JSON: {error}.") from error
