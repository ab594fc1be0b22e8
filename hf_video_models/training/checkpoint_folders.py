"""The checkpoints that `Trainer` leaves in its output folder: whose they are, and which to go on from."""

import json
import os
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from transformers.utils import VIDEO_PROCESSOR_NAME

from ..files.ownership import not_ours, settings_if_ours
from .run_fingerprints import ALL_SETTINGS, RunFingerprint

_MARK_NAME = "run_fingerprint.json"


def checkpoint_folders(output_dir: str | os.PathLike) -> list[Path]:
    """All that `Trainer` would delete to make room, the oldest first."""
    found = [path for path in Path(output_dir).glob("checkpoint-*") if path.is_dir()]
    return sorted(found, key=lambda path: int(re.sub(r"[^0-9]", "", path.name) or 0))


def mark_checkpoint(folder: Path, run: RunFingerprint) -> None:
    """The mark holds the folder's name, so that a copy which the user keeps under another one is the user's."""
    folder.mkdir(parents=True, exist_ok=True)
    stored = asdict(run)
    del stored["settings"][ALL_SETTINGS]
    (folder / _MARK_NAME).write_text(json.dumps({"format_version": 3, "folder": folder.name, "run": stored}))


def run_of(folder: str | os.PathLike) -> RunFingerprint | None:
    """None for a checkpoint of version 1, and for one that a plain `Trainer` wrote."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        mark = json.loads(Path(folder, _MARK_NAME).read_bytes())
        if mark["format_version"] == 2:
            mark["run"]["settings"] = {ALL_SETTINGS: mark["run"]["settings"]}
        return RunFingerprint(**mark["run"])
    return None


def own_checkpoints(output_dir: str | os.PathLike) -> list[Path]:
    """Refuses a folder that holds others too."""
    folders = checkpoint_folders(output_dir)
    for folder in folders:
        if not _is_ours(folder):
            raise not_ours(folder, "Training here could delete it. Choose another folder, or move it.")
    return folders


def is_version_1(folder: Path) -> bool:
    processor = settings_if_ours(folder / VIDEO_PROCESSOR_NAME)
    return processor is not None and "format_version" not in processor


def _is_ours(folder: Path) -> bool:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads((folder / _MARK_NAME).read_bytes())["folder"] == folder.name
    was_cut_short = all(path.name == _MARK_NAME for path in folder.iterdir())
    return bool(re.fullmatch(r"checkpoint-[0-9]+", folder.name)) and (is_version_1(folder) or was_cut_short)


def last_whole_checkpoint(output_dir: str | os.PathLike) -> str | None:
    """A run killed while saving leaves a folder without its state, which is written last."""
    for folder in reversed(checkpoint_folders(output_dir)):
        with suppress(OSError, ValueError):
            json.loads((folder / "trainer_state.json").read_bytes())
            return str(folder)
    return None
