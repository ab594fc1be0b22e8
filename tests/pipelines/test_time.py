"""Answers come from the whole video, and clips and windows are laid out in seconds."""

import gc
import json
import shutil
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoVideoProcessor, pipeline

from hf_video_models import VideoReader, VideoSwinVideoProcessor, explain, load_model, load_video_dataset
from hf_video_models.checkpoints.catalogue import CATALOGUE
from tests.support.checkpoints import official_swin
from tests.support.commands import hf_video
from tests.support.tiny import CLASSIFIER_TYPES, save_colour_judge, save_tiny
from tests.support.videos import colour_story, numbered_frames, write_encoded, write_timed

SWIN = VideoSwinVideoProcessor(num_frames=8, frame_stride=8, crop_size=8)


def blank(seconds, fps=30):
    return VideoReader(np.zeros((round(seconds * fps), 2, 2, 3), np.uint8), fps=fps)


@pytest.fixture
def judge():
    return save_colour_judge("judge", frame_stride=16)


def test_the_default_answer_comes_from_the_whole_video(judge):
    path = write_encoded("a.mp4", colour_story(("blue", 13), ("red", 4), ("blue", 13)))

    def best(*options):
        return hf_video("classify", path, "--model", judge, "--json", *options).json()[0]["predictions"][0]

    assert (best()["label"], best("--protocol", "single")["label"]) == ("blue", "red")
    explanation = explain(*load_model(judge), path)
    assert explanation.predictions[0] == pytest.approx(best(), abs=1e-5)
    assert explanation.frames[:, 2].float().mean() > 200


@pytest.mark.parametrize(("seconds", "clips"), [(3, 1), (10, 1), (10.3, 1), (12, 2), (30, 3), (61, 7), (3600, 16)])
def test_a_clip_for_about_each_ten_seconds(seconds, clips):
    indices = SWIN.frame_indices(blank(seconds))
    assert len(indices) == clips
    assert indices.mean(1) / 30 == pytest.approx((np.arange(clips) + 0.5) * seconds / clips, abs=1)
    assert clips > 1 or (indices == SWIN.frame_indices(blank(seconds), protocol="single")).all()


def test_only_the_old_default_protocol_is_migrated():
    SWIN.replace(protocol="single").save_pretrained("model")
    assert VideoSwinVideoProcessor.from_pretrained("model").protocol == "single"
    for saved, loaded in (("single", "spread"), ("paper", "paper")):
        old = {name: value for name, value in SWIN.to_dict().items() if name != "format_version"}
        Path("model/video_preprocessor_config.json").write_text(json.dumps(old | {"protocol": saved}))
        assert VideoSwinVideoProcessor.from_pretrained("model").protocol == loaded
    assert VideoSwinVideoProcessor.from_pretrained("model", protocol="single").protocol == "single"


@pytest.mark.parametrize("model_type", CLASSIFIER_TYPES)
def test_every_interface_agrees_on_mixed_lengths(model_type, tiny):
    videos = [write_encoded(f"{count}.mp4", numbered_frames(count), fps=10) for count in (350, 20, 150, 3, 220)]
    records = hf_video("classify", *videos, "--model", tiny(model_type), "--json").json()
    expected = [record["predictions"][0]["score"] for record in records]
    classify = pipeline("video-classification", model=tiny(model_type))
    for batch_size in (1, 4):
        assert [best["score"] for best, _ in classify(videos, batch_size=batch_size)] == pytest.approx(
            expected, abs=1e-5
        )
    model, processor = load_model(tiny(model_type), device="cpu")
    assert model(**processor(videos)).logits.softmax(-1).amax(-1).tolist() == pytest.approx(expected, abs=1e-5)
    assert model(processor(videos[0])["pixel_values"]).logits.softmax(-1).max().item() == pytest.approx(expected[0])


@pytest.mark.parametrize("settings", [{"problem_type": "multi_label_classification"}, {"head_sizes": [2, 3]}])
def test_padding_views_never_count(settings):
    model, processor = load_model(save_tiny("mtv", "model", view_merging="probabilities", **settings), device="cpu")
    videos = [VideoReader(numbered_frames(count), fps=10) for count in (150, 250)]
    alone = torch.cat([model(**processor(video)).logits for video in videos])
    torch.testing.assert_close(model(**processor(videos)).logits, alone)


@pytest.mark.parametrize("training", [False, True])
def test_a_short_video_is_spread_over_the_clip(training):
    processor = SWIN.replace(image_mean=0, image_std=1 / 255)
    frames = np.arange(15, dtype=np.uint8)[:, None, None, None] * np.ones((8, 8, 3), np.uint8)
    assert processor(frames, training=training)["pixel_values"][0, :, 0, 0, 0].tolist() == list(range(0, 15, 2))
    assert SWIN.frame_indices(frames, protocol="paper")[0].tolist() == [0, 8, 1, 9, 2, 10, 3, 11]


def test_a_short_videos_timeline_is_its_label(judge):
    path = write_encoded("a.mp4", colour_story(("blue", 0.5), ("red", 1)))
    (entry,) = pipeline("video-timeline", model=judge)(path)
    assert entry == pytest.approx(
        {"start": 0, "end": 1.52} | pipeline("video-classification", model=judge)(path)[0], abs=0.05
    )


