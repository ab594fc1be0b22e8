"""Short hashes that tell whether something stored was made from the same inputs."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO

DIGITS = 20


def fingerprint(*values: object) -> str:
    """Of settings, labels and other fingerprints. The order of a mapping's keys does not count."""
    return bytes_fingerprint(json.dumps(values, sort_keys=True, default=_as_json).encode())


def bytes_fingerprint(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGITS]


def file_fingerprint(path: str | os.PathLike) -> str:
    with Path(path).open("rb") as file:
        return stream_fingerprint(file)


def stream_fingerprint(file: IO[bytes]) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:DIGITS]  # type: ignore[call-overload]


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
