"""The reference data beside the checkout. Tests that need it skip where it is absent."""

import importlib.util
import json
from functools import cache
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference data in ../shared is absent")


@cache
def shared_module(relative_path):
    spec = importlib.util.spec_from_file_location(Path(relative_path).stem, SHARED / relative_path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def case_names(pattern):
    return sorted(path.stem for path in (SHARED / "parity").glob(f"{pattern}.json")) or ["absent"]


def load_case(name):
    return json.loads((SHARED / "parity" / f"{name}.json").read_text())


def write_case(case, path):
    shared_module("parity/synthetic.py").write_checkpoint(case, path)
    return path


def case_inputs(case):
    return {
        name: torch.from_numpy(values) for name, values in shared_module("parity/synthetic.py").inputs(case).items()
    }


def assert_near(actual, expected, tolerance):
    torch.testing.assert_close(actual, torch.as_tensor(expected, dtype=actual.dtype), atol=tolerance, rtol=0)
