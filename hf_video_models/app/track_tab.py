"""The tracking tab. The typed boxes are its only state: a click writes into them, and the picture shows them."""

import os
from contextlib import suppress
from typing import cast

import gradio
from PIL import Image, ImageDraw
from torchvision.transforms.v2 import functional as transforms

from ..jobs.named_objects import find_objects
from ..models.cswintt.target_crops import checked_box
from ..video.drawing import colour_of, draw_boxes
from ..video.reader import VideoReader
from . import answers
from .answers import MAX_OBJECTS, Models, Work, typed_boxes
from .label_tabs import by_name, downloads, result_video
from .panels import PAGE_EVENT, Page, Panel, model_choice, shown
from .visits import Job, reading

_PICTURE_SIDE = 640


def _scale(reader: VideoReader) -> float:
    return _PICTURE_SIDE / max(reader.height, reader.width)


def _lines_so_far(typed: str) -> list[list[float]]:
    with suppress(ValueError):
        return typed_boxes(typed)
    return []


def first_frame(video: str | None, typed: str) -> Image.Image | None:
    """With the boxes, and with lines across the whole picture through a first corner."""
    try:
        with reading(video) as reader:
            frame, scale = reader.frames_at([0])[0], _scale(reader)
    except ValueError:  # the player says why
        return None
    frame, lines, boxes = (
        transforms.resize(frame, [max(round(side * scale), 1) for side in frame.shape[1:]]),
        _lines_so_far(typed),
        [],
    )
    for line in lines:
        with suppress(ValueError):  # half typed
            boxes.append([value * scale for value in checked_box(line, reader.width, reader.height)])
    picture = transforms.to_pil_image(draw_boxes(frame, boxes))
    if lines and len(lines[-1]) == 2 and 0 <= min(lines[-1]) <= max(lines[-1]) * scale <= _PICTURE_SIDE:
        (x, y), pen = (value * scale for value in lines[-1]), ImageDraw.Draw(picture)
        for colour, width in (("black", 5), (colour_of(0), 3)):
            pen.line((x, 0, x, picture.height), colour, width)
            pen.line((0, y, picture.width, y), colour, width)
    return picture


def after_click(video: str, typed: str, event: gradio.SelectData) -> str:
    with reading(video) as reader:
        x, y = (round(value / _scale(reader)) for value in event.index)
    lines = _lines_so_far(typed)
    if not lines or len(lines[-1]) != 2:
        return _as_text([[x, y]])
    *others, (left, top) = lines
    return _as_text([*others, [min(x, left), min(y, top), abs(x - left), abs(y - top)]])


def _as_text(boxes: list) -> str:
    return "\n".join(", ".join(f"{value:.0f}" for value in box) for box in boxes)


def box_field() -> gradio.Textbox:
    return gradio.Textbox(
        "",
        label="Boxes",
        info="Click two opposite corners of the object above, or type x, y, width, height. Each object has a line.",
        max_lines=5,
        elem_id="track-box",
        render=False,
    )


def track_tab(page: Page, models: Models, boxes: gradio.Textbox, detector: str | os.PathLike) -> None:
    def find(work: Work, name: str) -> str:
        if not name.strip():
            raise ValueError("Type what to find, such as person.")
        found = find_objects(work.reader.frames_at([0])[0], name, detector)
        return _as_text([one["box"] for one in found[:MAX_OBJECTS]])

    def files(job: Job | None) -> list[dict]:
        paths = job and list(map(str, cast(list, job.result)))
        return [shown(paths and paths[0]), shown(paths)]

    choice = model_choice(models, "track")
    frame = gradio.Image(show_label=False, interactive=False, visible=False, buttons=[], elem_id="track-frame")
    boxes.render()
    with gradio.Accordion("Find objects by name", open=False):
        name = gradio.Textbox("", label="Kind of object", placeholder="person", elem_id="find-name")
        finding = Panel(page, "find", "Find their boxes", find, [name], is_main=False)
    finding.shows(lambda job: [job.result if job else gradio.skip()], [boxes])
    tracking = Panel(page, "track", "Track", by_name(answers.tracked_files, models), [choice, boxes])
    tracking.shows(files, [result_video("track-result"), downloads("track")])

    frame.select(after_click, [page.video, boxes], boxes, **PAGE_EVENT)
    gradio.on(
        [page.video.change, boxes.change],
        lambda video, typed: shown(first_frame(video, typed)),
        [page.video, boxes],
        frame,
        trigger_mode="always_last",
        **PAGE_EVENT,
    )
