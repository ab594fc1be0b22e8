"""The hf-video-models demo, for the models that models.json lists."""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).parent
# A Space installs its requirements before its own files arrive, so the wheel is unpacked here.
for wheel in HERE.glob("hf_video_models-*.whl"):
    sys.path.insert(0, tempfile.mkdtemp())
    zipfile.ZipFile(wheel).extractall(sys.path[0])

from hf_video_models import launch_app  # noqa: E402

examples = sorted(HERE.glob("examples/*")) or None
launch_app(json.loads((HERE / "models.json").read_text()), examples=examples, host=None)
