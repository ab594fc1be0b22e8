"""Saving a model into a folder that may hold other files."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from transformers.utils import CONFIG_NAME

from .locks import locked
from .messages import logger
from .outputs import hidden_beside, writing_to
from .ownership import is_own_card, is_own_code, not_ours, refuse_inputs, settings_if_ours

CARD_NAME, SPARE_CARD_NAME = "README.md", "MODEL_CARD.md"
TRAINING_RECORD_NAME = "trained_on.json"

# These belong to one set of weights, and go when it does.
_WITH_THE_WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?|trained_on\.json")
PROCESSOR_NAMES = ("preprocessor_config.json", "video_preprocessor_config.json")
_ADVICE = "Saving the model here would replace it. Choose another folder."


def check_model_folder(
    folder: str | os.PathLike, overwrite: bool, inputs: Iterable[str | os.PathLike | None] = ()
) -> None:
    """To be called before the long work whose model goes there."""
    target = Path(folder).expanduser()
    if target.is_file():
        raise NotADirectoryError(f"{folder} is a file; a model needs a folder.")
    present = [path for path in target.glob("*") if _WITH_THE_WEIGHTS.fullmatch(path.name)]
    present += [target / name for name in (CONFIG_NAME, *PROCESSOR_NAMES) if (target / name).exists()]
    for path in present:
        _require_ours(path)
    if (target / CONFIG_NAME).exists():
        sources = [Path(source).expanduser() for source in inputs if source is not None]
        for path in present:
            refuse_inputs(path, [source / CONFIG_NAME if source.is_dir() else source for source in sources])
        if not overwrite:
            raise FileExistsError(
                f"{folder} already holds a model. Choose another folder, or pass --overwrite (overwrite=True)."
            )


@contextmanager
def staged_model_folder(folder: str | os.PathLike) -> Iterator[Path]:
    """A place to write, whose files move into `folder` once the block ends without an error. Other files stay."""
    target = Path(folder).expanduser().resolve()
    if target.is_file():
        raise NotADirectoryError(f"{folder} is a file; a model needs a folder.")
    with locked(folder):
        staged = hidden_beside(target / "model")
        staged.mkdir()
        try:
            with writing_to(folder):
                yield staged
            _move_in(staged, target)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def card_path(folder: Path) -> Path:
    """The user's own README, or a card that they have edited, is kept, and ours goes beside it."""
    for path in (folder / CARD_NAME, folder / SPARE_CARD_NAME):
        if not path.exists() or is_own_card(path.read_text(encoding="utf-8", errors="replace")):
            return path
    raise not_ours(folder / SPARE_CARD_NAME, _ADVICE)


def _move_in(staged: Path, folder: Path) -> None:
    moves = {path: folder / path.name for path in staged.iterdir()}
    stale = []
    if any(_WITH_THE_WEIGHTS.fullmatch(path.name) for path in moves):
        old = [path for path in folder.iterdir() if _WITH_THE_WEIGHTS.fullmatch(path.name)]
        stale = [path for path in old if path not in moves.values()]
    if {CONFIG_NAME, *PROCESSOR_NAMES} <= {path.name for path in moves}:  # so nothing refers to older code
        stale += [path for path in folder.glob("*.py") if path not in moves.values() and is_own_code(path)]
    for path in (*moves.values(), *stale):
        if path.exists() and path.name != CARD_NAME:
            _require_ours(path)
    if staged / CARD_NAME in moves:
        moves[staged / CARD_NAME] = place = card_path(folder)
        spare = folder / SPARE_CARD_NAME
        if place == spare:
            logger.warning(f"{folder / CARD_NAME} is kept as it is. This model's card is {SPARE_CARD_NAME}.")
        elif spare.is_file() and is_own_card(spare.read_text(encoding="utf-8", errors="replace")):
            stale.append(spare)
    # Only renames are left. The config goes last, because it marks a folder as a finished model.
    for path in sorted(moves, key=lambda path: (path.name == CONFIG_NAME, path.suffix == ".safetensors")):
        path.replace(moves[path])
    for path in stale:
        path.unlink()


def _require_ours(path: Path) -> None:
    if path.suffix == ".py":
        is_ours = is_own_code(path)
    elif path.name in (CONFIG_NAME, *PROCESSOR_NAMES):
        is_ours = settings_if_ours(path) is not None
    elif (path.parent / CONFIG_NAME).exists():
        is_ours = settings_if_ours(path.parent / CONFIG_NAME) is not None
    else:  # a save was cut short before the config
        is_ours = any(map(is_own_code, path.parent.glob("*modeling_*.py")))
    if not is_ours:
        raise not_ours(path, _ADVICE)
