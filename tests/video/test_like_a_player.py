"""Any frame, in any order, is the one that a player shows, at the time at which it shows it."""

import json
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image

from hf_video_models import VideoReader
from tests.support.videos import COLOURS, numbered_frames, numbers_of, write_encoded, write_timed

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="ffmpeg and ffprobe are not installed")

FINE = {"qmin": "1", "qmax": "3"}
# Each codec with its options, its pixel format, and the containers that it is found in.
CODECS = [
    ("libx264", {"bf": "0"}, "yuv420p", "mp4 mkv ts avi flv mov"),
    ("libx264", {"bf": "3"}, "yuv420p", "mp4 mkv ts avi flv nut"),
    ("libx264", {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}, "yuv420p", "mp4 mkv ts"),
    ("libx265", {"x265-params": "log-level=none:pools=1"}, "yuv420p", "mp4 mkv ts"),
    ("mpeg4", FINE | {"bf": "2"}, "yuv420p", "avi mp4 mkv"),
    ("mpeg2video", FINE | {"bf": "2"}, "yuv420p", "ts mkv"),
    ("libvpx", {"b": "1M"}, "yuv420p", "webm"),
    ("libvpx-vp9", {"deadline": "realtime"}, "yuv420p", "webm mp4"),
    ("mjpeg", FINE, "yuvj420p", "avi mov"),
    ("ffv1", {}, "yuv420p", "mkv avi"),
    ("qtrle", {}, "rgb24", "mov"),
]


def generated(seed):
    """A file with a random codec, container, rate and gaps, and the time of each of its frames."""
    random = np.random.default_rng(seed)
    codec, options, pixels, endings = CODECS[seed % len(CODECS)]
    ending = random.choice(endings.split())
    fps = int(random.choice([24, 25, 30, 50] if codec == "mpeg2video" else [1, 2, 10, 25, 30, 60]))
    steps = np.ones(int(random.integers(20, 70)), dtype=int)
    steps[random.integers(8, len(steps) - 8, size=random.integers(3))] = random.integers(2, 4 * fps + 2)
    ticks = steps.cumsum() - 1
    options = options | {"g": str(random.choice([1, 5, 12, 250] if "bf" not in options else [5, 12, 250]))}
    path = write_timed(f"a.{ending}", numbered_frames(len(ticks), width=96), ticks, fps, codec, options, pixels)
    return path, ticks / fps


def assert_any_order_is_the_same(reader, seed=0):
    in_order, random = torch.stack(list(reader)), np.random.default_rng(seed)
    for _ in range(12):
        indices = random.integers(len(reader), size=random.integers(1, 5))
        assert torch.equal(reader.frames_at(indices), in_order[indices])
    return in_order


@pytest.mark.parametrize("seed", range(55))
def test_random_reads_equal_reading_in_order_at_the_written_times(seed):
    path, times = generated(seed)
    reader = VideoReader(path)
    assert numbers_of(assert_any_order_is_the_same(reader, seed)) == list(range(len(times)))
    assert reader.timestamps_at(range(len(reader))).tolist() == pytest.approx(times, abs=2e-3)
    assert reader.duration_seconds == pytest.approx(2 * times[-1] - times[-2], abs=2e-3)
    assert reader.damage == []


def probed_times(path):
    entries = "frame=best_effort_timestamp_time:format=start_time"
    command = ["ffprobe", "-v", "quiet", "-select_streams", "v", "-show_entries", entries, "-of", "json", path]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    times = np.array([float(frame.get("best_effort_timestamp_time", "nan")) for frame in found["frames"]])
    return times - float(found["format"]["start_time"])


@needs_ffmpeg
@pytest.mark.parametrize("seed", range(100, 133))
def test_times_equal_ffprobes(seed):
    path, _ = generated(seed)
    reader, probed = VideoReader(path), probed_times(path)
    if path.endswith(".avi"):  # it stores no display times, and ffprobe's include the decoder's delay
        probed -= probed[0]
    is_known = ~np.isnan(probed)
    assert reader.timestamps_at(range(len(reader)))[is_known].tolist() == pytest.approx(probed[is_known], abs=2e-3)


@pytest.mark.parametrize("ending", ["mp4", "mkv", "ts", "mov"])
def test_a_picture_that_starts_after_its_sound(ending):
    reader = VideoReader(write_timed(f"a.{ending}", numbered_frames(50), range(50, 100), sound_seconds=5))
    assert reader.timestamps_at([0, 25]).tolist() == pytest.approx([2, 3], abs=0.02)
    assert reader.duration_seconds == pytest.approx(4, abs=0.02)
    assert (reader.frames_between(0.5, 1), reader.frames_between(3.02)) == (range(1), range(25, 50))


