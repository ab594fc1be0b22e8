"""Writing the code that a saved folder needs to run where this package is not installed."""

import inspect
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Self

import torch

from ...files.model_folders import TRAINING_RECORD_NAME, check_model_folder, staged_model_folder
from ...files.ownership import CODE_MARK, is_own_code, not_ours
from ...files.processes import is_first_process

FILE_PREFIX = "hfvm_"

# transformers follows only `from .file import name`, so folders are dropped from every relative import.
_RELATIVE_IMPORT = re.compile(r"^(\s*)from (\.+)((?:\w+\.)*)(\w+) import", re.MULTILINE)
# In a saved folder, this file lies beside the models.
_MODELS_PACKAGE = __name__.rpartition(".")[0].removesuffix("base")
_CHECKPOINT_FOLDER = re.compile(r"checkpoint-[0-9]+")


def _saved_name(module: str) -> str:
    """A class that was itself loaded from a folder has the prefix already."""
    return FILE_PREFIX + module.rpartition(".")[2].removeprefix(FILE_PREFIX)


def code_reference(cls: type) -> str:
    """How `auto_map` names a class."""
    return f"{_saved_name(cls.__module__)}.{cls.__name__}"


def copy_code(cls: type, folder: str | os.PathLike, added_imports: Mapping[type, Sequence[type]] | None = None) -> None:
    """Copy the file that defines `cls`, and all that it imports, into one flat folder.

    With `added_imports`, the copy of one class's file also imports other classes, whose files are then copied too.
    """
    added_imports = added_imports or {}
    sources: dict[str, str] = {}
    pending = [Path(inspect.getfile(one)) for one in (cls, *chain(*added_imports.values()))]
    while pending:
        path = pending.pop()
        if (name := _saved_name(path.stem)) not in sources:
            text = path.read_text(encoding="utf-8").removeprefix(CODE_MARK)
            sources[name] = _RELATIVE_IMPORT.sub(lambda match: f"{match[1]}from .{_saved_name(match[4])} import", text)
            for _, dots, folders, module in _RELATIVE_IMPORT.findall(text):
                pending.append(path.parents[len(dots) - 1].joinpath(*folders.split("."), f"{module}.py"))
    for owner, classes in added_imports.items():
        for line in (f"from .{_saved_name(one.__module__)} import {one.__name__}\n" for one in classes):
            sources[_saved_name(owner.__module__)] = sources[_saved_name(owner.__module__)].removesuffix(line) + line
    paths = {Path(folder, f"{name}.py"): CODE_MARK + text for name, text in sources.items()}
    for path in paths:
        if path.exists() and not is_own_code(path):
            raise not_ours(path, "Choose another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, text in paths.items():
        path.write_text(text, encoding="utf-8")


def is_checkpoint_folder(folder: str | os.PathLike) -> bool:
    return bool(_CHECKPOINT_FOLDER.fullmatch(Path(folder).name))


def saving_folder(folder: str | os.PathLike, push_to_hub: bool) -> AbstractContextManager[str | os.PathLike]:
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
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Nothing to do: the code is always saved, and transformers' own copying cannot follow our folders."""

    @classmethod
    def library_class(cls) -> type[Self]:
        """The nearest class that is not a user's subclass, whose file may be a notebook or hold anything."""
        return next(base for base in cls.__mro__ if base.__module__.startswith(_MODELS_PACKAGE))

    @classmethod
    def is_whole_architecture(cls) -> bool:
        """False for the base classes, from which a user's own architecture derives."""
        raise NotImplementedError

    @classmethod
    def class_to_save(cls, folder: str | os.PathLike) -> type[Self] | None:
        """Whose code goes into the folder. `Trainer`'s checkpoints, which only training reads again, get none."""
        has_code = cls.library_class().is_whole_architecture() and not is_checkpoint_folder(folder)
        return cls.library_class() if has_code else None

    def _get_files_timestamps(self, working_dir: str | os.PathLike) -> dict[str, float]:
        """`push_to_hub=True` uploads what changed since this call, which must include the extra files."""
        timestamps = super()._get_files_timestamps(working_dir)  # type: ignore[misc]
        extra = {"preprocessor_config.json", TRAINING_RECORD_NAME}
        return {name: time for name, time in timestamps.items() if not name.endswith(".py") and name not in extra}
