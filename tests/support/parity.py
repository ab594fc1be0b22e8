"""The parity cases, with their checkpoints and inputs rebuilt from NumPy's frozen random stream."""

import json
import zlib
from pathlib import Path

import msgpack
import numpy as np
import torch

from tests.support.shared import REFERENCE


def case_names(pattern):
    names = sorted(path.stem for path in (REFERENCE / "parity").glob(f"{pattern}.json"))
    assert names, pattern
    return names


def load_case(name):
    return json.loads((REFERENCE / "parity" / f"{name}.json").read_text())


def _arrays(described, seed):
    arrays = {}
    for name, (shape, mean, deviation, *dtype) in described.items():
        noise = np.random.RandomState((seed + zlib.crc32(name.encode())) % 2**32).uniform(-1, 1, shape)
        noise *= deviation * np.sqrt(3)  # in place, since a full-size model has gigabytes of these
        noise += mean
        arrays[name] = np.asarray(noise).astype(*dtype or ["float32"])
    return arrays


def case_inputs(case):
    return {name: torch.from_numpy(array) for name, array in _arrays(case["inputs"], case["seed"]).items()}


def write_case(case, path):
    """As its authors store it: a PyTorch file, or Flax's nested MessagePack."""
    layout, content = case["checkpoint"], {}
    is_torch = layout["format"] == "torch"
    for name, array in _arrays(layout["tensors"], case["seed"]).items():
        *folders, leaf = [*layout["wrapper"], *([name] if is_torch else name.split("/"))]
        holder = content
        for folder in folders:
            holder = holder.setdefault(folder, {})
        if is_torch:
            holder[leaf] = torch.from_numpy(array)
        else:
            holder[leaf] = msgpack.ExtType(1, msgpack.packb([array.shape, array.dtype.name, array.tobytes()]))
    content |= layout.get("extras", {})
    torch.save(content, path) if is_torch else Path(path).write_bytes(msgpack.packb(content))
    return path


def assert_near(actual, expected, tolerance):
    torch.testing.assert_close(actual, torch.as_tensor(expected, dtype=actual.dtype), atol=tolerance, rtol=0)
