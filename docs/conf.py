"""Sphinx's settings, and the reference pages that are generated from docstrings. `make docs` builds the site."""

import re

import typer
from sphinx.application import Sphinx
from transformers.pipelines import PIPELINE_REGISTRY
from typer.cli import get_docs_for_click

import hf_video_models
from hf_video_cli.main import app as commands
from hf_video_models.models.base.clip_settings import ClipSettings
from hf_video_models.models.cswintt.tracker_settings import TrackerSettings
from hf_video_models.models.self_detr.detector_settings import DetectorSettings

project = "hf-video-models"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
default_role = "code"
myst_heading_anchors = 3
napoleon_custom_sections = [("Options", "params_style")]
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"


def _entry(value: object, path: str) -> str:
    directive = f".. autoclass:: {path}\n   :members:" if isinstance(value, type) else f".. autofunction:: {path}"
    return f"```{{eval-rst}}\n{directive}\n```\n"


def _by_own_path(classes: list[type]) -> list[str]:
    return [_entry(one, f"{one.__module__}.{one.__name__}") for one in classes]


def _python_reference() -> str:
    public = {name: getattr(hf_video_models, name) for name in hf_video_models.__all__}
    # transformers lists its own pipelines by name until they are used.
    pipelines = [task["impl"] for task in PIPELINE_REGISTRY.supported_tasks.values() if isinstance(task["impl"], type)]
    sections = {
        "Functions": [_entry(one, f"hf_video_models.{name}") for name, one in public.items() if name.islower()],
        "Pipelines": _by_own_path([one for one in pipelines if one.__module__.startswith("hf_video_models")]),
        "Classes": [_entry(one, f"hf_video_models.{name}") for name, one in public.items() if not name.islower()],
        "Processor settings": _by_own_path([ClipSettings, TrackerSettings, DetectorSettings]),
    }
    return "".join(f"\n## {title}\n\n{''.join(entries)}" for title, entries in sections.items())


def _command_reference() -> str:
    command = typer.main.get_command(commands)
    text = get_docs_for_click(obj=command, ctx=typer.Context(command), name="hf-video")
    return re.sub(r"^# .*", "", text, count=1).replace("```console", "```text")


def _add_generated_text(_: Sphinx, page: str, source: list[str]) -> None:
    if generate := {"api": _python_reference, "commands": _command_reference}.get(page):
        source[0] += generate()


def setup(app: Sphinx) -> None:
    app.connect("source-read", _add_generated_text)
