"""Exported graphs on disk, so that a second start converts nothing."""

import shutil
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from ..extras import import_without_telemetry
from ..files.cache_folder import cache_folder
from ..files.fingerprints import file_fingerprint, fingerprint
from ..files.messages import logger
from ..models.layers.instructions import HAS_ONLY_AVX2, lacks_vnni
from .graphs import core

if TYPE_CHECKING:
    import openvino

MOST_BYTES = 8 << 30
_GRAPH_NAME = "graph.xml"


def graph_folder(*identity: object) -> Path:
    return cache_folder() / "openvino" / fingerprint(_code_fingerprint(), HAS_ONLY_AVX2, lacks_vnni(), *identity)


@cache
def _code_fingerprint() -> str:
    """A graph is made by our source and by these libraries, so it does not outlive a change to any of them."""
    sources = [path for name in ("models", "runtimes") for path in (Path(__file__).parents[1] / name).rglob("*.py")]
    return fingerprint(sorted(map(file_fingerprint, sources)), *map(version, ("openvino", "torch", "transformers")))


def stored_graph(folder: Path) -> openvino.Model | None:
    if not folder.exists():
        return None
    try:
        graph = core().read_model(folder / _GRAPH_NAME)
    except RuntimeError:
        shutil.rmtree(folder, ignore_errors=True)
        return None
    with suppress(OSError):
        folder.touch()
    return graph


def store_graph(graph: openvino.Model, folder: Path) -> None:
    """A cache that cannot be written costs only time."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".partial-") as scratch:
            import_without_telemetry("openvino").save_model(graph, Path(scratch, _GRAPH_NAME), compress_to_fp16=False)
            Path(scratch).rename(folder)
        _forget_least_recently_used(folder.parent)
    except (OSError, RuntimeError) as error:
        if not folder.exists():  # otherwise another process was first
            logger.warning(f"The converted model cannot be kept in {folder.parent}: {error}")


def _forget_least_recently_used(root: Path) -> None:
    total = 0
    for number, folder in enumerate(sorted(root.iterdir(), key=lambda folder: -folder.stat().st_mtime_ns)):
        total += sum(file.stat().st_size for file in folder.iterdir())
        if number and total > MOST_BYTES:
            shutil.rmtree(folder)
