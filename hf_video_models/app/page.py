"""The app's page: the video on one side, and a tab for each thing that the models can do on the other."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import gradio

from ..encoders.adapters import reads_words
from ..models.base.pretrained import VideoPreTrainedModel
from ..tasks.known_tasks import task_named
from .answers import Models
from .endpoints import add_endpoint
from .label_tabs import classify_tab, detect_tab, search_tab, timeline_tab
from .markup import STYLE, about
from .panels import Page
from .track_tab import box_field, track_tab
from .upload import upload_column
from .visits import MAX_VIDEO_SECONDS, Visits

MAX_UPLOAD_MB = 200

_FORGET_FILES_AFTER_SECONDS = 3600
_INTRODUCTION = f"""# Video models
Upload a video of up to {MAX_VIDEO_SECONDS // 60} minutes and {MAX_UPLOAD_MB} MB, in any usual format, and see what a
model makes of it. The server deletes it within two hours."""


def _tabs_of(model: VideoPreTrainedModel) -> tuple[str, ...]:
    return task_named(model.task).app_tabs + (("Search",) if reads_words(model) else ())


def build_page(models: Models, examples: Sequence[str | Path] | None, detector: str | os.PathLike) -> gradio.Blocks:
    boxes = box_field()
    tabs: dict[str, Callable[[Page, Models], None]] = {
        "Classify": classify_tab,
        "Timeline": timeline_tab,
        "Search": search_tab,
        "Track": partial(track_tab, boxes=boxes, detector=detector),
        "Detect": detect_tab,
    }
    visits, offered = Visits(), {name: _tabs_of(one.model) for name, one in models.items()}
    can_track = any("Track" in titles for titles in offered.values())

    def leave(request: gradio.Request) -> None:
        visits.leave(request.session_hash)

    with gradio.Blocks(
        title="Video models", analytics_enabled=False, delete_cache=(_FORGET_FILES_AFTER_SECONDS,) * 2
    ) as app:
        gradio.Markdown(_INTRODUCTION)
        with gradio.Row():
            with gradio.Column():
                page = upload_column(visits, examples, [boxes] if can_track else [])
            with gradio.Column(), gradio.Tabs():
                for title, build in tabs.items():
                    if able := {name: served for name, served in models.items() if title in offered[name]}:
                        with gradio.Tab(title):
                            build(page, able)
                            add_endpoint(title, able, visits)
        with gradio.Accordion("What each model can do", open=False):
            gradio.HTML(about(models), elem_id="about")
        gradio.HTML(STYLE, padding=False)
        app.unload(leave)
    return app
