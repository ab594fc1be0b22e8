"""The Python in the README, the docs and the notebook runs, and the manual builds."""

import doctest
import re
import socket
from pathlib import Path

import nbformat
import pytest
import torch
from nbclient import NotebookClient
from transformers import pipeline
from transformers.pipelines import PIPELINE_REGISTRY

import hf_video_models
from docs.refresh import generated_files
from tests.support.commands import python
from tests.support.manual import PAGES, blocks
from tests.support.shared import ROOT

# The tutorial runs as a notebook.
WITH_PYTHON = [page for page in PAGES if blocks(page, "python") and page.name != "tutorial.md"]
PUBLIC = {name: getattr(hf_video_models, name) for name in hf_video_models.__all__}
OUR_PIPELINES = (
    "object-tracking",
    "temporal-action-detection",
    "video-feature-extraction",
    "video-timeline",
    "zero-shot-video-classification",
)
DOCUMENTED = PUBLIC | {task: PIPELINE_REGISTRY.supported_tasks[task]["impl"] for task in OUR_PIPELINES}


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_snippets_run(page, users_files):
    names = {}
    for snippet in blocks(page, "python"):
        exec(snippet, names)
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_exist(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert Path(page.parent, target).exists(), target


def test_generated_files_are_current():
    assert all(path.read_text() == text for path, text in generated_files().items()), "Run python -m docs.refresh."


def test_the_notebook_shows_pictures_and_video(users_files, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").resolve()))
    notebook = NotebookClient(nbformat.read(ROOT / "docs/tutorial.ipynb", 4), timeout=600).execute()
    shown = [output["data"] for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]
    assert sum("image/png" in one for one in shown) == 2
    assert sum("<video" in one.get("text/html", "") for one in shown) == 1


def test_the_manual_builds_without_warnings():
    python("-m", "sphinx", "--fail-on-warning", "--builder", "text", ROOT / "docs", "site")
    reference = Path("site/api.txt").read_text()
    assert all(f"hf_video_models.{name}(" in reference for name in PUBLIC if name.islower())
    assert "--with-preprocessing" in Path("site/commands.txt").read_text()


@pytest.mark.parametrize("name", DOCUMENTED)
def test_each_public_name_has_an_example_that_runs(name, users_files, capsys):
    text = DOCUMENTED[name].__doc__
    assert text[0] != "\n"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        names = PUBLIC | {"pipeline": pipeline, "torch": torch, "free_port": probe.getsockname()[1]}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (outcome.failed, outcome.attempted > 0) == (0, True), capsys.readouterr().out
