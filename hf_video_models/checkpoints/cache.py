"""Model folders by name: converted once, then found in the cache."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from transformers.utils import CONFIG_NAME

from ..files.cache_folder import cache_folder
from ..files.download import DownloadError
from ..files.messages import logger
from .catalogue import CATALOGUE, DEFAULT_CLASSIFIER, DEFAULT_TEXT_MODEL
from .convert import (
    CONVERSION_STAMP,
    catalogue_hint,
    conversion_stamp,
    convert_checkpoint,
    could_be_hub_id,
    unknown_source_error,
)
from .repositories import Repository


def pretrained(name: str) -> str:
    """The folder of a catalogue model: downloaded from its authors, checked, converted once and cached.

    Args:
        name: one from `list_models`, or from `hf-video models`.

    Example:
        >>> classify = pipeline("video-classification", model=pretrained("video-swin-tiny-k400"))
        >>> len(classify("clip.mp4"))
        5
    """
    if name not in CATALOGUE:
        raise ValueError(f"{name} is not a catalogue name. {catalogue_hint(name)}")
    return _converted(name, name)


def resolve_model(model: str | os.PathLike) -> str:
    """What `from_pretrained` takes, for a folder, a Hub id or a catalogue name."""
    source = os.path.expanduser(model)  # noqa: PTH111  # a Path would lose the "./" before a name
    if Path(source).is_file():
        raise NotADirectoryError(
            f"{source} is a file, not a model folder. Convert it first: hf-video convert FILE OUTPUT"
        )
    if source in CATALOGUE and not Path(source, CONFIG_NAME).exists():
        return pretrained(source)
    if not Path(source).is_dir() and not could_be_hub_id(source):
        raise unknown_source_error(source)
    repository = Repository(source)
    if repository.config.get("model_type") != "timesformer":
        return source
    # A stock model has none of our preprocessing. Its newest file's time tells one version from the next.
    config_file = repository.file(CONFIG_NAME)
    assert config_file is not None
    files = config_file.parent.absolute()
    version = max(path.stat().st_mtime_ns for path in files.iterdir()) if repository.hub_id is None else 0
    return _converted(source, "timesformer-" + hashlib.sha256(f"{files} {version}".encode()).hexdigest()[:16])


def _converted(source: str, name: str) -> str:
    folder, release = cache_folder() / name, CATALOGUE.get(source)
    stamp = conversion_stamp(release.architecture if release else "time_sformer", release)

    def is_current() -> bool:
        with suppress(FileNotFoundError):
            return (folder / CONFIG_NAME).exists() and (folder / CONVERSION_STAMP).read_text() == stamp
        return False

    if not is_current():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{name}.lock")):
            try:
                if not is_current():
                    convert_checkpoint(source, folder, overwrite=True)
            except DownloadError as error:
                if not (folder / CONFIG_NAME).exists():
                    if source != DEFAULT_CLASSIFIER:
                        raise
                    advice = f"The default model is not available, but --model {DEFAULT_TEXT_MODEL} knows its labels."
                    raise DownloadError(f"{advice} {error}") from error
                logger.warning(f"Using the copy of {name} that an earlier release converted. {error}")
    return str(folder)
