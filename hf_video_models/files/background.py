"""Reading on other threads while a model runs, in a way that Ctrl-C still ends at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import repeat
from queue import SimpleQueue

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
# Long enough to finish a frame. A thread that waits for a silent server is left behind.
_PATIENCE_SECONDS = 0.5


def stop_if_abandoned() -> None:
    """Long work calls this between its steps, since only the main thread sees Ctrl-C."""
    if (event := _abandoned.get()) is not None and event.is_set():
        raise CancelledError


@contextmanager
def abandoned_when(event: threading.Event) -> Iterator[None]:
    """Once the event is set, the long work in the block raises `CancelledError`."""
    token = _abandoned.set(event)
    try:
        yield
    finally:
        _abandoned.reset(token)


def in_background[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Iterator[Result]:
    """Like `map`, but the next `threads` results are made while the caller uses the current one."""
    jobs: SimpleQueue[tuple[Item, Future[Result]] | None] = SimpleQueue()
    abandoned = threading.Event()

    def serve() -> None:
        _abandoned.set(abandoned)
        for item, result in iter(jobs.get, None):
            try:
                stop_if_abandoned()
                result.set_result(work(item))
            except BaseException as error:
                result.set_exception(error)

    # Python waits for a ThreadPoolExecutor's threads before it exits, but not for these.
    workers = [threading.Thread(target=partial(copy_context().run, serve), daemon=True) for _ in range(threads)]
    for worker in workers:
        worker.start()
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(Future())
            jobs.put((item, pending[-1]))
            if len(pending) > threads:
                yield _awaited(pending.popleft())
        while pending:
            yield _awaited(pending.popleft())
    finally:
        abandoned.set()
        for _ in workers:
            jobs.put(None)
        for worker in workers:
            worker.join(_PATIENCE_SECONDS / threads)


def _awaited[Result](result: Future[Result]) -> Result:
    while not wait([result], _PATIENCE_SECONDS).done:  # on Windows, Ctrl-C cannot break an endless wait
        stop_if_abandoned()
    return result.result()


def prefetched[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The same items, each made in the background while the caller works on the one before."""
    boxed = ([item] for item in items)
    for box in in_background(lambda _: next(boxed, []), repeat(None)):
        if not box:
            return
        yield box[0]
