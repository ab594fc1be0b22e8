"""The tabs that give labels: for the whole video, or for segments of it."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import cast

import gradio

from ..encoders.adapters import reads_words
from ..models.base.results import LabelScore
from ..reports.segment_files import write_segments
from . import answers
from .answers import Models, Segments, Work
from .markup import PLAY_SEGMENTS, segment_table
from .panels import PAGE_EVENT, Page, Panel, model_choice, shown
from .visits import Job

_TIMELINE_THRESHOLD = 0.3
_SEGMENT_FORMATS = ("csv", "json", "vtt")


def by_name(answer: Callable[..., object], models: Models) -> Callable[..., object]:
    """The same answer, for a model's name in place of the model. Without a name, the first model answers."""

    def named(work: Work, name: str | None, *options: object) -> object:
        return answer(work, models[name or next(iter(models))], *options)

    return named


def _model_and_labels(models: Models, key: str) -> list[gradio.components.Component]:
    def with_labels(name: str) -> dict:
        return gradio.update(visible=reads_words(models[name].model))

    choice = model_choice(models, key)
    labels = gradio.Textbox(
        label="Your own labels, with commas between them",
        placeholder="cooking, playing guitar, riding a bike",
        value="",
        visible=with_labels(choice.value)["visible"],
        elem_id=f"{key}-labels",
    )
    choice.change(with_labels, choice, labels, **PAGE_EVENT)
    return [choice, labels]


def classify_tab(page: Page, models: Models) -> None:
    def scores(job: Job | None) -> list[dict]:
        return [shown(job and {one["label"]: one["score"] for one in cast(list[LabelScore], job.result)})]

    inputs = _model_and_labels(models, "classify")
    labelling = Panel(page, "classify", "Classify", by_name(answers.classify, models), inputs)
    labelling.shows(scores, [gradio.Label(show_label=False, visible=False, elem_id="classify-scores")])
    explaining = Panel(
        page, "explain", "Show where the model looks", by_name(answers.explanation, models), inputs, is_main=False
    )
    explaining.shows(lambda job: [shown(job and job.result)], [result_video("explain-video")])


def result_video(elem_id: str) -> gradio.Video:
    looks: dict = {"show_label": False, "visible": False, "elem_id": elem_id, "elem_classes": "result-video"}
    return gradio.Video(autoplay=True, loop=True, interactive=False, buttons=["download"], **looks)


def downloads(key: str) -> gradio.File:
    return gradio.File(
        label="Download", file_count="multiple", interactive=False, visible=False, elem_id=f"{key}-files"
    )


def _segment_view(job: Job | None, threshold: float = -1) -> list[object]:
    if job is None:
        return ["", shown(None)]
    found, folder = cast(Segments, job.result), tempfile.mkdtemp(dir=job.folder)
    kept, video = found.above(threshold), Path(job.inputs[0])
    paths = [str(Path(folder, f"segments.{suffix}")) for suffix in _SEGMENT_FORMATS]
    for path in paths:
        write_segments(kept, path, video.name)
    return [segment_table(kept, found.entries, found.duration_seconds), shown(paths)]


def _show_segments(panel: Panel, key: str, threshold: float | None) -> gradio.Slider | None:
    score = None
    if threshold is not None:
        score = gradio.Slider(0, 1, threshold, step=0.01, label="Least score", elem_id=f"{key}-score")
    table = gradio.HTML(js_on_load=PLAY_SEGMENTS, padding=False, elem_id=f"{key}-table")
    panel.shows(_segment_view, [table, downloads(key)], score)
    return score


def timeline_tab(page: Page, models: Models) -> None:
    inputs = _model_and_labels(models, "timeline")
    panel = Panel(page, "timeline", "Make a timeline", by_name(answers.timeline, models), inputs)
    _show_segments(panel, "timeline", _TIMELINE_THRESHOLD)


def search_tab(page: Page, models: Models) -> None:
    choice = model_choice(models, "search")
    query = gradio.Textbox("", label="What to look for", placeholder="a dog catches a ball", elem_id="search-query")
    _show_segments(Panel(page, "search", "Search", by_name(answers.search, models), [choice, query]), "search", None)


def detect_tab(page: Page, models: Models) -> None:
    def threshold_of(name: str) -> float:
        return models[name].processor.threshold

    choice = model_choice(models, "detect")
    panel = Panel(page, "detect", "Detect actions", by_name(answers.detect, models), [choice])
    choice.change(threshold_of, choice, _show_segments(panel, "detect", threshold_of(choice.value)), **PAGE_EVENT)
