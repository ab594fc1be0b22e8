"""The parts of our HTML pages. A page is one file, with no script, and loads nothing."""

import base64
import html
import io
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torchvision.transforms.v2 import functional as transforms

from ..files.messages import printable
from ..files.outputs import output_file
from ..video.drawing import clock
from ..video.reader import VideoReader
from .heat_pictures import panel_size

_THUMBNAIL_SIDE = 240
_FILM_FRAMES = 10
_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400, 604800)
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff }
body { max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1, h2, figcaption { overflow-wrap: anywhere } h1 { font-size: 1.5em } h2 { font-size: 1.15em; margin-top: 2em }
small, .ticks { color: #595959 }
.chart { display: grid; grid-template-columns: fit-content(25%) 1fr; gap: 4px 10px; align-items: center; margin: 1em 0 }
.chart > span { text-align: right; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.lane, .ticks { position: relative; height: 22px } .lane { background: #f0f0f0 }
.lane a { position: absolute; top: 0; bottom: 0; min-width: 3px; box-shadow: inset 0 0 0 1px #0006 }
.ticks i { position: absolute; font: 12px/16px system-ui; border-left: 1px solid #999; padding-left: 3px }
.film { display: grid; grid-auto-flow: column; grid-auto-columns: 1fr; gap: 1px }
.film img { width: 100%; max-height: 140px; object-fit: cover; display: block }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)); gap: 14px }
.cards.wide { grid-template-columns: repeat(auto-fill, minmax(min(480px, 100%), 1fr)) }
figcaption { margin-top: 3px } figure { margin: 0 } figure:target { outline: 3px solid #1f66b5; outline-offset: 3px }
b.key { display: inline-block; width: .8em; height: .8em; margin-right: .35em; box-shadow: inset 0 0 0 1px #0006 }
.scroll { overflow-x: auto } table { border-collapse: collapse } td, th { padding: 3px 10px; text-align: left }
.matrix td { text-align: center; border: 1px solid #e4e4e4 } .matrix tbody th { text-align: right }
.matrix thead th { writing-mode: vertical-rl; transform: rotate(180deg); padding: 6px 3px }
th { font-weight: 600 } svg { display: block; width: 100%; height: 70px; background: #f0f0f0 }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Bar(NamedTuple):
    start: float
    end: float
    colour: str
    title: str
    target: str | None = None


def text(value: object) -> str:
    """Users' text as text."""
    return html.escape(printable(str(value)))


def common_folder(names: Iterable[str]) -> str:
    """With its separator. A page is for passing on, so it leaves out where on this machine the videos lie."""
    folders = [Path(name).parent for name in names if Path(name).is_absolute()]
    with suppress(ValueError):  # there are none, or they are on several drives
        return os.path.join(os.path.commonpath(folders), "")  # noqa: PTH118
    return ""


def write_page(title: str, body: Iterable[str], path: str | os.PathLike) -> None:
    head = (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{text(title)}</title><style>{_STYLE}</style>\n<h1>{text(title)}</h1>\n"
    )
    with output_file(path) as staged, staged.open("w", encoding="utf-8") as file:
        file.write(head)
        file.writelines(f"{part}\n" for part in body)


def small(frame: torch.Tensor) -> torch.Tensor:
    return transforms.resize(
        frame, panel_size(frame.shape[1], frame.shape[2], min(_THUMBNAIL_SIDE, max(frame.shape[1:])))
    )


def image(frame: torch.Tensor, description: str) -> str:
    transforms.to_pil_image(small(frame)).save(content := io.BytesIO(), "JPEG", quality=80)
    return (
        f'<img alt="{text(description)}" src="data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}">'
    )


def images_at(reader: VideoReader, seconds: Sequence[float]) -> list[str]:
    frames = reader.frames_at(reader.frames_on_screen(np.array(seconds, dtype=float)), small)
    return [image(frame, f"The video at {clock(time)}") for frame, time in zip(frames, seconds, strict=True)]


def spread_times(start: float, end: float, count: int = _FILM_FRAMES) -> list[float]:
    return (start + (end - start) * (np.arange(count) + 0.5) / count).tolist()


def film(images: Iterable[str]) -> str:
    return f'<div class="film">{"".join(images)}</div>'


def key(colour: str, label: str) -> str:
    return f'<b class="key" style="background:{colour}"></b>{text(label)}'


def card(images: Sequence[str], caption: str, name: str | None = None) -> str:
    """`caption` is HTML."""
    anchor = f' id="{name}"' if name else ""
    return f"<figure{anchor}>{film(images)}<figcaption>{caption}</figcaption></figure>"


def cards(figures: Iterable[str], *, wide: bool = False) -> str:
    return f'<div class="cards{" wide" if wide else ""}">{"".join(figures)}</div>'


def time_chart(lanes: Iterable[tuple[str, Iterable[Bar]]], span: tuple[float, float], images: Sequence[str]) -> str:
    """Named lanes of bars, under a film of the video and above its times."""
    first, length = span[0], max(span[1] - span[0], 1e-9)

    def percent(seconds: float) -> str:
        return f"{100 * seconds / length:.3f}%"

    def drawn(bar: Bar) -> str:
        link = f' href="#{bar.target}"' if bar.target else ""
        style = f"left:{percent(bar.start - first)};width:{percent(bar.end - bar.start)};background:{bar.colour}"
        return f'<a{link} title="{text(bar.title)}" style="{style}"></a>'

    step = next((step for step in _TICK_SECONDS if length / step <= 6), length)
    ticks = np.arange(np.ceil(first / step) * step, span[1] - 0.06 * length, step)
    marks = "".join(f'<i style="left:{percent(tick - first)}">{clock(tick).removesuffix(".0")}</i>' for tick in ticks)
    rows = [f"<span></span>{film(images)}"] if images else []
    rows += [f'<span>{text(name)}</span><div class="lane">{"".join(map(drawn, bars))}</div>' for name, bars in lanes]
    return f'<div class="chart">{"".join(rows)}<span></span><div class="ticks">{marks}</div></div>'
