"""A job's buttons, progress and answer. The answer on screen is always the one for the inputs on screen."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from uuid import uuid4

import gradio
from gradio.components import Component

from .answers import Models
from .markup import alert, progress_bar
from .visits import Job, Visits

# Every event that only the page uses. The jobs limit themselves, so Gradio's queue holds none back.
PAGE_EVENT: dict = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}

_REFRESH_SECONDS = 0.3
# An emptied number field sends null, which Gradio's slider cannot take.
_WITH_VALID_SCORE = """(...values) => {
    values[COUNT] = Math.min(Math.max(values[COUNT] || 0, 0), 1);
    return values.slice(0, COUNT + 1);
}"""


class Page(NamedTuple):
    """What all tabs share."""

    video: gradio.File
    visits: Visits


def model_choice(models: Models, key: str) -> gradio.Dropdown:
    names = list(models)
    return gradio.Dropdown(names, value=names[0], label="Model", interactive=len(names) > 1, elem_id=f"{key}-model")


class Panel:
    """`answer` gets a `Work` and the values of the `inputs`. Without a `button`, each new video starts a job."""

    def __init__(
        self,
        page: Page,
        key: str,
        button: str | None,
        answer: Callable[..., object],
        inputs: Sequence[Component] = (),
        *,
        is_main: bool = True,
    ) -> None:
        self._visits, self._key, self._answer, self._has_button = page.visits, key, answer, button is not None
        self._inputs = [page.video, *inputs]
        with gradio.Row(visible=self._has_button):
            run = gradio.Button(button or "", variant="primary" if is_main else "secondary", elem_id=f"{key}-run")
            stop = gradio.Button("Stop", visible=False, min_width=80, elem_id=f"{key}-stop")
        status, self._error = (
            gradio.HTML(padding=False, elem_id=f"{key}-{name}", elem_classes="note") for name in ("status", "error")
        )
        self._ended = gradio.State()
        trigger = run.click if self._has_button else page.video.change
        trigger(self._run, self._inputs, [status, stop, self._ended], trigger_mode="multiple", **PAGE_EVENT)
        stop.click(self._stop, **PAGE_EVENT)

    def shows(
        self, view: Callable[..., Sequence[object]], outputs: Sequence[Component], score: gradio.Slider | None = None
    ) -> None:
        """`view` makes the outputs' values from the finished job, or from None, and from the least `score`."""
        controls, count = [*self._inputs, *([score] if score else [])], len(self._inputs)

        def render(request: gradio.Request, *values: object) -> list[object]:
            job = self._job_for(request, values[:count])
            error = job.error if job and (self._has_button or values[0]) else None
            return [alert(error), *view(job if job and job.result is not None else None, *values[count:])]

        # One listener, whose calls follow each other, so that its last call has seen the last change.
        gradio.on(
            [self._ended.change, *(control.change for control in controls)],  # type: ignore[attr-defined]
            render,
            controls,
            [self._error, *outputs],
            trigger_mode="always_last",
            js=_WITH_VALID_SCORE.replace("COUNT", str(count)) if score else None,
            **PAGE_EVENT,
        )

    def _job_for(self, request: gradio.Request, inputs: tuple) -> Job | None:
        job = self._visits.of(request.session_hash).jobs.get(self._key)
        if job is None or job.inputs == inputs:
            return job
        # The news of a keystroke can arrive after the press that followed it, so typing stops nothing.
        changes = zip(self._inputs, inputs, job.inputs, strict=True)
        if any(new != old and not isinstance(control, gradio.Textbox) for control, new, old in changes):
            job.stop()
        return None

    def _run(self, request: gradio.Request, *inputs: object) -> Iterator[tuple]:
        visit = self._visits.of(request.session_hash)
        job = visit.start(self._key, self._answer, inputs, takes_turns=self._has_button)
        while not job.is_over.wait(_REFRESH_SECONDS):
            yield progress_bar(job), gradio.update(visible=True), job.folder.name
        is_replaced = visit.jobs[self._key] is not job
        yield (gradio.skip(),) * 3 if is_replaced else ("", gradio.update(visible=False), uuid4().hex)

    def _stop(self, request: gradio.Request) -> None:
        self._visits.of(request.session_hash).stop(self._key)


def shown(value: object) -> dict:
    """An output that takes no room while it is empty."""
    return gradio.update(value=value, visible=value is not None)
