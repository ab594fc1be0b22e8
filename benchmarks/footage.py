"""Generated H.264 files of a given size and length."""

from pathlib import Path

import av
import numpy as np

FPS = 30
_GOP = 60


def write_footage(path: Path, height: int, seconds: float) -> Path:
    """Two seconds of a drifting texture with B-frames, repeated by copying packets, so that an hour takes moments."""
    width, short = round(height * 16 / 9 / 2) * 2, path.with_suffix(".gop.mp4")
    coarse = av.VideoFrame.from_ndarray(
        np.random.default_rng(0).integers(0, 256, (height // 12, width // 12, 3), dtype=np.uint8), "rgb24"
    )
    texture = coarse.reformat(width, height, interpolation="BICUBIC").to_ndarray()
    with av.open(str(short), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast", "g": str(_GOP), "sc_threshold": "0"})
        stream.codec_context.width, stream.codec_context.height = width, height
        for number in range(_GOP):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.roll(texture, (number, 3 * number), (0, 1)), "rgb24"))
            )
        container.mux(stream.encode())
    with av.open(str(short)) as source, av.open(str(path), "w") as target:
        copy = target.add_stream_from_template(source.streams.video[0])
        period = source.streams.video[0].duration or 0
        for repeat in range(round(seconds * FPS / _GOP)):
            source.seek(0)
            for packet in source.demux():
                if packet.pts is not None and packet.dts is not None:
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + repeat * period,
                        packet.dts + repeat * period,
                        copy,
                    )
                    target.mux(packet)
    short.unlink()
    return path
