"""A video with its labels and a time bar drawn in, and its sound kept."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torchvision.transforms.v2 import functional as transforms

from ..files.background import prefetched
from ..models.base.results import Segment
from ..video.drawing import clock, colour_of, fitted, font_for
from ..video.reader import VideoReader, opened
from ..video.sound import sound_of
from ..video.writing import write_video
from .timed_results import TimedVideo, segment_labels

_LEAST_WIDTH = 480  # a smaller video is enlarged, so that its text can be read
_MOST_LINES = 3
_DARK = "#181818"


def write_annotated(video: TimedVideo, path: Path, start_seconds: float | None, end_seconds: float | None) -> None:
    with opened(video.pictures(), video.fps) as reader:
        span = start_seconds or 0.0, min(end_seconds or np.inf, reader.duration_seconds)
        write_part(reader, video.pictures(), span, path, _Overlay(video.segments, span, reader.width, reader.height))


def write_part(
    reader: VideoReader,
    source: str,
    span: tuple[float, float],
    path: Path,
    draw: Callable[[torch.Tensor, float], torch.Tensor] | None = None,
) -> None:
    """The frames and the sound between two times. The first frame is shown from the start."""
    indices = reader.frames_between(*span)
    times = np.append(span[0], reader.timestamps_at(indices).numpy()[1:]).tolist()

    def frames() -> Iterator[tuple[torch.Tensor, float]]:
        for frame, seconds in zip(reader.stream(indices), times, strict=True):
            yield (frame if draw is None else draw(frame, seconds)), seconds - span[0]
        # A screen recording can hold its last picture for long, and a file ends with its last frame.
        if span[1] - seconds > 2.5 / reader.fps:
            yield (frame if draw is None else draw(frame, span[1] - 1 / reader.fps)), span[1] - span[0] - 1 / reader.fps

    with sound_of(source, span[0]) as sound:
        write_video(path, prefetched(frames()), reader.fps, sound)


class _Overlay:
    """The labels lie in the picture's corner. The bar lies below the picture, so that it hides nothing."""

    def __init__(self, segments: list[Segment], span: tuple[float, float], width: int, height: int) -> None:
        scale = max(1, _LEAST_WIDTH / max(width, height))
        self._size, self._span = (max(round(width * scale / 2) * 2, 2), max(round(height * scale / 2) * 2, 2)), span
        self._unit = max(round(max(self._size) / 64) * 2, 16)
        self._segments = sorted(segments, key=lambda segment: -segment["score"])
        self._bounds = np.reshape([(segment["start"], segment["end"]) for segment in self._segments], (-1, 2))
        self._colours = {label: colour_of(number) for number, label in enumerate(segment_labels(segments))}
        self._canvas = Image.new("RGB", (self._size[0], self._size[1] + 3 * self._unit), _DARK)
        self._bar = self._size[1] + self._unit // 2, self._size[1] + 3 * self._unit // 2
        pen = ImageDraw.Draw(self._canvas)
        pen.rectangle((self._x(span[0]), self._bar[0], self._x(span[1]), self._bar[1]), "#484848")
        for segment in (one for one in reversed(self._segments) if one["start"] < span[1] and span[0] < one["end"]):
            pen.rectangle(
                (self._x(segment["start"]), self._bar[0], self._x(segment["end"]), self._bar[1]),
                self._colours[segment["label"]],
            )

    def _x(self, seconds: float) -> float:
        share = np.clip((seconds - self._span[0]) / (self._span[1] - self._span[0]), 0, 1)
        margin = min(self._unit // 2, self._size[0] // 4)
        return margin + float(share) * (self._size[0] - 2 * margin)

    def __call__(self, frame: torch.Tensor, seconds: float) -> torch.Tensor:
        canvas, unit = self._canvas.copy(), self._unit
        canvas.paste(transforms.to_pil_image(frame).resize(self._size, Image.Resampling.BILINEAR))
        pen, x = ImageDraw.Draw(canvas), self._x(seconds)
        pen.rectangle((x - unit / 8, self._bar[0] - unit / 4, x + unit / 8, self._bar[1] + unit / 4), "white", _DARK)
        times = f"{clock(seconds)} / {clock(self._span[1])}"
        pen.text((unit // 2, self._bar[1] + 0.75 * unit), times, "white", font_for(times, round(0.8 * unit)), "lm")
        current = np.flatnonzero((self._bounds[:, 0] <= seconds) & (seconds < self._bounds[:, 1]))
        for line, segment in enumerate(self._segments[index] for index in current[:_MOST_LINES]):
            text = f"{fitted(segment['label'], unit, self._size[0] - 5 * unit)}  {segment['score']:.2f}"
            font, middle = font_for(text, unit), (1.3 + 1.8 * line) * unit
            box = (unit / 2, middle - 0.8 * unit, 1.5 * unit + font.getlength(text), middle + 0.8 * unit)
            pen.rounded_rectangle(box, unit / 4, self._colours[segment["label"]])
            pen.text((unit, middle), text, _DARK, font, "lm")
        return transforms.pil_to_tensor(canvas)
