"""Cameras, streams and pipes."""

import io
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from transformers import pipeline

from hf_video_models import LiveVideo, VideoError, VideoReader, is_live
from hf_video_models.video import live_receiver, live_sources
from tests.support.commands import hf_video
from tests.support.streams import FPS, StreamServer, rtsp_camera
from tests.support.tiny import save_colour_judge
from tests.support.videos import coloured_frames, numbered_frames, numbers_of, write_encoded

NUMBERED = numbered_frames(4096)
BOX = "20,10,16,16"


@pytest.fixture(params=["ts", "mjpeg", "rtsp"])
def camera(request):
    if request.param != "rtsp":
        with StreamServer(NUMBERED.__getitem__) as server:
            yield server, f"{server.url}/{request.param}"
    elif shutil.which("mediamtx"):
        with rtsp_camera(NUMBERED.__getitem__) as publisher:
            yield publisher, publisher.url
    else:
        pytest.skip("MediaMTX is not installed")


def pipe_in(monkeypatch, path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(path).read_bytes())))


def test_a_slow_reader_skips_frames_and_survives_a_cut(camera):
    server, url = camera
    assert is_live(url)
    times, shown = [], []
    with LiveVideo(url, end_seconds=8) as live:
        for _, seconds, frame in live:
            times.append(seconds)
            shown += numbers_of([frame])
            if len(times) == 8:
                server.cut()
            time.sleep(0.3)
    assert times == sorted(set(times)) and shown == sorted(set(shown))
    assert times[0] == 0 and 6 < times[-1] < 8
    assert len(times) < 2 * FPS
    assert shown[-1] - shown[0] > 5 * FPS


def test_a_piped_recording_loses_no_frame(monkeypatch):
    pipe_in(monkeypatch, write_encoded("clip.mkv", NUMBERED[:40]))
    with LiveVideo("-") as live:
        frames = [(number, seconds, frame, time.sleep(0.04)) for number, seconds, frame in live]
    numbers, times, pictures, _ = zip(*frames, strict=True)
    assert list(numbers) == numbers_of(pictures) == list(range(40))
    assert times == pytest.approx([number / 25 for number in range(40)])


def test_a_pipe_gives_a_files_tracks_and_timeline(tiny, monkeypatch):
    video = write_encoded("clip.mkv", [*coloured_frames("red", 0, 40), *coloured_frames("blue", 1, 40)])
    tracking = "track", "--model", tiny("cswintt"), "--box", BOX, "--end", 0.4
    timeline = "timeline", "--model", save_colour_judge("judge")
    for name, *words in (tracking, timeline, (*timeline, "--merge", "--no-coarse")):
        pipe_in(monkeypatch, video)
        lines = [json.loads(line) for line in hf_video(name, "-", *words).out.splitlines()]
        for line, expected in zip(lines, hf_video(name, video, *words, "--json").json(), strict=True):
            assert line.pop("box", 0) == pytest.approx(expected.pop("box", 0))
            assert line == pytest.approx(expected, abs=1e-3)


def test_ctrl_c_closes_the_output(tiny, monkeypatch):
    def say(line):
        if json.loads(line)["frame"] > 10:
            os.kill(os.getpid(), signal.SIGINT)
            monkeypatch.setattr("hf_video_cli.track.say", print)

    monkeypatch.setattr("hf_video_cli.track.say", say)
    with StreamServer(NUMBERED.__getitem__) as server:
        hf_video("track", f"{server.url}/mjpeg", "--model", tiny("cswintt"), "--box", BOX, "--output", "out.mp4")
    assert VideoReader("out.mp4").duration_seconds > 0.3


def test_a_source_that_stays_away_keeps_the_results_and_fails(tiny, monkeypatch):
    def say(line):
        server.is_up = False
        server.cut()

    monkeypatch.setattr(live_receiver, "RETRY_SECONDS", 1)
    monkeypatch.setattr("hf_video_cli.timeline.say", say)
    with StreamServer(NUMBERED.__getitem__) as server:
        url = server.url.replace("//", "//me:secret@") + "/mjpeg?key=secret"
        failed = hf_video("timeline", url, "--model", tiny("video_swin"), "--output", "out.json", status=1)
    assert "HTTP 503" in failed.err and "secret" not in failed.err
    assert json.loads(Path("out.json").read_text())


def test_pipelines_give_iterators_that_end(tiny):
    with StreamServer(NUMBERED.__getitem__) as server:
        url = f"{server.url}/mjpeg"
        results = pipeline("object-tracking", model=tiny("cswintt"))(url, box=(20, 10, 16, 16), end_seconds=1)
        assert next(results)["frame"] == 0 and 0 < list(results)[-1]["time"] < 1
        entries = list(pipeline("video-timeline", model=tiny("video_swin"))(url, end_seconds=2))
        assert entries and entries[-1]["end"] == pytest.approx(2, abs=0.5)
        assert "only track and timeline" in hf_video("classify", url, "--model", tiny("video_swin"), status=1).err


@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile {}\n"],
)
def test_a_playlist_opens_nothing(playlist, server, monkeypatch):
    target = server.serve("clip.ts", Path(write_encoded("clip.ts", NUMBERED[:10])).read_bytes())
    for entry in (target, "clip.ts"):
        Path("list").write_text(playlist.format(entry))
        pipe_in(monkeypatch, "list")
        for source in ("-", server.serve("list.m3u8", Path("list").read_bytes())):
            with pytest.raises(VideoError):
                LiveVideo(source)
    assert "/clip.ts" not in server.requests


def test_files_are_not_live(server, video):
    shutil.copy(video, "0")
    assert not any(map(is_live, ["0", str(video), video, server.serve("clip.mp4", video.read_bytes())]))
    assert all(map(is_live, ["1", "camera", "Camera:2", "/dev/video0", "-"]))


@pytest.mark.parametrize(
    ("platform", "source", "expected"),
    [
        ("linux", "camera", ("/dev/video0", "v4l2")),
        ("linux", "2", ("/dev/video2", "v4l2")),
        ("darwin", "camera:1", ("1:none", "avfoundation")),
        ("win32", "camera:USB Camera", ("video=USB Camera", "dshow")),
    ],
)
def test_cameras_get_their_systems_driver(platform, source, expected, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        assert live_sources._camera(source)[:2] == expected


def test_pipelines_take_a_live_video_and_refuse_idle_options(tiny, monkeypatch):
    pipe_in(monkeypatch, write_encoded("clip.mkv", NUMBERED[:5]))
    track = pipeline("object-tracking", model=tiny("cswintt"))
    with LiveVideo("-") as live:
        with pytest.raises(ValueError, match="batch_size"):
            pipeline("video-timeline", model=tiny("video_swin"))(live, batch_size=2)
        with pytest.raises(ValueError, match="LiveVideo itself"):
            next(track(live, box=(20, 10, 16, 16), end_seconds=1))
        assert [result["frame"] for result in track(live, box=(20, 10, 16, 16))] == list(range(5))
