"""Converting checkpoints of other code bases into model folders."""

import difflib
import hashlib
import inspect
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

from ..files.download import is_url, without_secrets
from ..files.model_folders import check_model_folder, staged_model_folder
from ..models.base.base_config import Settings
from ..models.timesformer.configuration_timesformer import TimeSformerConfig
from . import cswintt_layout, mtv_layout, self_detr_layout, timesformer_layouts, video_swin_layouts
from .assembly import assemble, model_class_for
from .catalogue import CATALOGUE, Release, release_of_file
from .fetching import fetch_release, fetch_url
from .files import CheckpointError, read_checkpoint
from .labels import Labels, label_names
from .model_card import save_model_folder
from .renaming import Conversion, listed
from .repositories import Repository

CONVERSION_STAMP = ".conversion"
_SHARED_STEPS = ("assembly", "files", "flax_files", "labels", "mmaction_settings", "renaming", "torch_files")

LAYOUTS: dict[str, ModuleType] = {
    "time_sformer": timesformer_layouts,
    "video_swin": video_swin_layouts,
    "mtv": mtv_layout,
    "cswintt": cswintt_layout,
    "self_detr": self_detr_layout,
}


def convert_checkpoint(
    source: str | os.PathLike,
    output_dir: str | os.PathLike,
    *,
    architecture: str | None = None,
    labels: Labels | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Path:
    """Turn another code base's checkpoint into a folder that transformers loads, as `hf-video convert` does.

    Args:
        source: a catalogue name, a file, a URL, or a stock `timesformer` repository or folder.
        architecture: a model type; by default it is recognised from the tensors.
        labels: class names: a list, a text file, or a shipped list such as `"kinetics-400"`.
        settings: settings of the config or of the processor.

    Example:
        >>> convert_checkpoint("video-swin-tiny-k400", "converted").name
        'converted'
    """
    source = os.path.expanduser(source)  # noqa: PTH111  # a Path would spoil a URL
    check_model_folder(output_dir, overwrite, [source])
    release = CATALOGUE.get(str(source)) or release_of_file(Path(unquote(urlsplit(str(source)).path)).name)
    with tempfile.TemporaryDirectory() as scratch:
        file = _as_file(source, Path(scratch), output_dir)
        if file is None:
            conversion = _from_repository(source)
        else:
            is_download = file.parent == Path(scratch)  # which Windows cannot delete while it is mapped
            conversion = _from_file(file, architecture, settings, mapped=not is_download)
    if release is not None and not _is_release(conversion, release):
        if str(source) in CATALOGUE:
            raise CheckpointError(f"The file at {without_secrets(release.download_url)} does not hold {release.name}.")
        release = None
    if release is not None:
        provenance = {"weights_license": release.license, "weights_origin": [release.name]}
        config = release.config | conversion.config | provenance
        conversion = replace(conversion, config=config, processor=conversion.processor | release.protocol)
        labels = release.labels if labels is None else labels
    model, processor = assemble(conversion, labels, settings)
    with staged_model_folder(output_dir) as staged:
        save_model_folder(model, processor, staged, release=release)
        (staged / CONVERSION_STAMP).write_text(conversion_stamp(model.config.model_type, release))
    return Path(output_dir).expanduser()


def conversion_stamp(model_type: str, release: Release | None) -> str:
    """Changes with a release's record, its label list, and the code that converts it."""
    here = Path(__file__)
    files = [
        here,
        Path(inspect.getfile(LAYOUTS[model_type])),
        *(here.with_name(f"{name}.py") for name in _SHARED_STEPS),
    ]
    names = label_names(release.labels) if release and release.labels else None
    content = [release and replace(release, notice=None), names, *(file.read_text("utf-8") for file in files)]
    return hashlib.sha256(repr(content).encode()).hexdigest()


def catalogue_hint(name: str | os.PathLike) -> str:
    close = difflib.get_close_matches(str(name), CATALOGUE, n=1)
    return f"Did you mean {close[0]}?" if close else "`hf-video models` lists the names."


def unknown_source_error(source: str | os.PathLike) -> FileNotFoundError:
    return FileNotFoundError(
        f"{source} is not a file, a folder, a Hub id (owner/name) or a catalogue name. {catalogue_hint(source)}"
    )


def could_be_hub_id(source: str | os.PathLike) -> bool:
    is_file_name = Path(source).suffix in (".pt", ".pth", ".pyth", ".bin", ".tar", ".safetensors")
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(source))) and not is_file_name


def _is_release(conversion: Conversion, release: Release) -> bool:
    num_labels = conversion.config.get("num_labels")
    return conversion.model_type == release.architecture and release.config.get("num_labels", num_labels) == num_labels


def _as_file(source: str | os.PathLike, scratch: Path, output_dir: str | os.PathLike) -> Path | None:
    """None for a repository."""
    if is_url(source):
        return fetch_url(str(source), scratch / "checkpoint")
    if Path(source).is_file():
        return Path(source)
    if release := CATALOGUE.get(str(source)):
        return fetch_release(release, scratch, output_dir)
    if Path(source).is_dir() or could_be_hub_id(source):
        return None
    raise unknown_source_error(source)


def _from_file(path: Path, architecture: str | None, overrides: Settings, *, mapped: bool) -> Conversion:
    checkpoint = read_checkpoint(path, mapped=mapped)
    if architecture is not None:
        layout = LAYOUTS[model_class_for(architecture).config_class.model_type]
    elif recognising := [layout for layout in LAYOUTS.values() if layout.recognises(checkpoint)]:
        layout = recognising[0]
    else:
        raise CheckpointError(
            f"{path} is none of {', '.join(LAYOUTS)}; it holds {listed(checkpoint.tensors)}. "
            "For an image model, use `hf-video init`."
        )
    try:
        return layout.convert(checkpoint, overrides)
    except CheckpointError:
        raise
    except (ValueError, IndexError, TypeError, RuntimeError, ZeroDivisionError) as error:
        raise CheckpointError(f"The tensors in {path} have shapes that fit no model: {error}") from error


def _from_repository(source: str | os.PathLike) -> Conversion:
    repository = Repository(source)
    if repository.config.get("model_type") != "timesformer":
        raise CheckpointError(
            f"{source} is a {repository.config.get('model_type')} model; only stock timesformer repositories are "
            "converted. For an image model, use `hf-video init`."
        )
    config, _ = TimeSformerConfig.get_config_dict(repository.source)
    preprocessing = repository.json("video_preprocessor_config.json") or repository.json("preprocessor_config.json")
    return timesformer_layouts.convert_stock(repository.checkpoint(), config | repository.provenance(), preprocessing)
