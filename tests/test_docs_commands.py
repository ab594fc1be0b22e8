"""The manual's shell commands run, in the order of their page."""

import io
import runpy
import shlex
import shutil
import subprocess
import tomllib
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest

from tests.support.commands import hf_video
from tests.support.manual import PAGES, blocks
from tests.support.shared import ROOT
from tests.support.streams import StreamServer
from tests.support.videos import numbered_frames

# test_extending.py runs this page's commands, in a copy of the package.
WITH_COMMANDS = [page for page in PAGES if blocks(page, "sh") and page.name != "architecture.md"]
OUTPUT_PLACES = {"init": 1, "convert": 1, "train": 2}


def run_ours(name, *words, stream):
    if name in OUTPUT_PLACES and "--overwrite" not in words:  # a stand-in makes way for the real one
        shutil.rmtree(words[OUTPUT_PLACES[name]], ignore_errors=True)
    if words and words[0].startswith(("camera", "rtsp://")):
        words = f"{stream.url}/mjpeg", *words[1:], "--end", 1
    hf_video(name, *words, *(("--set", "max_steps=2") if name == "train" else ()))


def check_other(program, *words):
    """These would install, log in or run for hours, so only what they name is checked."""
    if program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert words[1].strip(".[]") in extras
    elif program == "make":
        assert subprocess.run(["make", "--dry-run", *words], cwd=ROOT, capture_output=True).returncode == 0
    elif program == "python":
        assert words[0] == "-m"
        arguments, out = [*words[1:], "--help"], io.StringIO()
        with patch("sys.argv", arguments), redirect_stdout(out), pytest.raises(SystemExit, match="0"):
            runpy.run_module(words[1], run_name="__main__")
        assert "usage:" in out.getvalue()
    else:
        assert (program, *words) == ("hf", "auth", "login")


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_shell_commands_run(page, users_files, hub, monkeypatch):
    monkeypatch.setattr("gradio.Blocks.launch", lambda self, **options: None)
    lines = [shlex.split(line, comments=True) for line in "".join(blocks(page, "sh")).splitlines()]
    with StreamServer(lambda number: numbered_frames(1)[0]) as stream:
        for program, *words in lines:
            if program in ("torchrun", "accelerate"):  # test_processes.py runs several processes
                assert all((ROOT / word).is_file() for word in words if word.endswith(".yaml"))
                program, words = "hf-video", words[words.index("hf_video_cli") + 1 :]
            run_ours(*words, stream=stream) if program == "hf-video" else check_other(program, *words)
