"""The direction of imports, and what lets a saved folder run without the package."""

import ast
import sys
from collections import Counter

import pytest

import hf_video_models
from tests.support.shared import ROOT

PACKAGE = ROOT / "hf_video_models"
LEVELS = {
    "extras": -1,
    "files": -1,
    "video": 0,
    "models": 1,
    "pipelines": 2,
    "checkpoints": 2,
    "metrics": 2,
    "data": 3,
    "training": 4,
    "hub": 4,
}
COPIED = [
    path
    for folder in ("files", "models", "video", "pipelines")
    for path in (PACKAGE / folder).rglob("*.py")
    if path.name != "__init__.py"
]
# The rest comes with torch, torchvision and transformers.
REMOTE_LIBRARIES = {
    "filelock",
    "fsspec",
    "huggingface_hub",
    "torch",
    "torchvision",
    "transformers",
    "einops",
    "numpy",
    "scipy",
    "av",
    "PIL",
    "safetensors",
    "tqdm",
}


def imports_of(path):
    """Each as the parts of its absolute name."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = path.parents[node.level - 1].relative_to(ROOT).parts if node.level else ()
            yield (*base, *filter(None, (node.module or "").split(".")))
        elif isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)


@pytest.mark.parametrize("path", sorted(PACKAGE.glob("*/**/*.py")), ids=lambda path: path.name)
def test_imports_point_one_way(path):
    own = path.relative_to(PACKAGE).parts
    for parts in imports_of(path):
        assert parts[0] != "hf_video_cli"
        if parts[0] == "hf_video_models":
            assert parts[1] == own[0] or LEVELS[parts[1]] < LEVELS[own[0]], parts
            if own[0] == parts[1] == "models" and len(own) > 2:
                assert parts[2] in (own[1], "layers", "base") or (own[1], parts[2]) == ("self_detr", "classifiers"), (
                    parts
                )


def test_copied_files_can_be_flattened():
    assert max(Counter(path.name for path in COPIED).values()) == 1
    needed = {parts[0] for path in COPIED for parts in imports_of(path)}
    assert needed - sys.stdlib_module_names - {"hf_video_models"} <= REMOTE_LIBRARIES


def test_every_public_name_exists():
    assert all(getattr(hf_video_models, name) for name in hf_video_models.__all__)
    assert not hasattr(hf_video_models, "missing")
