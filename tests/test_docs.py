"""The Python in the README and the docs runs, and their links and commands exist."""

import doctest
import re
import shlex
import shutil
import socket
from pathlib import Path

import pytest
import torch
import typer
from transformers import pipeline
from transformers.pipelines import PIPELINE_REGISTRY

import hf_video_models
from hf_video_cli.main import app
from hf_video_models.checkpoints.catalogue import CATALOGUE, DEFAULT_CLASSIFIER
from tests.support.checkpoints import file_bytes, official_swin
from tests.support.image_models import save_image_model
from tests.support.shared import ROOT
from tests.support.stock_models import save_object_detector
from tests.support.videos import write_untrimmed

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


PUBLIC = {name: getattr(hf_video_models, name) for name in hf_video_models.__all__}
OUR_PIPELINES = (
    "object-tracking",
    "temporal-action-detection",
    "video-feature-extraction",
    "video-timeline",
    "zero-shot-video-classification",
)
DOCUMENTED = PUBLIC | {task: PIPELINE_REGISTRY.supported_tasks[task]["impl"] for task in OUR_PIPELINES}


def blocks(page, language):
    """Blocks that name a file are run by `test_extending.py`."""
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def users_files(server, video, clips, tiny, stock, monkeypatch):
    """What the examples name. Tiny models stand in for the downloads."""
    monkeypatch.setenv("HF_VIDEO_MIRROR", server.url)
    server.files[CATALOGUE[DEFAULT_CLASSIFIER].file_name] = file_bytes(official_swin())
    save_image_model("swin", "microsoft/swin-tiny-patch4-window7-224")
    save_object_detector("facebook/detr-resnet-50")
    shutil.copy(video, "clip.mp4")
    for name, source in {
        "my_videos": clips / "train",
        "microsoft/xclip-base-patch32": stock("xclip")[0],
        "facebook/dinov2-small": stock("dinov2")[0],
        "my_model": tiny("video_swin"),
        "my_tracker": tiny("cswintt"),
        "my_detector": tiny("self_detr"),
    }.items():
        shutil.copytree(source, name)
    write_untrimmed(Path("my_actions"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_snippets_run(page, users_files):
    names = {}
    for snippet in blocks(page, "python"):
        exec(snippet, names)
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_options_exist(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert Path(page.parent, target).exists(), target
    commands = typer.main.get_command(app).commands
    for line in re.findall(r"^hf-video (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        name, *words = shlex.split(line, comments=True)
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


@pytest.mark.parametrize("name", DOCUMENTED)
def test_each_public_name_has_an_example_that_runs(name, users_files, capsys):
    text = DOCUMENTED[name].__doc__
    assert text[0] != "\n"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        names = PUBLIC | {"pipeline": pipeline, "torch": torch, "free_port": probe.getsockname()[1]}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (outcome.failed, outcome.attempted > 0) == (0, True), capsys.readouterr().out
