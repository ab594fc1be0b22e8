"""Results written as they come, one JSON line each, so that an interrupted run goes on where it stopped."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from .video_collections import across_processes, process_place, wait_for_all

Record = dict[str, Any]
Work = Callable[[Iterable[Any]], Iterator[Record]]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


class Journal:
    """Each line has a `run`, which stands for the model and its settings, and an `input`, for the video."""

    def __init__(self, path: str | os.PathLike, run: Any) -> None:
        self._path, self._run = Path(path), _digest(run)
        self._offsets: dict[str, int] = {}
        self._length = 0
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n") and f'{{"run": "{self._run}"'.encode().startswith(line[:26]):
                    break  # cut by a kill
                self._note(line)
        wait_for_all()  # all have read before one writes
        if process_place()[0] == 0:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.truncate(self._length)

    def _note(self, line: bytes) -> None:
        record = {}
        with suppress(ValueError):
            record = json.loads(line)
        if not isinstance(record, dict) or record.get("run") != self._run:
            raise FileExistsError(
                f"{self._path} holds something other than this model's results with these settings. "
                "Choose another file."
            )
        if "error" not in record:  # a video that failed is tried again
            self._offsets[record["input"]] = self._length
        self._length += len(line)

    def has(self, key: str) -> bool:
        return key in self._offsets

    def record(self, key: str) -> Record:
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            return {name: value for name, value in json.loads(file.readline()).items() if name not in ("run", "input")}

    def add(self, key: str, record: Record) -> None:
        if key not in self._offsets and process_place()[0] == 0:
            line = json.dumps({"run": self._run, "input": key} | record, default=lambda array: array.tolist())
            with self._path.open("a", encoding="utf-8") as file:
                file.write(line + "\n")


def one_by_one(name: Callable[[Any], str], fill: Callable[[Any, Record], None]) -> Work:
    """`fill` completes an item's record. If it fails on bad input, what it has put there stays beside the `error`."""

    def work(items: Iterable[Any]) -> Iterator[Record]:
        for item in items:
            record: Record = {"video": name(item)}
            try:
                fill(item, record)
            except ValueError as error:
                record["error"] = str(error)
            yield record

    return work


def journalled(
    items: Iterable[Any], describe: Callable[[Any], Any], work: Work, journal: Journal | None
) -> Iterator[Record]:
    """A record for each item, in order, shared among processes. `describe` must change when an item does."""
    if journal is None:
        yield from across_processes(items, work)
        return

    def remaining_work(share: Iterable[Any]) -> Iterator[tuple[str, Record]]:
        keys: deque[str] = deque()

        def noted(run: Iterable[tuple[str, Any]]) -> Iterator[Any]:
            for key, item in run:
                keys.append(key)
                yield item

        keyed = ((_digest(describe(item)), item) for item in share)
        for is_done, run in groupby(keyed, lambda pair: journal.has(pair[0])):
            if is_done:
                yield from ((key, journal.record(key)) for key, _ in run)
            else:
                yield from ((keys.popleft(), record) for record in work(noted(run)))

    for key, record in across_processes(items, remaining_work):
        journal.add(key, record)
        yield record
