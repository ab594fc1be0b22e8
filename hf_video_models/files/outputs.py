"""Writing results so that a fault leaves the old output or the new one, never half of one."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from .ownership import mark_output, refuse_inputs, require_own_output

_TORCH_WRITE_FAILURE = re.compile(r"inline_container|PytorchStreamWriter|basic_ios")


def check_output(path: str | os.PathLike, inputs: Iterable[str | os.PathLike | None] = ()) -> None:
    """To be called before the long work whose result goes there."""
    if not Path(path).is_dir():
        refuse_inputs(path, inputs)
    require_own_output(path)


@contextmanager
def output_file(path: str | os.PathLike) -> Iterator[Path]:
    """A place to write a result, which becomes `path` once the block ends without an error."""
    require_own_output(path)
    with staged_file(path) as staged:
        yield staged
        require_own_output(path)
        mark_output(staged, Path(path).expanduser().resolve())


@contextmanager
def staged_file(path: str | os.PathLike) -> Iterator[Path]:
    """Like `output_file`, for a file that holds its own mark, which the caller has checked."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = hidden_beside(target)
    try:
        with writing_to(path):
            yield staged
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)


def hidden_beside(path: Path) -> Path:
    """A name on the same file system, with the same ending."""
    return path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")


@contextmanager
def writing_to(path: str | os.PathLike) -> Iterator[None]:
    """safetensors and torch report a full disk with errors of their own."""
    try:
        yield
    except SafetensorError as error:
        raise OSError(f"Cannot write {path}: {error}.") from error
    except RuntimeError as error:
        if not _TORCH_WRITE_FAILURE.search(str(error)):
            raise
        raise OSError(f"Cannot write {path}. Is the disk full?") from error
