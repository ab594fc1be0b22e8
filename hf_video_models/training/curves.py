"""The picture of a run's curves. It is drawn with Pillow, so that it needs no extra."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..files.messages import logger
from ..files.outputs import output_file
from ..files.processes import is_first_process
from ..models.base.results import Scores
from .epoch_lines import validation_scores_in

CURVES_NAME = "training_curves.png"

_PANEL_SIZE = (720, 540)
_LEFT, _TOP, _RIGHT, _BOTTOM = 110, 70, 680, 450
_INK, _GRID, _LINE = "#222222", "#e4e4e4", "#1f66b5"
_MOST_DOTS = 40


class Curve(NamedTuple):
    title: str
    unit: str
    points: list[tuple[float, float]]


def curves_of(history: Sequence[Scores], solver_losses: list[float], headline: Callable[[Scores], str]) -> list[Curve]:
    losses = [(entry["epoch"], entry["loss"]) for entry in history if "loss" in entry]
    scored = [(entry.get("epoch", 0), validation_scores_in(entry)) for entry in history if "eval_score" in entry]
    name = headline(scored[0][1]) if scored else ""
    curves = [
        Curve("loss while the head is fitted", "iteration", list(enumerate(solver_losses))),
        Curve("training loss", "epoch", losses),
        Curve(f"validation {name}", "epoch", [(epoch, scores[name]) for epoch, scores in scored]),
    ]
    return [curve for curve in curves if curve.points]


def save_curves(curves: Sequence[Curve], folder: Path) -> None:
    """The model is already saved, so a file of the user's that has this name is no reason to fail."""
    if not curves or not is_first_process():
        return
    picture = Image.new("RGB", (_PANEL_SIZE[0] * len(curves), _PANEL_SIZE[1]))
    for index, curve in enumerate(curves):
        picture.paste(_panel(curve), (index * _PANEL_SIZE[0], 0))
    try:
        with output_file(folder / CURVES_NAME) as staged:
            picture.save(staged)
    except FileExistsError:
        logger.warning(f"{folder / CURVES_NAME} is kept as it is, so this run's curves are not drawn.")


def _panel(curve: Curve) -> Image.Image:
    panel = Image.new("RGB", _PANEL_SIZE, "white")
    draw, font = ImageDraw.Draw(panel), ImageFont.load_default(22)
    points = np.nan_to_num(np.array(curve.points, dtype=float), posinf=0)
    x_ticks, y_ticks = _ticks(max(points[:, 0].max(), 1), least_step=1), _ticks(points[:, 1].max() or 1)

    def place(x: float, y: float) -> tuple[float, float]:
        return _LEFT + (_RIGHT - _LEFT) * x / x_ticks[-1], _BOTTOM - (_BOTTOM - _TOP) * y / y_ticks[-1]

    for y in y_ticks:
        draw.line([place(0, y), place(x_ticks[-1], y)], _GRID, 2)
        draw.text((_LEFT - 14, place(0, y)[1]), f"{y:.3g}", _INK, font, "rm")
    for x in x_ticks:
        draw.text((place(x, 0)[0], _BOTTOM + 14), f"{x:g}", _INK, font, "mt")
    draw.text((_LEFT, _TOP - 28), f"{curve.title}, last {points[-1, 1]:.3g}", _INK, ImageFont.load_default(26), "ls")
    draw.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 48), curve.unit, _INK, font, "mt")
    line = [place(x, y) for x, y in points.tolist()]
    draw.line(line, _LINE, 4, joint="curve")
    for centre in line if len(line) <= _MOST_DOTS else ():
        draw.circle(centre, 6, _LINE)
    return panel


def _ticks(largest: float, least_step: float = 0) -> np.ndarray:
    """From 0 to at least `largest`, in at most five round steps."""
    steps = 10 ** np.floor(np.log10(largest / 5)) * np.array([1, 2, 5, 10])
    step = max(steps[steps * 5 >= largest][0], least_step)
    return step * np.arange(np.ceil(largest / step) + 1)
