"""The checkpoints that `Trainer` leaves in its output folder."""

import json
import os
import re
from pathlib import Path


def checkpoint_folders(output_dir: str | os.PathLike) -> list[Path]:
    """The oldest first."""
    found = [path for path in Path(output_dir).glob("checkpoint-*") if re.fullmatch(r"checkpoint-[0-9]+", path.name)]
    return sorted(found, key=lambda path: int(path.name.partition("-")[2]))


def last_whole_checkpoint(output_dir: str | os.PathLike) -> str | None:
    """A run killed while saving leaves a folder without its state, which is written last."""
    for folder in reversed(checkpoint_folders(output_dir)):
        try:
            json.loads((folder / "trainer_state.json").read_bytes())
        except (OSError, ValueError):
            continue
        return str(folder)
    return None
