"""Labels of one's own, and search."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, pipeline

from hf_video_models import VideoReader, load_model, search_videos
from hf_video_models.encoders import feature_store
from hf_video_models.models.hub_encoder.towers import ImageTextTower
from hf_video_models.video.sampling import ClipRequest, spanning_clips
from tests.support.commands import hf_video
from tests.support.stock_models import TEXT_MODELS, stock_pixels
from tests.support.videos import coloured_frames, write_encoded

LABELS = ["a dog", "swimming", "pull ups"]


def scores_of(predictions):
    return {one["label"]: one["score"] for one in predictions}


@pytest.mark.parametrize("kind", TEXT_MODELS)
def test_labels_are_scored_as_the_stock_model_scores_them(kind, stock, video):
    folder, theirs, their_processor = stock(kind)
    frames = VideoReader(video).frames_at(range(0, 40, 10) if kind == "xclip" else [7] * 8)
    padding = {"padding": "max_length", "max_length": 24} if kind == "siglip" else {"padding": True}
    tokens = AutoTokenizer.from_pretrained(folder)([f"see {label}" for label in LABELS], return_tensors="pt", **padding)
    pixels = stock_pixels(their_processor, frames)
    output = theirs(pixel_values=pixels if kind == "xclip" else pixels[0], **tokens)
    logits = output.logits_per_text[:, 0]
    classify = pipeline("zero-shot-video-classification", model=folder)
    found = classify(frames, candidate_labels=LABELS, hypothesis_template="see {}")
    assert scores_of(found) == pytest.approx(dict(zip(LABELS, logits.softmax(0).tolist(), strict=True)), abs=1e-4)
    assert found[0]["score"] >= found[1]["score"] >= found[2]["score"]


def test_every_form_of_labels_gives_the_same_scores(stock, video):
    folder = stock("xclip")[0]
    expected = scores_of(pipeline("zero-shot-video-classification", model=folder)(video, candidate_labels=LABELS))
    Path("labels.txt").write_text("\ufeffa dog\r\n\r\nswimming\r\npull ups\r\n", encoding="utf-8")
    for labels in ("labels.txt", " a dog, swimming,pull ups,a dog,", "a_dog,swimming,PullUps"):
        (record,) = hf_video("classify", video, "--model", folder, "--labels", labels, "--json").json()
        assert list(scores_of(record["predictions"]).values()) == pytest.approx(list(expected.values()), abs=1e-5)
    entries = hf_video("timeline", video, "--model", folder, "--labels", "labels.txt", "--json").json()
    timeline = pipeline("video-timeline", model=folder, candidate_labels=LABELS)
    assert entries == timeline(video)
    assert [entry["label"] for entry in timeline.stream(VideoReader(video), fps=25)] == [
        one["label"] for one in entries
    ]
    assert (
        len(hf_video("classify", video, "--model", folder, "--top-k", "999", "--json").json()[0]["predictions"]) == 400
    )


def test_labels_need_a_text_model_and_a_choice(stock, tiny, video):
    assert "cannot read words" in hf_video("classify", video, "-m", tiny("mtv"), "--labels", "a,b", status=1).err
    assert "cannot read words" in hf_video("search", "a dog", video, "-m", stock("dinov2")[0], status=1).err
    assert "at least two" in hf_video("classify", video, "-m", stock("clip")[0], "--labels", "a,a", status=1).err
    with pytest.raises(ValueError, match="cannot read words"):
        pipeline("zero-shot-video-classification", model=tiny("mtv"))(video, candidate_labels=LABELS)


def test_texts_are_encoded_once_for_a_job(stock, clips, monkeypatch):
    calls, encode = [], ImageTextTower.text_features
    monkeypatch.setattr(ImageTextTower, "text_features", lambda *args: calls.append(1) or encode(*args))
    folder, videos = stock("xclip")[0], [str(path) for path in clips.glob("train/*/*")]
    hf_video("classify", clips / "train", "--model", folder, "--labels", "a,b")
    for task in ("zero-shot-video-classification", "video-timeline"):
        assert len(pipeline(task, model=folder)(videos, candidate_labels=LABELS)) == 8
    scores = hf_video("evaluate", folder, clips, "--json").json()
    assert (len(calls), list(scores["per_class"])) == (4, ["blue", "red"])


def test_other_labels_do_not_resume_old_results(stock, video):
    command = ("classify", video, "--model", stock("clip")[0], "--results", "done.jsonl", "--labels")
    hf_video(*command, "a,b")
    assert "Choose another file" in hf_video(*command, "a,c", status=1).err


def test_classify_writes_a_table_in_which_text_stays_text(stock, video):
    Path("=bad.mp4").write_text("no video")
    command = ("classify", video, "=bad.mp4", "--model", stock("clip")[0], "--labels", "=a,@b", "--output")
    records = hf_video(*command, "labels.json", "--json", status=1).json()
    hf_video(*command, "labels.csv", status=1)
    with Path("labels.csv").open(newline="") as file:
        good, bad = csv.DictReader(file)
    assert {good["label"], good["label_2"], bad["video"], bad["label"]} == {"'=a", "'@b", "'=bad.mp4", ""}
    assert float(good["score"]) == pytest.approx(records[0]["predictions"][0]["score"], abs=1e-4)
    assert bad["error"].lstrip("'") == records[1]["error"]
    assert "ends in .json or .csv" in hf_video(*command, "labels.txt", status=1).err


def test_spanning_clips_cover_a_video_ten_seconds_at_a_time():
    assert spanning_clips(ClipRequest(80, 25, 4, 8)).tolist() == [[10, 30, 50, 70]]
    assert spanning_clips(ClipRequest(1000, 10, 2, 8, 2)).tolist() == [[225, 275], [725, 775]]
    assert spanning_clips(ClipRequest(1, 25, 4, 8)).tolist() == [[0] * 4]


@pytest.fixture
def colour_search(stock, monkeypatch):
    """A model for which every query means red, and two videos of 24 seconds."""

    def frames(*colours):
        return np.concatenate([coloured_frames(colour, 0)[:1].repeat(32, axis=0) for colour in colours])

    Path("holiday").mkdir()
    write_encoded("holiday/a.mp4", frames("blue", "blue", "blue", "blue", "blue", "blue"), fps=8)
    write_encoded("holiday/b.mp4", frames("blue", "red", "red", "blue", "blue", "red"), fps=8)
    model, processor = load_model(stock("clip")[0], device="cpu", frame_stride=4)
    red = model.base_model(**processor(frames("red"))).pooler_output.detach()
    monkeypatch.setattr(ImageTextTower, "text_features", lambda *_: red)
    return model, processor


def test_search_ranks_moments_and_merges_neighbours(colour_search):
    hits = search_videos(colour_search, "red", "holiday", top_k=3)
    found = sorted((hit["video"], hit["start"], hit["end"]) for hit in hits[:2])
    assert [video for video, *_ in found] == ["holiday/b.mp4"] * 2
    np.testing.assert_allclose([times for _, *times in found], [(4, 12), (20, 24)], atol=0.6)
    assert hits[0]["score"] >= hits[1]["score"] > 0.99 > hits[2]["score"]
    (late,) = search_videos(colour_search[0], "red", ["holiday/b.mp4"], top_k=1, start_seconds=14)
    assert (late["start"], late["end"]) == pytest.approx((20, 24), abs=0.6)


def test_a_second_query_decodes_only_what_changed(colour_search, monkeypatch, capsys):
    first, decoded, extract = search_videos(colour_search, "red", "holiday"), [], feature_store.extract_features
    monkeypatch.setattr(
        feature_store,
        "extract_features",
        lambda encoder, video, **rest: decoded.append(video) or extract(encoder, video, **rest),
    )
    assert search_videos(colour_search, "red again", "holiday") == first
    Path("holiday/b.mp4").rename("holiday/moved.mp4")
    assert search_videos(colour_search, "red", "holiday")[0]["video"] == "holiday/moved.mp4"
    assert not decoded
    facts = Path("holiday/a.mp4").stat()
    Path("holiday/a.mp4").write_bytes(bytes(facts.st_size))
    os.utime("holiday/a.mp4", ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert {hit["video"] for hit in search_videos(colour_search, "red", "holiday")} == {"holiday/moved.mp4"}
    assert "Not searched" in capsys.readouterr().err
    with torch.no_grad():
        colour_search[0].input_layers()[0].weight.mul_(2)
    search_videos(colour_search, "red", "holiday/moved.mp4")
    assert decoded[-1] == "holiday/moved.mp4"


def test_the_search_command(stock, clips):
    folder = stock("xclip")[0]
    hits = hf_video("search", "a dog", clips / "train", "--model", folder, "--top-k", "3", "--json").json()
    assert hits == search_videos(folder, "a dog", clips / "train", top_k=3)
    assert len(hits) == 3
    assert "query is empty" in hf_video("search", " ", clips, "--model", folder, status=1).err
