"""The rule for writing: we replace or delete only what we wrote and marked, and never an input.

Where a format has room, the mark is in the file. A single output's mark is its fingerprint, in a hidden folder beside
it, so a result that the user has edited is the user's.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .file_names import local_path
from .fingerprints import bytes_fingerprint, file_fingerprint

CODE_MARK = "# Saved by hf-video-models, so that this folder runs without it.\n"
# Under this key, a stock processor's file that we saved holds our settings.
CLIP_SETTINGS_KEY = "clip_settings"

_MARKS_FOLDER = ".hf-video"
_CARD_MARK = re.compile(r"\n<!-- Written by hf-video-models, which replaces this card until it is edited: (\w+) -->\s*")


def not_ours(path: str | os.PathLike, advice: str = "Choose another name, or delete it first.") -> FileExistsError:
    return FileExistsError(f"{path} was not written by hf-video-models, or has been changed since. {advice}")


def mark_output(staged: Path, target: Path) -> None:
    """Called before `staged` replaces `target`. Both stay marked, since a kill can leave either."""
    mark = _mark_of(target)
    mark.parent.mkdir(exist_ok=True)
    with mark.open("a") as file:
        file.write(f"{file_fingerprint(staged)}\n")


def require_own_output(path: str | os.PathLike) -> None:
    """An empty file, such as a reserved temporary one, holds nothing to lose."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give a file name.")
    if not target.exists() or (target.is_file() and not target.stat().st_size):
        return
    mark = _mark_of(target)
    if not (target.is_file() and mark.is_file() and file_fingerprint(target) in mark.read_text().split()):
        raise not_ours(path)


def _mark_of(path: Path) -> Path:
    return path.parent / _MARKS_FOLDER / bytes_fingerprint(os.fsencode(path.name))


def refuse_inputs(output: str | os.PathLike, inputs: Iterable[str | os.PathLike | None]) -> None:
    """`output` is about to be replaced or deleted, so it must not be an input, or hold one."""
    target = Path(output).expanduser().resolve()
    for source in inputs:
        path = None if source is None else local_path(source)
        if path is not None and any(_is_same(target, place) for place in (path.resolve(), *path.resolve().parents)):
            raise FileExistsError(f"Writing {output} would replace {source}, which is an input. Choose another name.")


def _is_same(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first.samefile(second)  # also under another letter case, or through a hard link
    return first == second


def signed_card(text: str) -> str:
    body = _CARD_MARK.sub("", text).rstrip() + "\n"
    digest = bytes_fingerprint(body.encode())
    return f"{body}\n<!-- Written by hf-video-models, which replaces this card until it is edited: {digest} -->\n"


def is_own_card(text: str) -> bool:
    return text == signed_card(text)


def is_own_code(path: Path) -> bool:
    return path.read_text(encoding="utf-8", errors="replace").startswith(CODE_MARK)


def settings_if_ours(path: Path) -> dict[str, Any] | None:
    """The content of a model's or a processor's JSON file, if it is ours."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        settings = json.loads(path.read_bytes())
        is_marked = "weights_origin" in settings or CLIP_SETTINGS_KEY in settings
        if is_marked or settings["image_processor_type"] == settings["video_processor_type"]:
            return settings
    return None
