"""The Python in the README and the docs runs, and their links and commands exist."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from hf_video_cli.main import app
from hf_video_models.checkpoints.catalogue import CATALOGUE, DEFAULT_CLASSIFIER
from tests.support.checkpoints import file_bytes, official_swin
from tests.support.image_models import save_image_model
from tests.support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_snippets_run(page, server, video, clips, tiny, monkeypatch):
    """Tiny models stand in for the downloads."""
    monkeypatch.setenv("HF_VIDEO_MIRROR", server.url)
    server.files[CATALOGUE[DEFAULT_CLASSIFIER].file_name] = file_bytes(official_swin())
    save_image_model("swin", "microsoft/swin-tiny-patch4-window7-224")
    shutil.copy(video, "clip.mp4")
    for name, source in {
        "my_videos": clips / "train",
        "my_tracker": tiny("cswintt"),
        "my_detector": tiny("self_detr"),
    }.items():
        shutil.copytree(source, name)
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
