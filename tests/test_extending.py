"""`docs/architecture.md`, followed word for word in a copy of the package."""

import json
import re
import shutil
from pathlib import Path

import numpy as np

from tests.support.commands import python
from tests.support.shared import ROOT
from tests.support.videos import write_encoded, write_label_folders

RUN_LINES = """
import shlex, sys
from hf_video_cli.main import app

for line in sys.argv[1:]:
    print("$")
    app(shlex.split(line)[1:], standalone_mode=False)
"""


def follow(heading, *more_lines):
    """Returns each command's output."""
    section = (ROOT / "docs" / "architecture.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    for package in ("hf_video_models", "hf_video_cli"):
        shutil.copytree(ROOT / package, package)
    (new_path, new_file), (path, line) = re.findall(r'```python title="(.*?)"\n(.*?)```', section, re.DOTALL)
    assert (Path(new_path).exists(), line.count("\n")) == (False, 1)
    Path(new_path).parent.mkdir(exist_ok=True)
    Path(new_path).write_text(new_file)
    Path(path).write_text(Path(path).read_text().replace("\nif TYPE_CHECKING", f"{line}\nif TYPE_CHECKING"))
    lines = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].splitlines()
    return python("-c", RUN_LINES, *lines, *more_lines, PYTHONPATH=str(Path.cwd())).out.split("$\n")[1:]


def test_adding_a_classifier():
    write_label_folders("my_videos")
    *_, scores, timeline, _, _ = follow(
        "Adding a classifier",
        "hf-video timeline my_videos/red/red0.mp4 --model my_model --json",
        "hf-video init self_detr detector --from my_model",
        "hf-video export my_model model.onnx",
    )
    assert (json.loads(scores)["accuracy"], json.loads(timeline)[0]["label"]) == (1, "red")
    assert Path("detector/hfvm_modeling_mean_colour.py").exists()
    assert Path("model.onnx").exists()


def test_adding_a_task():
    Path("greys").mkdir()
    for level in range(20, 240, 10):
        write_encoded(Path(f"greys/{level / 255:.3f}.mp4"), np.full((4, 32, 32, 3), level, np.uint8))
    scores = json.loads(follow("Adding a task")[-1])
    assert scores["mae"] < 0.02
    assert (scores["videos"] + scores["left_out"], scores["left_out"] > 11) == (22, True)
    assert "validation videos" in Path("my_model/README.md").read_text()
    assert Path("model.onnx").exists()
