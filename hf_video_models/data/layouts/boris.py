"""BORIS' aggregated and tabular events. States are actions; points have no length, and are left out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from ...files.messages import logger
from ..annotations import Annotation, Layout, ReadOptions
from ..numbers import is_number, parse_seconds
from ..tables import AnnotationFile, Table
from ..text_files import DataError

HEADER_WORDS = ("behavior", "subject", "behavioralcategory", "fps")

_MEDIA = ("Media file name", "Media file path", "Media file")
_SLACK_SECONDS = 1.0


def _recognises(file: AnnotationFile, options: ReadOptions) -> bool:
    return file.has_columns("Behavior") and file.tables[0].index(*_MEDIA) is not None


def _read(file: AnnotationFile, options: ReadOptions) -> Iterator[Annotation]:
    table = file.tables[0]
    if not table.has(label := options.columns.get("label", "Behavior")):
        raise DataError(f"{table.location} has no column {label!r}. Its columns are: {', '.join(table.header)}.")
    labels, media, kinds = table.column(label), table.column(*_MEDIA), table.column("Status", "Behavior type")
    if points := kinds.count("POINT"):
        logger.warning(f"{points} point events of {file.path} have no length, and were left out.")
    observations = defaultdict(list)
    for number, observation in enumerate(table.column("Observation id")):
        observations[observation].append(number)
    starts = _times(table, "Start (s)", "Start (seconds)", "Time")
    ends = _times(table, "Stop (s)", "Stop (seconds)") if table.index("Time") is None else _stops(table, kinds, starts)
    totals = table.column("Total length", "Media duration (s)")
    for numbers in observations.values():
        location = table.rows[numbers[0]].location
        files = list(dict.fromkeys(media[number] for number in sorted(numbers, key=starts.__getitem__)))
        stretches = _stretches(files, totals[numbers[0]], max(starts[number] for number in numbers), location, options)
        for name, (first, last) in stretches.items():
            video = options.finder.find(name)
            for number in (number for number in numbers if kinds[number] not in ("POINT", "STOP")):
                start, end = max(starts[number], first) - first, min(ends[number], last) - first
                if end > start or media[number] == name:  # a state can run on into the next file
                    own = [labels[number]] if labels[number] else None
                    yield Annotation(table.rows[number].location, name, video, own, start, end)


def _times(table: Table, *names: str) -> list[float]:
    cells = zip(table.rows, table.column(*names), strict=True)
    return [parse_seconds(text, f"{row.location}, {names[0]}", has_decimal_commas=True) for row, text in cells]


def _stops(table: Table, kinds: list[str], times: list[float]) -> list[float]:
    """The tabular export has one row where a state starts, and another where it stops."""
    ends, running = list(times), {}
    states = zip(table.column("Observation id"), table.column("Subject"), table.column("Behavior"), strict=True)
    for number, state in enumerate(states):
        if kinds[number] == "START" and state not in running:
            running[state] = number
        elif kinds[number] == "STOP" and state in running:
            ends[running.pop(state)] = times[number]
        elif kinds[number] != "POINT":
            raise DataError(f"{table.rows[number].location}: the START and STOP rows of {state[2]!r} do not pair up.")
    for state, number in running.items():
        raise DataError(f"{table.rows[number].location}: {state[2]!r} starts and never stops.")
    return ends


def _stretches(
    files: list[str], total: str, latest: float, location: str, options: ReadOptions
) -> dict[str, tuple[float, float]]:
    """Each file's seconds on the observation's clock, which runs on from one file to the next."""
    stated = sum(float(part) for part in re.split(r"[;|]", total.replace(",", ".")) if is_number(part))
    if len(files) == 1 and (not stated or options.finder.find(files[0]) is None):
        return {files[0]: (0, float("inf"))}
    durations = [options.duration(name, location) for name in files]
    is_first_file = len(files) == 1 and latest <= durations[0]
    if stated and abs(sum(durations) - stated) > _SLACK_SECONDS * len(files) and not is_first_file:
        raise DataError(
            f"{location}: the observation lasts {stated:g} s, but its videos with events last {sum(durations):g} s, "
            "so its times cannot be placed. Export one observation for each video."
        )
    firsts = list(accumulate(durations[:-1], initial=0.0))
    return dict(zip(files, zip(firsts, [*firsts[1:], float("inf")], strict=True), strict=True))


LAYOUT = Layout(_recognises, _read, lambda file, options: True)
