"""The records that models, pipelines and commands give."""

from collections.abc import Callable, Mapping
from typing import Any, NotRequired, TypedDict

# One video of a data set or a collection. The columns differ by task, and `docs/data.md` lists them.
Row = Mapping[str, Any]
# What a job has found out about one video, and what an evaluation about all. Both are JSON.
Record = dict[str, Any]
Scores = dict[str, Any]
Box = tuple[float, float, float, float]
# Called with the work done and the total.
Progress = Callable[[int, int], None] | None


class LabelScore(TypedDict):
    label: str
    score: float


class Segment(TypedDict):
    """A label from `start` to `end`, in seconds on a player's clock."""

    start: float
    end: float
    label: str
    score: float
    object_id: NotRequired[int]  # in the timeline of a tracked object


class TrackResult(TypedDict):
    """One object in one frame. `box` is (x, y, width, height) in pixels, and only a guess unless `visible`."""

    frame: int
    time: float
    object_id: int
    box: Box
    score: float
    visible: bool
