"""Work that reads the video of every row, with a progress bar."""

import os
from collections.abc import Callable, Iterable

from tqdm.auto import tqdm

from ..files.background import in_background
from ..files.processes import across_processes, is_first_process
from .rows import Row, VideoDataset, rows_of, size_of

_MOST_THREADS = 8


def for_each_row[Result](work: Callable[[Row], Result], dataset: VideoDataset, description: str) -> list[Result]:
    """On several threads."""
    return _with_a_bar(
        in_background(work, rows_of(dataset), min(os.cpu_count() or 1, _MOST_THREADS)), dataset, description
    )


def shared_among_processes[Result](
    work: Callable[[Row], Result], dataset: VideoDataset, description: str
) -> list[Result]:
    """For work that runs a model. Every process must call this."""
    return _with_a_bar(across_processes(rows_of(dataset), lambda rows: map(work, rows)), dataset, description)


def _with_a_bar[Result](results: Iterable[Result], dataset: VideoDataset, description: str) -> list[Result]:
    is_quiet = not is_first_process()
    return list(
        tqdm(results, description, size_of(dataset), leave=False, unit="video", delay=2, disable=is_quiet or None)
    )
