"""Which column of a table holds what. Where that is unclear, the error gives the `--columns` option to copy."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise

from .numbers import is_time, parse_seconds
from .tables import Table
from .text_files import DataError, simplified, split_named
from .video_paths import has_video_suffix

# For each role, the names that mean it, the plainest first.
ROLES = {
    "video": ("video", "filename", "file", "path", "videopath", "filepath", "videofile", "videofilename",
              "videoid", "videoname", "videourl", "clip"),
    "label": ("label", "labels", "class", "classes", "action", "actions", "category", "classname", "labelname"),
    "start": ("start", "starttime", "timestart", "starttimestamp", "begin", "begintime", "from"),
    "end": ("end", "endtime", "timeend", "endtimestamp", "stop", "stoptime", "stoptimestamp", "to"),
    "duration": ("duration",),
    "split": ("split", "subset", "set"),
    "group": ("group", "groupid"),
}  # fmt: skip
# The words for a unit of time, with its seconds. A frame's depend on the video.
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("frame", "frames"), None),
}
_TIME_ROLES = ("start", "end", "duration")
_TIME_WORDS = re.compile(r"start|begin|onset|offset|stop|finish|time|^(t|in|out)\d?$|^end|end$|^(first|last)frame$")
_OTHER_NUMBERS = re.compile(
    r"width|height|fps|rate|size|count|frames|duration|length|^[xywh]\d?$|id$|index|^$|leadtime"
)
_LENGTH_WORDS = re.compile(r"dur|len", re.IGNORECASE)
_VALUES_SEEN = 1000

Columns = dict[str, int]


def parse_columns(given: str | Mapping[str, str] | None) -> dict[str, str]:
    """From `label=verb,start=t0`. A role without a name has no column."""
    if isinstance(given, str):
        pairs = [part.partition("=") for part in re.split(r",(?=[^,=]*=)", given)]
        if not all(equals for _, equals, _ in pairs):
            raise DataError(f"--columns takes pairs such as label=verb,start=t0, got {given!r}.")
        given = {role: name for role, _, name in pairs}
    columns = {role.strip().lower(): (name or "").strip() for role, name in (given or {}).items()}
    if unknown := [role for role in columns if role not in ROLES]:
        raise DataError(f"--columns has no role {unknown[0]!r}. The roles are {', '.join(ROLES)}.")
    return columns


def is_role_name(name: str) -> bool:
    return any(_plainness(name, role) is not None for role in ROLES)


def unit_seconds(name: str) -> float | None:
    """Of a column of times, by its name. None stands for frames."""
    if re.search(r"ss[.:]|:ss", name.lower()):  # as in hh:mm:ss.ms
        return 1.0
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    units = [_UNITS[word] for word in words if word in _UNITS]
    return units[-1] if units else None if "frame" in name.lower() else 1.0


def _plainness(name: str, role: str) -> tuple[bool, int] | None:
    """Lower is plainer. A time in frames is the last resort."""
    word = simplified(name)
    spellings = [word]
    if role in _TIME_ROLES:
        spellings += [word.removesuffix(unit) for unit in _UNITS] + [word.removeprefix("frame")]
    ranks = [ROLES[role].index(spelling) for spelling in spellings if spelling in ROLES[role]]
    return (role in _TIME_ROLES and unit_seconds(name) is None, min(ranks)) if ranks else None


def named_columns(header: Sequence[str], given: Mapping[str, str], location: str) -> Columns:
    """The roles that `given` or the header's own words settle."""
    columns = {role: _given_column(header, name, location) for role, name in given.items() if name}
    for role in (role for role in ROLES if role not in given):
        ranks = {index: _plainness(name, role) for index, name in enumerate(header) if index not in columns.values()}
        best = sorted((rank, index) for index, rank in ranks.items() if rank is not None)
        if len(best) > 1 and simplified(header[best[0][1]]) == simplified(header[best[1][1]]):
            raise DataError(f"{location} has 2 columns named {header[best[0][1]]!r}. Keep one.")
        has_rivals = role == "label" and len(best) > 1 and not simplified(header[best[0][1]]).startswith("label")
        if best and not has_rivals:
            columns[role] = best[0][1]
    if "start" not in columns or "end" in columns:
        columns.pop("duration", None)  # it is then the video's own, or redundant
    return columns


