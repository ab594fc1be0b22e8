"""Sharing a job among the processes of a launcher, of which only the first writes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from torch import distributed

_RESULTS_PER_EXCHANGE = 8


def rank_and_count() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return 0, 1


def is_first_process() -> bool:
    return rank_and_count()[0] == 0


def from_all_processes[Item](own: Item) -> list[Item]:
    shares = [own] * rank_and_count()[1]
    if len(shares) > 1:
        distributed.all_gather_object(shares, own)
    return shares


def across_processes[Item, Result](
    items: Iterable[Item], work: Callable[[Iterable[Item]], Iterator[Result]]
) -> Iterator[Result]:
    """Each process works on every n-th item, once. All of them get all results, in order, as they come."""
    rank, count = rank_and_count()
    results = work(islice(items, rank, None, count))
    if count == 1:
        yield from results
        return
    while any(shares := from_all_processes(list(islice(results, _RESULTS_PER_EXCHANGE)))):
        yield from (share[turn] for turn in range(_RESULTS_PER_EXCHANGE) for share in shares if turn < len(share))


def wait_for_all() -> None:
    if rank_and_count()[1] > 1:
        distributed.barrier()
