"""Writing frames as a video that browsers play."""

import os
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import torch

from .sound import Sound

_CODECS = {".mp4": "libx264", ".m4v": "libx264", ".mov": "libx264", ".mkv": "libx264", ".webm": "libvpx-vp9"}
WRITABLE_SUFFIXES = tuple(_CODECS)
_TICK = Fraction(1, 90_000)
_BT709 = 1


def write_video(
    path: str | os.PathLike,
    frames: Iterable[torch.Tensor | tuple[torch.Tensor, float]],
    fps: float,
    sound: Sound | None = None,
) -> None:
    """Frames are uint8 (3, height, width), each alone or with its time in seconds."""
    suffix = Path(path).suffix.lower()
    if suffix not in _CODECS:
        raise ValueError(f"A video's name ends in one of {', '.join(_CODECS)}, not {suffix!r}.")
    options = {"movflags": "+faststart"} if suffix in (".mp4", ".m4v", ".mov") else {}
    with av.open(f"file:{path}", "w", container_options=options) as container:
        speed = (
            {"preset": "veryfast", "crf": "20"}
            if suffix != ".webm"
            else {"deadline": "realtime", "cpu-used": "8", "crf": "28"}
        )
        stream = container.add_stream(_CODECS[suffix], Fraction(fps).limit_denominator(1001), speed)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base, codec.colorspace = "yuv420p", _TICK, _BT709
        if sound is not None:
            sound.add_to(container, "libopus" if suffix == ".webm" else "aac")
        for number, item in enumerate(frames):
            pixels, seconds = item if isinstance(item, tuple) else (item, number / fps)
            if number == 0:
                codec.height, codec.width = (side + side % 2 for side in pixels.shape[1:])  # 4:2:0 needs even sides
            frame = av.VideoFrame.from_ndarray(pixels.permute(1, 2, 0).contiguous().numpy(), "rgb24")
            frame = frame.reformat(codec.width, codec.height, "yuv420p", dst_colorspace="ITU709")
            frame.pts, frame.time_base = round(seconds / _TICK), _TICK
            container.mux(stream.encode(frame))
            if sound is not None:
                sound.write_until(seconds + 1 / fps)
        container.mux(stream.encode())
        if sound is not None:
            sound.finish()
