"""Files of a model folder or a Hub repository, read as data."""

import json
import os
from pathlib import Path

from huggingface_hub import metadata_load
from transformers.utils import cached_file

from ..models.base.base_config import Settings
from .files import Checkpoint, CheckpointError, read_checkpoint

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


class Repository:
    def __init__(self, source: str | os.PathLike, **hub_options: object) -> None:
        self.source, self.hub_options = os.fspath(source), hub_options
        self.hub_id = None if Path(source).exists() else self.source
        self.config = self.json("config.json")
        if not self.config:
            raise CheckpointError(f"{source} has no config.json, so it is not a model.")

    def file(self, name: str) -> Path | None:
        path = cached_file(self.source, name, _raise_exceptions_for_missing_entries=False, **self.hub_options)
        return None if path is None else Path(path)

    def json(self, name: str) -> Settings:
        path = self.file(name)
        try:
            return {} if path is None else dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError) as error:
            raise CheckpointError(f"{name} in {self.source} is damaged: {error}.") from error

    def checkpoint(self) -> Checkpoint:
        tensors = (read_checkpoint(path).tensors for path in self._weight_files())
        return Checkpoint({name: tensor for part in tensors for name, tensor in part.items()})

    def local_folder(self) -> Path:
        """Where its weights, its settings and its card are on this machine."""
        for name in ("preprocessor_config.json", "README.md"):
            self.file(name)
        return self._weight_files()[0].parent

    def _weight_files(self) -> list[Path]:
        for name in _WEIGHT_FILES:
            shards = (
                set(self.json(f"{name}.index.json").get("weight_map", {}).values()) if not self.file(name) else {name}
            )
            paths = [path for shard in shards if (path := self.file(Path(shard).name))]
            if paths and len(paths) == len(shards):
                return paths
        raise CheckpointError(f"{self.source} has no weights ({' or '.join(_WEIGHT_FILES)}).")

    def provenance(self) -> Settings:
        """The config settings that say where weights came from."""
        try:
            card = self.file("README.md")
        except OSError:  # offline, with only the weights in the cache
            card = None
        stated = (metadata_load(card) or {}).get("license") if card else None
        return {
            "weights_license": stated[0] if isinstance(stated, list) else stated,
            "weights_origin": [self.hub_id] if self.hub_id else None,
        }
