"""The app over HTTP: one named endpoint for each question, which answers in JSON."""

import html
from collections.abc import Callable

import gradio

from ..models.base.results import Segment, TrackResult
from . import answers
from .answers import Models, Served, Work
from .label_tabs import by_name
from .visits import JOBS_AT_ONCE, Visits

_TIMELINE_THRESHOLDS = {"multi_label_classification": 0.5}


def _timeline(work: Work, served: Served, labels: str | None) -> list[Segment]:
    return answers.timeline(work, served, labels).above(_TIMELINE_THRESHOLDS.get(served.model.config.problem_type, 0))


def _search(work: Work, served: Served, query: str | None) -> list[Segment]:
    return answers.search(work, served, query).entries


def _detect(work: Work, served: Served) -> list[Segment]:
    return answers.detect(work, served).above(served.processor.threshold)


def _track(work: Work, served: Served, boxes: str | None) -> list[TrackResult]:
    return [result for _, results in answers.tracking_steps(work, served, boxes) for result in results]


# For each tab: its answer, and the names of its inputs after the video and the model.
_ENDPOINTS: dict[str, tuple[Callable[..., object], list[str]]] = {
    "Classify": (answers.classify, ["labels"]),
    "Timeline": (_timeline, ["labels"]),
    "Search": (_search, ["query"]),
    "Track": (_track, ["boxes"]),
    "Detect": (_detect, []),
}


def add_endpoint(tab: str, models: Models, visits: Visits) -> None:
    answer, options = _ENDPOINTS[tab]

    def call(*inputs: object) -> object:
        visit = visits.new()
        job = visit.start(tab, by_name(answer, models), inputs)
        job.is_over.wait()
        if job.error:
            raise gradio.Error(html.escape(job.error), print_exception=False)
        return job.result

    # As components, the inputs are checked by Gradio: a path must be one that was uploaded.
    with gradio.Group(visible=False):
        inputs = [gradio.File(label="video"), gradio.Dropdown(list(models), label="model")]
        inputs += [gradio.Textbox("", label=name) for name in options]
        gradio.Button().click(call, inputs, gradio.JSON(), api_name=tab.lower(), concurrency_limit=JOBS_AT_ONCE)
