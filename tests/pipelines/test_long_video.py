"""Features and timelines over sliding windows."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import pipeline

from hf_video_models import VideoReader
from hf_video_models.models.base import feature_extraction
from hf_video_models.models.base.feature_files import as_features
from hf_video_models.video.display import Display
from tests.support.commands import hf_video
from tests.support.tiny import CLASSIFIER_TYPES, save_tiny
from tests.support.videos import numbered_frames, write_encoded


@pytest.mark.parametrize("model_type", CLASSIFIER_TYPES)
def test_features_are_the_pooled_clips_and_each_frame_is_decoded_once(model_type, tiny, video, monkeypatch):
    extract, shown, show = pipeline("video-feature-extraction", model=tiny(model_type)), [], Display.show
    monkeypatch.setattr(Display, "show", lambda self, frame, *rest: shown.append(frame.pts) or show(self, frame, *rest))
    found = extract(video, step_seconds=0.16)
    assert len(shown) == len(set(shown))
    assert found["timestamps"][:12].tolist() == pytest.approx([0.08 + 0.16 * step for step in range(12)])
    clip = extract.video_processor(VideoReader(video).frames_at([7, 9, 11, 13]), do_sample_frames=False)
    torch.testing.assert_close(found["features"][2], extract.model.base_model(**clip).pooler_output[0])


@pytest.mark.parametrize("length", [1, 3, 8, 11, 37])
@pytest.mark.parametrize("step", [None, 0.1, 0.5])
def test_streaming_equals_the_file(length, step, tiny, tmp_path):
    timeline, path = (
        pipeline("video-timeline", model=tiny("video_swin")),
        write_encoded(tmp_path / "a.mp4", numbered_frames(length)),
    )
    entries = timeline(path, step_seconds=step)
    assert list(timeline.stream(VideoReader(path), fps=25, step_seconds=step)) == [
        pytest.approx(entry, abs=1e-5) for entry in entries
    ]
    assert [entry["start"] for entry in entries] + [length / 25] == pytest.approx(
        [0] + [entry["end"] for entry in entries]
    )


def test_a_stream_answers_before_it_ends(tiny):
    frames = iter(numbered_frames(200))
    next(pipeline("video-timeline", model=tiny("video_swin")).stream(frames, fps=25))
    assert len(list(frames)) > 190


def test_merging_whole_videos_and_several_labels(tiny, video):
    timeline = pipeline("video-timeline", model=tiny("video_swin"))
    entries, merged = timeline(video), timeline(video, merge=True, coarse=False)
    assert len(merged) == 1 + sum(one["label"] != other["label"] for one, other in itertools.pairwise(entries))
    assert sum((one["end"] - one["start"]) * one["score"] for one in merged) == pytest.approx(
        sum((one["end"] - one["start"]) * one["score"] for one in entries)
    )
    features = pipeline("video-feature-extraction", model=tiny("video_swin"))(video)["features"]
    expected = timeline.model.classifier(features).softmax(-1).mean(0).max().item()
    assert hf_video("timeline", video, "--model", tiny("video_swin"), "--whole-video", "--json").json()[0][
        "score"
    ] == pytest.approx(expected)
    several = pipeline(
        "video-timeline", model=save_tiny("video_swin", "several", problem_type="multi_label_classification")
    )
    assert [(one["label"], one["end"]) for one in several(video, threshold=0, merge=True)] == [("blue", 2), ("red", 2)]


def test_embed_resumes_within_a_video(tiny, video, monkeypatch):
    command, done, encode = (
        ("embed", video, "--model", tiny("mtv"), "--step", "0.2", "--output"),
        [],
        feature_extraction.encode_windows,
    )

    def interrupted(*arguments):
        for item in encode(*arguments):
            if len(done) == 4:
                done.append("stop")
                raise KeyboardInterrupt
            done.append(item[0].timestamp)
            yield item

    hf_video(*command, "whole")
    monkeypatch.setattr(feature_extraction, "encode_windows", interrupted)
    monkeypatch.setattr(feature_extraction, "SAVE_INTERVAL_SECONDS", 0)
    hf_video(*command, "resumed", status=130)
    assert not Path("resumed/video.safetensors").exists()
    for _ in range(2):
        hf_video(*command, "resumed")
    assert len(done) == len(set(done)) == 11
    assert [path.name for path in Path("resumed").iterdir()] == ["video.safetensors"]
    whole, resumed = (as_features(f"{folder}/video.safetensors") for folder in ("whole", "resumed"))
    torch.testing.assert_close(resumed.values, whole.values)
    assert (resumed.extractor, resumed.duration_seconds) == (whole.extractor, 2)


def test_embed_keeps_folders_apart_and_plots(tiny, clips, video):
    hf_video("embed", clips, "--model", tiny("mtv"), "--output", "features", "--plot", "map.png")
    assert len(list(Path("features").glob("*/*/*.safetensors"))) == 17
    assert Path("map.png").stat().st_size > 5000
    shutil.copy(video, "video.mov")
    assert (
        "would be written to"
        in hf_video("embed", video, "video.mov", "--model", tiny("mtv"), "--output", "features", status=1).err
    )


def test_a_detector_takes_the_features_of_its_classifier(tiny, video):
    hf_video("init", "self_detr", "detector", "--from", tiny("mtv"), hidden_size=32, step_seconds=0.2, threshold=0.0)
    hf_video("embed", video, "--model", tiny("mtv"), "--step", "0.2", "--output", "features")
    from_video, from_file = hf_video(
        "detect", video, "features/video.safetensors", "--model", "detector", "--json"
    ).json()
    np.testing.assert_allclose(
        *([one["score"] for one in record["detections"]] for record in (from_video, from_file)), atol=1e-6
    )