@pytest.mark.parametrize(
    ("fps", "stride"), [(10, 8), (15, 8), (Fraction(24000, 1001), 8), (Fraction(30000, 1001), 8), (50, 16), (120, 32)]
)
def test_saved_models_keep_their_frames(fps, stride):
    reader = VideoReader(write_encoded("a.mkv", numbered_frames(round(9 * fps)), fps=fps))
    first = (len(reader) - 7 * stride - 1) // 2
    assert SWIN.frame_indices(reader).tolist() == [list(range(first, first + 8 * stride, stride))]


@pytest.mark.parametrize("kind", ["held", "1 fps", "2 fps", "late"])
def test_events_keep_their_times(kind, judge):
    frames, ticks = colour_story(("red", 10), ("blue", 3), ("red", 12)), np.arange(625)
    if kind == "held":
        ticks = ticks[(ticks <= 250) | (ticks >= 325)]
        path = write_timed("a.mp4", frames[ticks], ticks)
    elif kind == "late":
        path = write_timed("a.mp4", frames[100:], ticks[100:], sound_seconds=25)
    else:
        fps = int(kind[0])
        path = write_encoded("a.mp4", colour_story(("red", 10), ("blue", 3), ("red", 12), fps=fps), fps=fps)
    entries = pipeline("video-timeline", model=judge)(path, merge=True)
    assert [entry["label"] for entry in entries] == ["red", "blue", "red"]
    assert [entry["end"] for entry in entries] == pytest.approx([10, 13, 25], abs=0.5)
    part = hf_video("classify", path, "--model", judge, "--start", "10.5", "--end", "12.5", "--json").json()
    assert part[0]["predictions"][0]["label"] == "blue"


def test_a_slow_stream_equals_its_file(judge):
    timeline, path = pipeline("video-timeline", model=judge), write_encoded("a.mp4", numbered_frames(12), fps=2)
    assert list(timeline.stream(VideoReader(path), fps=2)) == [pytest.approx(one, abs=1e-5) for one in timeline(path)]


@pytest.mark.parametrize("length", [199, 200, 201, 299, 300, 301, 303, 500])
def test_a_stream_with_a_long_step_equals_its_file(length, judge):
    timeline, frames = pipeline("video-timeline", model=judge), numbered_frames(length)
    expected = [pytest.approx(entry, abs=1e-5) for entry in timeline(VideoReader(frames, fps=25), step_seconds=8)]
    assert list(timeline.stream(frames, fps=25, step_seconds=8)) == expected


def test_a_stream_keeps_only_the_frames_of_its_clips(tiny):
    def pictures_alive():
        return sum(type(one) is torch.Tensor and one.shape == (1, 3, 32, 32) for one in gc.get_objects())

    counts = []

    def camera():
        for number in range(3000):
            counts.extend([pictures_alive()] if number % 700 == 699 else [])
            yield np.zeros((48, 64, 3), np.uint8)

    assert len(list(pipeline("video-timeline", model=tiny("mtv")).stream(camera(), fps=25, step_seconds=60))) == 2
    assert 0 < max(counts) < 30


def test_evaluation_sees_what_classify_sees_unless_the_weights_are_released(tiny, clips):
    def protocol(model, data=clips):
        return hf_video("evaluate", model, data, "--json").json()["protocol"]

    assert protocol(tiny("video_swin")) == "spread"
    release = CATALOGUE["video-swin-tiny-k400"]
    torch.save(official_swin(), release.file_name)
    hf_video("convert", release.file_name, "released", num_frames=4, image_size=32)
    shutil.copytree(clips / "test" / "red", "kinetics/archery")
    assert protocol("released", "kinetics") == "paper"
    hf_video("train", "released", clips, "tuned", max_steps=1)
    assert protocol("tuned") == AutoVideoProcessor.from_pretrained("tuned").protocol == "spread"


def test_frame_folders_take_their_rate(judge, tiny):
    Path("frames").mkdir()
    for index, frame in enumerate(colour_story(("red", 4), ("blue", 4), fps=5)):
        Image.fromarray(frame).save(f"frames/{index}.png")
    entries = hf_video("timeline", "frames", "--model", judge, "--fps", "5", "--merge", "--json").json()
    assert [entry["end"] for entry in entries] == pytest.approx([4, 8], abs=0.4)
    track = hf_video("track", "frames", "--model", tiny("cswintt"), "--box", "9,9,9,9", "--fps", "5", "--json").json()
    assert track[10]["time"] == 2
    for name in ("metadata.csv", "actions.csv"):
        Path(name).write_text("video,start,end,label\nframes,0,4,red\nframes,4,8,blue\n")
        with pytest.raises(ValueError, match="--fps"):
            load_video_dataset(name)
    assert hf_video("evaluate", judge, "metadata.csv", "--fps", "5", "--json").json()["accuracy"] == 1
    assert "outside" not in hf_video("evaluate", tiny("self_detr"), "actions.csv", "--fps", "5").err
    assert "outside" in hf_video("evaluate", tiny("self_detr"), "actions.csv", "--fps", "8").err
