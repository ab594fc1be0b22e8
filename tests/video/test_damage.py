"""A damaged recording is read as a player would read it, and its damage is named. One odd file stops nothing."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from transformers import pipeline

from hf_video_models import VideoError, VideoReader, load_video_dataset
from tests.support.commands import hf_video, python
from tests.support.videos import coloured_frames, numbered_frames, numbers_of, write_encoded, zero_the_middle


def noisy_frames(count=100):
    frames = numbered_frames(count, width=96)
    frames[:, 24:] = np.random.default_rng(0).integers(0, 255, frames[:, 24:].shape)
    return frames


@pytest.fixture
def glitch():
    return zero_the_middle(write_encoded(Path("glitch.ts"), noisy_frames()))


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.webm", "libvpx-vp9"), ("a.avi", "mjpeg")],
)
def test_damage_in_the_middle_costs_only_its_own_time(name, codec):
    pixels = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = write_encoded(Path(name), noisy_frames(), codec, options={"g": "10", "sc_threshold": "0"}, pixels=pixels)
    reader = VideoReader(zero_the_middle(path), allow_damage=True)
    numbers = numbers_of(reader)
    assert numbers[:25] + numbers[-25:] == [*range(25), *range(75, 100)]
    assert reader.damage
    assert all(1 < start < end < 3.1 for start, end in reader.damage)
    assert numbers_of(reader.frames_at([len(reader) - 1, 3])) == [99, 3]


def test_a_lost_frame_shows_the_one_before():
    path = zero_the_middle(write_encoded(Path("a.mp4"), noisy_frames(), options={"g": "5", "bf": "0"}))
    reader = VideoReader(path, allow_damage=True)
    in_order = numbers_of(reader)
    assert in_order[:35] + in_order[60:] == [*range(35), *range(60, 100)]
    assert in_order[44] == in_order[48] == in_order[52] != 48
    assert numbers_of(reader.frames_at([48])) == [in_order[48]]
    with pytest.raises(VideoError, match="damaged"):
        VideoReader(path).frames_at([48])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv"])
def test_a_cut_recording_is_read_up_to_the_cut(name):
    path = write_encoded(Path(name), noisy_frames(), muxer={"movflags": "faststart"} if name == "a.mp4" else None)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5 // 3072 * 3072])
    reader = VideoReader(path, allow_damage=True)
    assert numbers_of(reader)[:70] == list(range(70))
    assert reader.damage[-1][1] == pytest.approx(reader.duration_seconds)
    with pytest.raises(VideoError, match="truncated"):
        VideoReader(path)


def test_a_file_with_nothing_playable_is_an_error(video):
    with pytest.raises(VideoError):
        VideoReader(video.read_bytes()[:300], allow_damage=True)


def test_a_damaged_picture_in_a_folder():
    for index, frame in enumerate(numbered_frames(4)):
        Image.fromarray(frame).save(f"{index}.png")
    Path("2.png").write_bytes(b"")
    reader = VideoReader(".", fps=2, allow_damage=True)
    assert (numbers_of(reader), reader.damage) == ([0, 1, 1, 3], [(1, 1.5)])
    with pytest.raises(VideoError, match=r"2\.png"):
        list(VideoReader("."))


@pytest.mark.parametrize(
    ("command", "model_type"), [("classify", "mtv"), ("detect", "self_detr"), ("embed --output features", "mtv")]
)
def test_collections_name_the_damage_in_their_json(command, model_type, glitch, tiny):
    result = hf_video(*command.split(), glitch, "--model", tiny(model_type), "--json")
    ((span,),) = [record["damaged"] for record in result.json()]
    assert 1 < span["start"] < span["end"] < 3.1
    assert f"glitch.ts is damaged or cut off from {span['start']:.2f} to {span['end']:.2f} s" in result.err


def test_the_other_commands_and_the_pipelines_go_on(glitch, tiny, capsys):
    for arguments in (
        ("timeline", "--model", tiny("mtv")),
        ("explain", "--model", tiny("mtv"), "--output", "why.png"),
        ("track", "--model", tiny("cswintt"), "--box", "9,9,9,9", "--start", "1.2", "--end", "2.8"),
    ):
        assert "glitch.ts is damaged" in hf_video(*arguments, glitch).err
    assert pipeline("video-timeline", model=tiny("mtv"))(glitch)[-1]["end"] == pytest.approx(4)
    assert len(pipeline("video-classification", model=tiny("mtv"))(str(glitch))) == 2
    assert capsys.readouterr().err.count("glitch.ts is damaged") == 2


def test_training_and_evaluation_go_on(glitch, tiny, clips):
    shutil.copytree(clips, "data")
    shutil.copy(glitch, "data/train/red")
    zero_the_middle(write_encoded(Path("data/test/red/other.ts"), noisy_frames(90)))
    trained = hf_video("train", tiny("mtv"), "data", "out", "--json", num_train_epochs=2)
    assert [Path(one["video"]).name for one in trained.json()["damaged"]] == ["glitch.ts"]
    scores = hf_video("evaluate", "out", "data", "--json").json()
    assert ([Path(one["video"]).name for one in scores["damaged"]], scores["unreadable"]) == (["other.ts"], [])


def test_odd_files_stop_no_collection(tiny, clips):
    shutil.copytree(clips / "train", "data")
    shutil.move(write_encoded("a.mp4", coloured_frames("red", 77)), os.fsdecode(b"data/red/caf\xe9.mp4"))
    write_encoded("data/red/视频.mp4", coloured_frames("red", 78))
    write_encoded("data/red/ribbon.mp4", np.full((4, 2, 4096, 3), 90, np.uint8))
    shown = python("-m", "hf_video_cli", "classify", "data", "--model", tiny("mtv"), PYTHONIOENCODING="cp1252").out
    assert shown.count(".mp4") == 11
    for _ in range(2):
        hf_video("embed", "data", "--model", tiny("mtv"), "--output", "features")
    assert len(list(Path("features").glob("*/*.safetensors"))) == 11
    assert len(load_video_dataset("data", validation_fraction=0)["train"]) == 11
    hf_video("train", tiny("mtv"), "data", "out", num_train_epochs=1)
    assert hf_video("evaluate", tiny("mtv"), "data", "--json", "--results", "done.jsonl").json()["videos"] == 11
