import shutil
from pathlib import Path

from tests.support.commands import python
from tests.support.shared import ROOT

PROGRAM = """
import sys
import hf_video_models
from hf_video_cli.main import app

assert "installed" in hf_video_models.__file__
video, classifier, tracker, detector = sys.argv[1:]
for command in (["classify", classifier], ["track", tracker, "--box=9,9,9,9"], ["detect", detector]):
    app([command[0], video, "--model", *command[1:]], standalone_mode=False)
"""


def test_a_built_wheel_works_without_the_extras(tiny, video):
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "*.egg-info", "build", "demo-output"))
    python("-m", "pip", "install", "--no-deps", "--target", "installed", "./source")
    assert len(list(Path("installed/hf_video_models/checkpoints/label_lists").glob("*.txt"))) == 5
    assert Path("installed/hf_video_models/py.typed").exists()
    hidden = "import sys; sys.modules.update(dict.fromkeys(['gradio', 'matplotlib', 'onnx', 'peft', 'cv2']))"
    models = map(tiny, ("mtv", "cswintt", "self_detr"))
    assert python("-c", hidden + PROGRAM, video, *models, PYTHONPATH="installed").out.count("score") == 3
