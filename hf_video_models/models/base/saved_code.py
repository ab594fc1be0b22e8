"""Writing the code that a saved folder needs to run where this package is not installed."""

import inspect
import os
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch

from ...files.model_folders import TRAINING_RECORD_NAME, check_model_folder, staged_model_folder
from ...files.ownership import CODE_MARK, is_own_code, not_ours
from ...files.processes import is_first_process

# transformers follows only `from .file import name`, so folders are dropped from every relative import.
_RELATIVE_IMPORT = re.compile(r"^(\s*)from (\.+)((?:\w+\.)*)(\w+) import", re.MULTILINE)


def code_reference(cls: type) -> str:
    """How `auto_map` names a class."""
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"


def copy_code(cls: type, folder: str | os.PathLike) -> None:
    """Copy the file that defines `cls`, and all that it imports, into one flat folder."""
    sources: dict[str, str] = {}
    pending = [Path(inspect.getfile(cls))]
    while pending:
        path = pending.pop()
        if path.name not in sources:
            text = path.read_text(encoding="utf-8")
            sources[path.name] = CODE_MARK + _RELATIVE_IMPORT.sub(r"\1from .\4 import", text.removeprefix(CODE_MARK))
            for _, dots, folders, module in _RELATIVE_IMPORT.findall(text):
                pending.append(path.parents[len(dots) - 1].joinpath(*folders.split("."), f"{module}.py"))
    for path in (Path(folder, name) for name in sources):
        if path.exists() and not is_own_code(path):
            raise not_ours(path, "Choose another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, text in sources.items():
        Path(folder, name).write_text(text, encoding="utf-8")


def saving_place(folder: str | os.PathLike, push_to_hub: bool) -> AbstractContextManager[Any]:
    """A staged folder, except where transformers needs the real one: to upload it, or to share it among processes."""
    is_shared = torch.distributed.is_available() and torch.distributed.is_initialized()
    if not (push_to_hub or is_shared):
        return staged_model_folder(folder)
    if is_first_process():
        check_model_folder(folder, overwrite=True)
    return nullcontext(folder)


class SavesOwnCode:
    """For models and processors whose `save_pretrained` writes its extra files before transformers' own runs."""

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Nothing to do: the code is always saved, and transformers' own copying cannot follow our folders."""

    @classmethod
    def library_class(cls) -> type:
        """The nearest class that is not a user's subclass, whose file may be a notebook or hold anything."""
        root = __name__.partition(".")[0]
        return next(base for base in cls.__mro__ if base.__module__.partition(".")[0] == root)

    def _get_files_timestamps(self, working_dir: str | os.PathLike) -> dict[str, float]:
        """`push_to_hub=True` uploads what changed since this call, which must include the extra files."""
        timestamps = super()._get_files_timestamps(working_dir)  # type: ignore[misc]
        extra = {"preprocessor_config.json", TRAINING_RECORD_NAME}
        return {name: time for name, time in timestamps.items() if not name.endswith(".py") and name not in extra}
