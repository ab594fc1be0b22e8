"""Writing results so that a fault leaves the old output or the new one, never half of one."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from transformers.utils import CONFIG_NAME

CODE_MARK = "# Saved by hf-video-models, so that this folder runs without it.\n"
_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")


def _beside(path: Path) -> Path:
    """A hidden name on the same file system, with the same ending."""
    return path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")


@contextmanager
def staged_file(path: str | os.PathLike) -> Iterator[Path]:
    """A place to write, which becomes `path` once the block ends without an error."""
    target = Path(path).resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give a file name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = _beside(target)
    try:
        yield staged
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)


def refuse_existing_model(folder: str | os.PathLike, overwrite: bool) -> None:
    if Path(folder).is_file():
        raise NotADirectoryError(f"{folder} is a file; a model needs a folder.")
    if not overwrite and Path(folder, CONFIG_NAME).exists():
        raise FileExistsError(
            f"{folder} already holds a model. Choose another folder, or pass --overwrite (overwrite=True)."
        )


@contextmanager
def staged_model_folder(folder: str | os.PathLike) -> Iterator[Path]:
    """Like `staged_file`. Files already in the folder stay, unless they are replaced or are the old model's weights."""
    target = Path(folder).resolve()
    refuse_existing_model(folder, overwrite=True)
    # An existing folder may be a mount point, or have a parent that cannot be written.
    staged = _beside(target / "model" if target.is_dir() else target)
    staged.mkdir(parents=True)
    try:
        yield staged
        if not target.exists():
            staged.rename(target)
            return
        new_names = {path.name for path in staged.iterdir() if _may_replace(target / path.name)}
        stale = [path for path in target.iterdir() if _WEIGHTS.fullmatch(path.name) and path.name not in new_names]
        stale *= any(map(_WEIGHTS.fullmatch, new_names))
        # Only renames are left. The config goes last, because it marks a folder as a finished model.
        for name in sorted(new_names, key=lambda name: (name == CONFIG_NAME, name.endswith(".safetensors"))):
            (staged / name).replace(target / name)
        for path in stale:
            path.unlink()
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def _may_replace(path: Path) -> bool:
    """The user's own README is kept, and their own code is an error: our files have plain names like `layers.py`."""
    if not path.is_file() or path.suffix not in (".py", ".md"):
        return True
    text = path.read_text(encoding="utf-8", errors="replace")
    if path.suffix == ".py" and not text.startswith(CODE_MARK):
        raise FileExistsError(f"Saving the model here would replace your own {path}. Choose another folder.")
    return path.suffix == ".py" or text.startswith("---")  # a model card