@pytest.mark.parametrize(
    ("name", "codec", "options", "pixels"),
    [
        ("a.m2v", "mpeg2video", FINE | {"g": "12", "bf": "2"}, "yuv420p"),
        ("a.m1v", "mpeg1video", FINE | {"g": "12", "bf": "2"}, "yuv420p"),
        ("a.vob", "mpeg2video", FINE | {"g": "12", "bf": "2"}, "yuv420p"),
        ("a.h264", "libx264", {"g": "12", "bf": "0"}, "yuv420p"),
        ("a.hevc", "libx265", {"x265-params": "keyint=12:log-level=none"}, "yuv420p"),
        ("a.mjpeg", "mjpeg", FINE, "yuvj420p"),
        ("a.gif", "gif", {}, "rgb8"),
    ],
)
def test_seeking_in_raw_streams(name, codec, options, pixels):
    reader = VideoReader(write_encoded(name, numbered_frames(60, width=96), codec, options=options, pixels=pixels))
    assert numbers_of(assert_any_order_is_the_same(reader)) == list(range(60))


def test_joined_recordings_follow_each_other():
    frames = numbered_frames(60, width=96)
    parts = [Path(write_encoded("part.ts", part)).read_bytes() for part in (frames[:30], frames[30:])]
    reader = VideoReader(b"".join(parts))
    assert numbers_of(assert_any_order_is_the_same(reader)) == list(range(60))
    assert (reader.duration_seconds, reader.damage) == (pytest.approx(2.4), [])


@pytest.mark.parametrize("name", ["a.avi", "a.mov"])
def test_palette_video(name):
    palette = np.stack([np.full(256, 255), np.arange(256), 255 - np.arange(256), np.full(256, 7)], 1).astype(np.uint8)
    with av.open(name, "w") as container:
        stream = container.add_stream("rawvideo", 25)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 32, 16, "pal8"
        for level in range(0, 200, 10):
            indices = np.full((16, 32), level, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray((indices, palette), format="pal8")))
    for index in (13, 0):
        assert VideoReader(name).frames_at([index])[0, :, 0, 0].tolist() == [10 * index, 255 - 10 * index, 7]


@pytest.mark.parametrize("matrix", [0, 3, 8, 10, 11, 12, 13, 14])
def test_rare_colour_tags_are_no_damage(matrix):
    options = {"x264-params": f"colormatrix={matrix}:transfer=log100:colorprim=film"}
    path = write_encoded("a.mp4", numbered_frames(3), options=options)
    frame = VideoReader(path).frames_at([2])
    assert numbers_of(frame) == [2]
    assert frame[0, :, 40, 10].tolist() == pytest.approx(COLOURS["red"], abs=25)


@pytest.mark.parametrize(("default", "width"), [(None, 96), (0, 32), (1, 96), (2, 64)])
def test_the_stream_that_a_player_picks(default, width):
    with av.open("a.mkv", "w", container_options={"default_mode": "passthrough"}) as container:
        streams = [container.add_stream("ffv1", 25, width=side, height=32) for side in (32, 96, 64)]
        for number, stream in enumerate(streams):
            stream.disposition = av.stream.Disposition(int(number == default))
        for stream in streams:
            frame = av.VideoFrame.from_ndarray(numbered_frames(1, 32, stream.codec_context.width)[0], "rgb24")
            container.mux([*stream.encode(frame), *stream.encode()])
    assert VideoReader("a.mkv").width == width


@pytest.mark.parametrize(
    ("colour", "others"),
    [("img_{}.png", {"flow_x_{}.png": "RGB", "flow_y_{}.png": "RGB"}), ("{}.png", {"depth{}.png": "L"}),
     ("rgb{}.png", {"ir{}.png": "L"})],
)  # fmt: skip
def test_a_folder_of_several_series_gives_the_colour_one(colour, others):
    for index, frame in enumerate(numbered_frames(4)):
        Image.fromarray(frame).save(colour.format(index))
        for pattern, mode in others.items():
            Image.fromarray(frame[::-1]).convert(mode).save(pattern.format(index))
    assert numbers_of(VideoReader(".")) == [0, 1, 2, 3]


def test_a_title_that_is_not_utf8_is_no_damage():
    with av.open("titled.mkv", "w") as container:
        container.metadata["title"] = "cafe au lait"
        stream = container.add_stream("ffv1", 25)
        container.mux(stream.encode(av.VideoFrame(64, 48, "yuv420p")) + stream.encode())
    content = Path("titled.mkv").read_bytes()
    assert b"cafe au" in content
    assert len(VideoReader(content.replace(b"cafe au", b"caf\xe9 au"))) == 1
