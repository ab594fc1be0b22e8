"""Results written as they come, one JSON line each, so that an interrupted run goes on where it stopped."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path

from ..files.fingerprints import fingerprint
from ..files.jobs import one_job
from ..files.locks import locked
from ..files.processes import across_processes, is_first_process, wait_for_all
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Record, Row
from ..models.base.weights import model_fingerprint

Work = Callable[[Iterable[Row]], Iterator[Record]]


class Journal:
    """Each line has a `run`, which stands for the model and its settings, and an `input`, for the video."""

    def __init__(
        self, path: str | os.PathLike, model: VideoPreTrainedModel, processor: VideoProcessor, *options: object
    ) -> None:
        self._path = Path(path).expanduser()
        self._run = fingerprint(model_fingerprint(model), processor.to_dict(), options)
        self._offsets: dict[str, int] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with locked(self._path, is_folder=False):
            length = self._read()
            wait_for_all()  # all have read before one writes
            if is_first_process():
                with self._path.open("ab") as file:
                    file.truncate(length)
            yield

    def _read(self) -> int:
        """Returns the length of the whole lines."""
        length, opening = 0, f'{{"run": "{self._run}"'.encode()
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n") and opening.startswith(line[: len(opening)]):
                    break  # cut by a kill
                record: Record = {}
                with suppress(ValueError):
                    record = json.loads(line) if line.startswith(opening) else {}
                if "input" not in record:
                    raise FileExistsError(
                        f"{self._path} holds something other than this model's results with these settings. "
                        "Choose another file."
                    )
                if "error" not in record:  # a video that failed is tried again
                    self._offsets[record["input"]] = length
                length += len(line)
        return length

    def has(self, key: str) -> bool:
        return key in self._offsets

    def record(self, key: str) -> Record:
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            return {name: value for name, value in json.loads(file.readline()).items() if name not in ("run", "input")}

    def add(self, key: str, record: Record) -> None:
        if key not in self._offsets and is_first_process():
            line = json.dumps({"run": self._run, "input": key} | record, default=lambda array: array.tolist())
            with self._path.open("a", encoding="utf-8") as file:
                file.write(line + "\n")


def one_by_one(fill: Callable[[Row, Record], None]) -> Work:
    """`fill` completes a row's record. If it fails on bad input, what it has put there stays beside the `error`."""

    def work(rows: Iterable[Row]) -> Iterator[Record]:
        for row in rows:
            record: Record = {"video": row["name"]}
            try:
                fill(row, record)
            except (ValueError, FileExistsError) as error:
                record["error"] = str(error)
            yield record

    return work


def journalled(
    rows: Iterable[Row], describe: Callable[[Row], object], work: Work, journal: Journal | None
) -> Iterator[Record]:
    """A record for each row, in order, shared among processes. `describe` must change when a row does."""
    if journal is None:
        yield from across_processes(rows, work)
        return

    def remaining_work(share: Iterable[Row]) -> Iterator[tuple[str, Record]]:
        keys: deque[str] = deque()

        def noted(run: Iterable[tuple[str, Row]]) -> Iterator[Row]:
            for key, row in run:
                keys.append(key)
                yield row

        keyed = ((fingerprint(describe(row)), row) for row in share)
        for is_done, run in groupby(keyed, lambda pair: journal.has(pair[0])):
            if is_done:
                yield from ((key, journal.record(key)) for key, _ in run)
            else:
                yield from ((keys.popleft(), record) for record in work(noted(run)))

    with journal.in_use(), one_job():
        for key, record in across_processes(rows, remaining_work):
            journal.add(key, record)
            yield record
