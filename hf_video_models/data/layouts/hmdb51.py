"""HMDB51's `<label>_test_split1.txt`, in which a number gives each video's side, not its label."""

import re
from collections.abc import Iterator

from ..annotations import Annotation, Layout, ReadOptions
from ..tables import AnnotationFile
from ..text_files import DataError

FILE_NAME = re.compile(r"(.+)_test_split\d\.txt")

_LINE = re.compile(r"([^/]+\.\w+)\s+([012])")
_SIDES = {"1": "train", "2": "test"}  # 0 is in neither


def _recognises(file: AnnotationFile, options: ReadOptions) -> bool:
    return bool(FILE_NAME.fullmatch(file.path.name) and _LINE.fullmatch(file.text.strip().partition("\n")[0].strip()))


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    label = FILE_NAME.sub(r"\1", file.path.name)
    for number, line in enumerate(map(str.strip, file.text.split("\n")), 1):
        location, match = f"{file.path}, line {number}", _LINE.fullmatch(line)
        if line and not match:
            raise DataError(f"{location}: expected a video's name and 0, 1 or 2, got {line[:80]!r}.")
        if match and match[2] in _SIDES:
            video = options.finder.find(f"{label}/{match[1]}")
            yield Annotation(location, match[1], video, [label], split=_SIDES[match[2]])


LAYOUT = Layout(_recognises, _read, is_published=True)
