"""Joining a timeline's windows into runs of one label."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from ..models.base.results import Segment

_BRIEF_SHARE = 0.65  # of a clip: one or two windows at the default step


def merged(entries: list[Segment]) -> list[Segment]:
    """A merged entry's score is the mean over its time."""
    runs: list[Segment] = []
    latest: dict[str, Segment] = {}
    for entry in entries:
        run = latest.get(entry["label"])
        if run is not None and run["end"] == entry["start"]:
            share = (entry["end"] - entry["start"]) / (entry["end"] - run["start"])
            run["end"], run["score"] = entry["end"], run["score"] + share * (entry["score"] - run["score"])
        else:
            latest[entry["label"]] = entry.copy()
            runs.append(latest[entry["label"]])
    return runs


def merged_as_they_come(entries: Iterable[Segment]) -> Iterator[Segment]:
    """Each run, as soon as a later window shows that it has ended."""
    runs: list[Segment] = []
    for entry in entries:
        runs = merged([*runs, entry])
        yield from (run for run in runs if run["end"] < entry["start"])
        runs = [run for run in runs if run["end"] >= entry["start"]]
    yield from runs


def without_transitions(runs: list[Segment], clip_seconds: float) -> list[Segment]:
    """A clip that straddles a change shows two things at once, and often gets a third label.

    Brief runs between two others that differ are shared between those, if together they last no longer than a clip. A
    brief run between two of one label is an event, and stays.
    """
    kept: list[Segment] = []
    brief: list[Segment] = []
    for run in runs:
        if run["end"] - run["start"] < _BRIEF_SHARE * clip_seconds:
            brief.append(run)
            continue
        is_change = bool(kept and brief) and kept[-1]["label"] != run["label"]
        neighbours = pairwise([*kept[-1:], *brief, run])
        if (
            is_change
            and run["start"] - kept[-1]["end"] <= clip_seconds
            and all(one["end"] == other["start"] for one, other in neighbours)
        ):
            kept[-1]["end"] = run["start"] = (kept[-1]["end"] + run["start"]) / 2
            brief = []
        kept += [*brief, run]
        brief = []
    return kept + brief
