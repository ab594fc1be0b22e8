"""The direction of imports, and what lets a saved folder run without the package."""

import ast
import inspect
import re
import sys
from collections import Counter

import pytest

import hf_video_models
from tests.support.commands import python
from tests.support.shared import ROOT

PACKAGE = ROOT / "hf_video_models"
# A folder imports only from those before it.
ORDER = [
    *("extras", "files", "video", "models", "encoders", "runtimes", "checkpoints", "data", "metrics", "pipelines"),
    *("jobs", "recipes", "tasks", "training", "reports", "export", "hub", "app"),
]
COPIED = [
    path
    for folder in ("files", "models", "video")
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
            assert parts[1] == own[0] or ORDER.index(parts[1]) < ORDER.index(own[0]), parts
            if own[0] == parts[1] == "models" and len(own) > 2:
                assert parts[2] in (own[1], "layers", "base"), parts


def test_copied_files_can_be_flattened():
    assert max(Counter(path.name for path in COPIED).values()) == 1
    needed = {parts[0] for path in COPIED for parts in imports_of(path)}
    assert needed - sys.stdlib_module_names - {"hf_video_models"} <= REMOTE_LIBRARIES


def test_every_public_name_exists():
    assert all(getattr(hf_video_models, name) for name in hf_video_models.__all__)
    assert not hasattr(hf_video_models, "missing")


def test_the_command_line_stands_on_public_names():
    for path in (ROOT / "hf_video_cli").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("hf_video_models"):
                assert node.module == "hf_video_models", path
                assert {alias.name for alias in node.names} <= set(hf_video_models.__all__), path


def test_only_tasks_know_which_task_they_are():
    named = re.compile(r"video-classification|object-tracking|temporal-action-detection|\.task (==|!=|in) ")
    for folder in ("data", "training", "export", "hub", "app"):
        for path in (PACKAGE / folder).rglob("*.py"):
            assert not named.search(path.read_text()), path


def test_public_signatures_have_real_types():
    for name in hf_video_models.__all__:
        public = getattr(hf_video_models, name)
        members = inspect.getmembers(public, inspect.isroutine) if inspect.isclass(public) else [(name, public)]
        for member, function in members:
            is_public = member in ("__init__", "__call__") or not member.startswith("_")
            if is_public and (getattr(function, "__module__", None) or "").startswith("hf_video_models"):
                types = {
                    key: value
                    for key, value in inspect.get_annotations(inspect.unwrap(function)).items()
                    if key != "settings"
                }
                assert "Any" not in str(types).replace("ndarray[tuple[typing.Any, ...]", ""), (
                    name,
                    member,
                )  # NumPy's shape


def test_running_a_model_imports_nothing_that_only_training_needs():
    python("-c", "import sys, hf_video_models; assert not {'evaluate', 'gradio', 'python_calamine'} & set(sys.modules)")
