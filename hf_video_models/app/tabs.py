"""The app's tabs. Each gets the models of its task by name, as (model, processor)."""

import html
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import gradio
import numpy as np
import torch
from gradio.processing_utils import save_file_to_cache
from gradio.utils import get_upload_folder

from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Segment
from ..pipelines.video_timeline import VideoTimelinePipeline
from ..reports.explanation import explain
from ..reports.plots import plot_timeline
from ..reports.track_files import write_tracks
from ..video.drawing import draw_boxes
from ..video.reader import VideoReader, opened

Models = dict[str, tuple[VideoPreTrainedModel, VideoProcessor]]

MAX_VIDEO_SECONDS = 600


@contextmanager
def _reading(video: str | None) -> Iterator[VideoReader]:
    """Faults in the block become a message, without the server's paths."""
    if not video:
        raise gradio.Error("Upload or record a video first.", print_exception=False)
    try:
        with opened(video) as reader:
            if reader.duration_seconds > MAX_VIDEO_SECONDS:
                raise ValueError(f"This demo takes videos of up to {MAX_VIDEO_SECONDS // 60} minutes.")
            yield reader
    except ValueError as error:
        raise gradio.Error(html.escape(str(error).replace(video, Path(video).name)), print_exception=False) from None


def _written(name: str, write: Callable[[Path], None]) -> str:
    """A file in Gradio's own folder, which it empties from time to time."""
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch, name))
        return save_file_to_cache(Path(scratch, name), get_upload_folder())


def _inputs(models: Models, key: str) -> tuple[gradio.Video, gradio.Dropdown]:
    video = gradio.Video(label="Video", sources=["upload", "webcam"], elem_id=f"{key}-video")
    return video, gradio.Dropdown(list(models), value=next(iter(models)), label="Model", visible=len(models) > 1)


def classify_tab(models: Models) -> None:
    def run(video: str, name: str) -> tuple[dict[str, float], str]:
        with _reading(video) as reader:
            found = explain(*models[name], reader)
        return {one["label"]: one["score"] for one in found.predictions}, _written("attention.mp4", found.save)

    with gradio.Row():
        with gradio.Column():
            inputs = _inputs(models, "classify")
            button = gradio.Button("Classify", variant="primary", elem_id="classify-run")
        with gradio.Column():
            scores = gradio.Label(label="What happens", elem_id="classify-scores")
            overlay = gradio.Video(
                label="Where the model looked",
                height=240,
                autoplay=True,
                loop=True,
                interactive=False,
                elem_id="classify-overlay",
            )
    button.click(run, inputs, [scores, overlay])


def _segments_tab(models: Models, key: str, title: str, find: Callable[..., list[Segment]], threshold: float) -> None:
    def run(
        video: str, name: str, least: float, progress: gradio.Progress = gradio.Progress()
    ) -> tuple[str, list[list[object]]]:
        with _reading(video) as reader:
            segments = find(
                *models[name],
                reader,
                threshold=least,
                progress=lambda done, total: progress((done, total), unit="clips"),
            )
        if not segments:
            gradio.Info("Nothing scored above the threshold.")
        rows = [
            [round(one["start"], 2), round(one["end"], 2), one["label"], round(one["score"], 2)] for one in segments
        ]
        return _written("timeline.png", lambda path: plot_timeline(segments, path, reader.duration_seconds)), rows

    with gradio.Row():
        with gradio.Column():
            inputs = (*_inputs(models, key), gradio.Slider(0, 1, threshold, step=0.05, label="Least score"))
            button = gradio.Button(title, variant="primary", elem_id=f"{key}-run")
        with gradio.Column():
            picture = gradio.Image(show_label=False, interactive=False, buttons=[], elem_id=f"{key}-picture")
            table = gradio.Dataframe(
                headers=["start (s)", "end (s)", "label", "score"],
                datatype=["number", "number", "str", "number"],
                elem_id=f"{key}-table",
            )
    button.click(run, inputs, [picture, table])


def timeline_tab(models: Models) -> None:
    def find(
        model: VideoPreTrainedModel, processor: VideoProcessor, video: VideoReader, **options: object
    ) -> list[Segment]:
        timeline = VideoTimelinePipeline(model, video_processor=processor, device=model.device)
        return cast(list[Segment], timeline(video, merge=True, **options))

    _segments_tab(models, "timeline", "Make a timeline", find, 0.3)


def detect_tab(models: Models) -> None:
    def find(
        model: VideoPreTrainedModel, processor: VideoProcessor, video: VideoReader, **options: object
    ) -> list[Segment]:
        return processor.detect(model, video, **options)

    _segments_tab(models, "detect", "Detect actions", find, next(iter(models.values()))[1].threshold)


def _first_frame(video: str, box: list[float] | None = None) -> np.ndarray:
    with _reading(video) as reader:
        frame: torch.Tensor = reader.frames_at([0])[0]
    return draw_boxes(frame, [box] if box else []).permute(1, 2, 0).numpy()


def track_tab(models: Models) -> None:
    def show(video: str | None) -> tuple[np.ndarray | None, None, str]:
        return _first_frame(video) if video else None, None, ""

    def pick(
        video: str, corner: list[int] | None, event: gradio.SelectData
    ) -> tuple[np.ndarray, list[int] | None, str]:
        x, y = event.index
        if corner is None:
            return _first_frame(video, [x - 1, y - 1, 2, 2]), [x, y], ""
        box = [min(x, corner[0]), min(y, corner[1]), abs(x - corner[0]), abs(y - corner[1])]
        return _first_frame(video, box), None, ", ".join(map(str, box))

    def run(video: str, name: str, box: str, progress: gradio.Progress = gradio.Progress()) -> str:
        model, processor = models[name]
        with _reading(video) as reader:
            if not box.strip():
                raise ValueError("Click two opposite corners of the object in the first frame.")
            steps = progress.tqdm(
                processor.iterate(model, reader, box.replace(",", " ").split()), total=len(reader), unit="frames"
            )
            return _written("tracked.mp4", lambda path: write_tracks(steps, path, reader.fps, sound_from=reader))

    with gradio.Row():
        with gradio.Column():
            video, choice = _inputs(models, "track")
            frame = gradio.Image(
                label="Click two opposite corners of the object", interactive=False, buttons=[], elem_id="track-frame"
            )
        with gradio.Column():
            box = gradio.Textbox(label="Box: x, y, width, height", max_lines=1, elem_id="track-box")
            button = gradio.Button("Track", variant="primary", elem_id="track-run")
            result = gradio.Video(label="Tracked", autoplay=True, loop=True, interactive=False, elem_id="track-result")
    first_corner = gradio.State()
    video.change(show, video, [frame, first_corner, box])
    frame.select(pick, [video, first_corner], [frame, first_corner, box], show_progress="hidden")
    button.click(run, [video, choice, box], result)


TABS = {"Classify": classify_tab, "Timeline": timeline_tab, "Track": track_tab, "Detect": detect_tab}
