"""The one video that all tabs work on: uploaded, recorded or chosen from the examples."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import av
import gradio
import torch
from PIL import Image
from torchvision.transforms.v2 import functional as transforms

from ..video.reader import VideoReader
from ..video.sound import sound_of
from ..video.writing import write_video
from .answers import Work
from .panels import PAGE_EVENT, Page, Panel, shown
from .visits import Job, Visits

_PREVIEW_SIDE = 640
_EXAMPLE_SIZE, _EXAMPLE_FRAMES, _EXAMPLE_FPS = (320, 240), 75, 25
# Of scikit-learn's photographs: the part that a generated clip begins with, and the one that it ends with.
_CAMERA_MOVES = {
    "flower.jpg": ("A flower", (0, 0, 568, 426), (150, 60, 550, 360)),
    "china.jpg": ("A temple", (0, 20, 480, 380), (160, 60, 640, 420)),
}


def upload_column(visits: Visits, examples: Sequence[str | Path] | None, emptied: Sequence[gradio.Textbox]) -> Page:
    """A new video clears the `emptied` fields."""
    # Gradio's own video component would refuse many formats, and show nothing of others.
    page = Page(gradio.File(label="Video", height=130, elem_id="video"), visits)
    # Listeners are called in turn. A late one would wipe what the visitor has typed meanwhile.
    for field in emptied:
        page.video.change(None, outputs=field, js="() => ''", **PAGE_EVENT)

    def view(job: Job | None) -> list[dict]:
        return [shown(job and job.result)]

    preview = Panel(page, "preview", None, playable)
    preview.shows(
        view, [gradio.Video(show_label=False, interactive=False, visible=False, buttons=[], elem_id="player")]
    )
    _example_buttons(page.video, examples)
    with gradio.Accordion("Record with your camera", open=False):
        # Visitors see the recording as the model does.
        options = gradio.WebcamOptions(mirror=False)
        camera = gradio.Video(sources=["webcam"], webcam_options=options, show_label=False, elem_id="camera")
    camera.change(None, [camera, page.video], page.video, js="(recorded, old) => recorded ?? old", **PAGE_EVENT)
    return page


def playable(work: Work) -> Path:
    """The video itself if every browser plays it, and otherwise a small copy."""
    reader = work.reader
    if _plays_everywhere(reader):
        return Path(reader.name)
    scale = min(_PREVIEW_SIDE / max(reader.height, reader.width), 1)
    size = [max(round(side * scale), 1) for side in (reader.height, reader.width)]

    def frames() -> Iterator[tuple[torch.Tensor, float]]:
        for number, (frame, seconds) in enumerate(zip(reader, reader.timestamps_at(range(len(reader))), strict=True)):
            work.progress(number, len(reader))
            yield transforms.resize(frame, size), float(seconds)

    with sound_of(reader) as sound:
        write_video(path := work.folder / "preview.mp4", frames(), reader.fps, sound)
    return path


def _plays_everywhere(reader: VideoReader) -> bool:
    if not reader.name.endswith(".mp4") or reader.damage:
        return False
    with av.open(reader.name) as container:
        videos = [(stream.codec_context.name, stream.codec_context.pix_fmt) for stream in container.streams.video]
        return "mp4" in container.format.name and videos == [("h264", "yuv420p")]


def _example_buttons(video: gradio.File, examples: Sequence[str | Path] | None) -> None:
    scratch = tempfile.TemporaryDirectory(prefix="hf-video-")
    paths = _generated_clips(Path(scratch.name)) if examples is None else [Path(path).expanduser() for path in examples]
    with gradio.Row(elem_id="examples"):
        for path in paths:
            VideoReader(path).close()
            button = gradio.Button(f"Example: {path.stem}", size="sm", min_width=120)
            button.click(_copier(path, scratch), outputs=video, **PAGE_EVENT)


def _copier(path: Path, scratch: tempfile.TemporaryDirectory) -> Callable[[], str]:
    """Gradio serves files only from a few folders, of which the temporary one is one."""
    name = Path(shutil.copy(path, tempfile.mkdtemp(dir=scratch.name))).relative_to(scratch.name)
    return lambda: str(scratch.name / name)  # which keeps the folder alive


def _generated_clips(folder: Path) -> list[Path]:
    from sklearn.datasets import load_sample_image

    for source, (title, first, last) in _CAMERA_MOVES.items():
        photograph, shares = Image.fromarray(load_sample_image(source)), torch.linspace(0, 1, _EXAMPLE_FRAMES)
        parts = torch.tensor(first).float().lerp(torch.tensor(last).float(), shares[:, None])
        frames = (transforms.pil_to_tensor(photograph.resize(_EXAMPLE_SIZE, box=part)) for part in parts.tolist())
        write_video(folder / f"{title}.mp4", frames, _EXAMPLE_FPS)
    return sorted(folder.iterdir())
