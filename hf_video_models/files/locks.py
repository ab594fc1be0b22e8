"""Keeping a second command out of an output that is in use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .processes import is_first_process

_FOLDER_LOCK = "_in-use.lock"  # Trainer uploads no name that starts with an underscore


@contextmanager
def locked(output: str | os.PathLike, *, is_folder: bool = True) -> Iterator[None]:
    """The same thread may enter again. The system frees the lock of a killed process."""
    if not is_first_process():
        yield
        return
    target = Path(output).expanduser().resolve()
    path = target / _FOLDER_LOCK if is_folder else target.with_name(f".{target.name}.lock")
    new_folders = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(f"{output} is in use by another command. Wait for it, or choose another name.") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                path.unlink()  # before the release, so that nobody can lock a file that is about to vanish
        lock.release()
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()  # only if nothing was written