def _given_column(header: Sequence[str], name: str, location: str) -> int:
    for same in (str.strip, simplified):
        if found := [index for index, own in enumerate(header) if same(own) == same(name)]:
            return found[0]
    raise DataError(f"{location} has no column {name!r}. Its columns are: {', '.join(header)}.")


def table_columns(table: Table, given: Mapping[str, str]) -> Columns:
    """Refuses a table that lacks a video or a label, or whose times or splits would be passed over."""
    columns = named_columns(table.header, given, table.location)
    spare = {
        index: [row.cells[index] for row in table.rows[:_VALUES_SEEN] if row.cells[index]]
        for index in range(len(table.header))
        if index not in columns.values()
    }
    doubts: dict[str, int | None] = {}

    def doubt(role: str, candidates: list[int]) -> None:
        doubts[role] = candidates[0] if candidates else None
        spare.pop(candidates[0] if candidates else -1, None)

    splits = [index for index, values in spare.items() if values and all(map(split_named, values))]
    if splits and "split" not in columns and "split" not in given:
        doubt("split", splits)
    if "video" not in columns:
        doubt("video", sorted(spare, key=lambda index: not any(map(has_video_suffix, spare[index]))))
    times = [] if given.get("start") == "" or "duration" in {*columns, *given} else _time_columns(table, spare, columns)
    for role, index in zip([role for role in ("start", "end") if role not in {*columns, *given}], times, strict=False):
        doubt("duration" if role == "end" and _LENGTH_WORDS.search(table.header[index]) else role, [index])
    if "label" not in columns:
        doubt("label", sorted(spare, key=lambda index: _unlikeliness_as_label(table.header[index], spare[index])))
    if doubts:
        raise unclear_columns(table.header, given, doubts, table.location)
    return columns


def _time_columns(table: Table, spare: dict[int, list[str]], columns: Columns) -> list[int]:
    """By their names, by a clock's colons, or as two neighbours of which the first is always the smaller."""
    numbers = {index: values for index, values in spare.items() if values and all(map(is_time, values))}
    numeric = {index: numbers[index] for index in numbers if not _OTHER_NUMBERS.search(simplified(table.header[index]))}
    if columns.keys() & {"start", "end"}:  # any number could be the other one
        return [index for index in numbers if index in numeric or _LENGTH_WORDS.search(table.header[index])]
    found = {
        index
        for index, values in numeric.items()
        if _TIME_WORDS.search(simplified(table.header[index])) or ":" in values[0]
    }
    for first, second in pairwise(numeric):
        starts, ends = ([parse_seconds(text, table.location, True) for text in numeric[one]] for one in (first, second))
        if second == first + 1 and all(start < end for start, end in zip(starts, ends, strict=False)):
            found |= {first, second}
    return sorted(found)


def _unlikeliness_as_label(name: str, values: list[str]) -> tuple[bool, ...]:
    return not is_role_name(name), not values, len(set(values)) in (1, len(values)), all(map(is_time, values))


def unclear_columns(
    header: Sequence[str], given: Mapping[str, str], doubts: Mapping[str, int | None], location: str
) -> DataError:
    guesses = dict(given) | {role: "NAME" if index is None else header[index] for role, index in doubts.items()}
    roles = [role for role in ROLES if role in doubts]
    option = shlex.quote(",".join(f"{role}={guesses[role]}" for role in ROLES if role in guesses))
    optional = next((role for role in roles if role not in ("video", "label")), None)
    return DataError(
        f"It is not clear which column of {location} holds the {' and the '.join(roles)}. "
        f"Its columns are: {', '.join(header)}. "
        + (f"Write {optional}= for no such column. " if optional else "")
        + f"If this is right, add: --columns {option}"
    )
