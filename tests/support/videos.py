"""Generated videos whose pictures say which frame they are."""

import zlib
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from hf_video_models import VideoReader

BITS = 12
COLOURS = {"blue": (30, 60, 220), "red": (220, 40, 30)}


def numbered_frames(count, height=48, width=64):
    """(count, height, width, 3). The top half shows the number in binary; the bottom left is red, the rest blue."""
    frames = np.empty((count, height, width, 3), dtype=np.uint8)
    bits = np.arange(count)[:, None] >> (np.arange(width) * BITS // width) & 1
    frames[:, : height // 2] = 255 * bits[:, None, :, None]
    frames[:, height // 2 :] = COLOURS["blue"]
    frames[:, height // 2 :, : width // 2] = COLOURS["red"]
    return frames


def numbers_of(frames):
    """From an iterable of (3, height, width) tensors."""
    found = []
    for frame in frames:
        row = frame[:, frame.shape[1] // 4].float().mean(0)
        found.append(sum(int(row[int((bit + 0.5) * len(row) / BITS)] > 128) << bit for bit in range(BITS)))
    return found


def write_encoded(path, frames, codec="libx264", fps=25, options=None, muxer=None, pixels="yuv420p", prepare=None):
    options = {"g": "12", "bf": "2", "sc_threshold": "0"} if options is None else options
    with av.open(str(path), "w", container_options=muxer or {}) as container:
        stream = container.add_stream(codec, Fraction(fps), options)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], pixels
        if prepare:
            prepare(stream)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(stream.encode())
    return path


def coloured_frames(label, seed, count=8):
    noise = np.random.default_rng(seed).integers(-25, 25, (count, 32, 40, 3))
    return (noise + COLOURS[label]).clip(0, 255).astype(np.uint8)


def write_clips(root):
    seeds = iter(range(100))
    for split, counts in {"train": (4, 4), "validation": (2, 2), "test": (3, 2)}.items():
        for label, count in zip(COLOURS, counts, strict=True):
            (root / split / label).mkdir(parents=True)
            for number in range(count):
                write_encoded(root / split / label / f"{label} {number}.mp4", coloured_frames(label, next(seeds)))
    return root


def moving_square(count=12, offset=0):
    """Frames, and the square's boxes."""
    frames = np.full((count, 64, 80, 3), 30, dtype=np.uint8)
    boxes = [(10 + 2 * number + offset, 20, 16, 16) for number in range(count)]
    for frame, (x, y, w, h) in zip(frames, boxes, strict=True):
        frame[y : y + h, x : x + w] = COLOURS["red"]
    return frames, boxes


def write_sequences(root, count=3):
    for number in range(count):
        frames, boxes = moving_square(offset=3 * number)
        (root / f"square{number}").mkdir(parents=True)
        write_encoded(root / f"square{number}" / "video.mp4", frames)
        (root / f"square{number}" / "groundtruth.txt").write_text(
            "".join(",".join(map(str, box)) + "\n" for box in boxes)
        )
    return root


def write_untrimmed(root, count=3):
    """Grey videos of 4 s with a red and a blue action, and their spreadsheet."""
    root.mkdir(parents=True, exist_ok=True)
    lines = ["video,start,end,label"]
    for number in range(count):
        frames = np.full((100, 32, 40, 3), 110, dtype=np.uint8)
        for label, start in (("red", 10 + 5 * number), ("blue", 60)):
            frames[start : start + 25] = coloured_frames(label, number, 25)
            lines.append(f"long{number}.mp4,{start / 25},{start / 25 + 1},{label}")
        write_encoded(root / f"long{number}.mp4", frames)
    (root / "actions.csv").write_text("\n".join(lines) + "\n")
    return root / "actions.csv"


def write_timed(path, frames, ticks, fps=25, codec="libx264", options=None, pixels="yuv420p", sound_seconds=0):
    """Frame n is shown at `ticks[n] / fps` seconds. Any sound starts at 0."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, Fraction(fps), options or {"g": "12"})
        stream.codec_context.height, stream.codec_context.width, stream.codec_context.pix_fmt = (
            *frames[0].shape[:2],
            pixels,
        )
        sound = container.add_stream("mp2", 48_000, layout="mono") if sound_seconds else None
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 48_000 * sound_seconds), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 48_000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
        for pixels, tick in zip(frames, ticks, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = int(tick), 1 / Fraction(fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def colour_story(*parts, fps=25):
    """The frames of (label, seconds) parts, one after another."""
    return np.concatenate([coloured_frames(label, 0, round(seconds * fps)) for label, seconds in parts])


def zero_the_middle(path, share=0.15):
    data = bytearray(path.read_bytes())
    start, length = len(data) * 2 // 5 // 188 * 188, int(len(data) * share) // 188 * 188
    data[start : start + length] = bytes(length)
    path.write_bytes(data)
    return path


def write_frames(video, folder):
    folder.mkdir(parents=True)
    for number, frame in enumerate(VideoReader(video)):
        Image.fromarray(frame.permute(1, 2, 0).numpy()).save(folder / f"{number + 1}.jpg")


def write_distinct(*paths, count=8, fps=25):
    """Each video's noise follows from its path, and it is red if its path says so."""
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        frames = coloured_frames("red" if "red" in str(path) else "blue", zlib.crc32(bytes(path)), count)
        write_encoded(path, frames, {".avi": "mpeg4", ".webm": "libvpx-vp9"}.get(path.suffix, "libx264"), fps, {})


def write_label_folders(root, each=6):
    write_distinct(*(f"{root}/{label}/{label}{number}.mp4" for label in COLOURS for number in range(each)))
    return Path(root)
