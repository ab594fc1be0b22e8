"""Groups of videos that must stay on one side of a split."""

import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np
from datasets import Dataset, DatasetDict, Value
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..files.file_names import local_path
from .rows import Row, address_of, rows_of, video_name
from .text_files import DataError


def components(count: int, firsts: Sequence[int] | np.ndarray, seconds: Sequence[int] | np.ndarray) -> np.ndarray:
    """For each of `count` items, a number that it shares with all that a chain of pairs links it to."""
    pairs = np.asarray(firsts, dtype=np.int64), np.asarray(seconds, dtype=np.int64)
    return connected_components(coo_array((np.ones(len(firsts), bool), pairs), (count, count)), directed=False)[1]


def linked(keys: Sequence[Iterable[Hashable]]) -> np.ndarray:
    """Like `components`, for items that are linked by having a key in common."""
    holders: dict[Hashable, int] = {}
    pairs = [(item, holders.setdefault(key, item)) for item, own in enumerate(keys) for key in own]
    return components(len(keys), [item for item, _ in pairs], [holder for _, holder in pairs])


def with_name_groups(splits: DatasetDict, pattern: str, root: Path | None) -> DatasetDict:
    """Adds `name_group`: what the pattern finds in a video's name or, failing that, in its path below `root`."""
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise DataError(f"--group-by {pattern!r} is not a regular expression: {error}.") from error
    if not all(isinstance(split, Dataset) for split in splits.values()):
        raise DataError("--group-by needs data that is not streamed. Pass --set streaming=false.")

    def group_of(row: Row) -> str | None:
        address = address_of(row) or ""
        path = local_path(address) or Path(video_name(row))
        inside = path.relative_to(root) if root and path.is_relative_to(root) else path
        names = (row.get("name") or path.name, inside.as_posix())
        match = next(filter(None, map(regex.search, names)), None)
        return None if match is None else "/".join(filter(None, match.groups())) or match[0]

    groups = {name: list(map(group_of, rows_of(split))) for name, split in splits.items()}
    if not any(group for own in groups.values() for group in own):
        example = video_name(next(rows_of(next(iter(splits.values())))))
        raise DataError(f"--group-by {pattern!r} matches no video's name, such as {Path(example).name}.")
    text = Value("string")
    return DatasetDict(
        {name: split.add_column("name_group", groups[name], feature=text) for name, split in splits.items()}
    )
