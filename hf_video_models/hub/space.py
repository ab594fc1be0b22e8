"""The files of a Space that runs the demo app. The package is on no index, so the Space carries its wheel."""

import base64
import hashlib
import json
import re
import zipfile
from importlib import metadata
from pathlib import Path

from huggingface_hub import SpaceCardData

_DISTRIBUTION = "hf-video-models"
_PACKAGES = ("hf_video_models", "hf_video_cli")

APP = '''"""The hf-video-models demo, for the models that models.json lists."""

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
'''


def requirements() -> list[str]:
    """The package's own and those of its demo extra. The Space brings Gradio."""
    wanted = [
        line
        for line in metadata.requires(_DISTRIBUTION) or []
        if "extra ==" not in line or re.search("extra == .demo", line)
    ]
    return [line.partition(";")[0].strip() for line in wanted if not line.startswith("gradio")]


def write_space(folder: Path, models: list[str], title: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    hub_models = [model for model in models if "/" in model] or None
    card = SpaceCardData(
        title=title,
        sdk="gradio",
        sdk_version=metadata.version("gradio"),
        python_version="3.14",
        app_file="app.py",
        models=hub_models,
    )
    files = {
        "README.md": f"---\n{card.to_yaml()}\n---\n\nA demo made with hf-video-models.\n",
        "app.py": APP,
        "models.json": json.dumps(models) + "\n",
        "requirements.txt": "\n".join(requirements()) + "\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    write_wheel(folder)


def write_wheel(folder: Path) -> Path:
    """From the installed files, since an installed package has no source tree to build from."""
    installed, root = metadata.distribution(_DISTRIBUTION), Path(__file__).parents[2]
    name = f"hf_video_models-{installed.version}"
    paths = [path for package in _PACKAGES for path in sorted((root / package).rglob("*")) if path.is_file()]
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths if "__pycache__" not in path.parts}
    records = {
        "METADATA": installed.read_text("METADATA") or installed.read_text("PKG-INFO"),
        "entry_points.txt": installed.read_text("entry_points.txt"),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: {_DISTRIBUTION}\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files |= {f"{name}.dist-info/{file}": (text or "").encode() for file, text in records.items()}
    digests = {
        file: base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        for file, content in files.items()
    }
    record = "".join(f"{file},sha256={digests[file]},{len(content)}\n" for file, content in files.items())
    files[f"{name}.dist-info/RECORD"] = f"{record}{name}.dist-info/RECORD,,\n".encode()
    wheel = folder / f"{name}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for file, content in files.items():
            archive.writestr(file, content)
    return wheel
