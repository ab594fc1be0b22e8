import re
from fractions import Fraction
from html.parser import HTMLParser
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image, ImageColor

from hf_video_models import VideoReader, cut_segments, explain, load_model, write_segments
from hf_video_models.pipelines.video_timeline import without_transitions
from hf_video_models.reports import plots
from hf_video_models.video.drawing import colour_of
from tests.support.commands import hf_video
from tests.support.tiny import data_for, save_colour_judge
from tests.support.videos import numbered_frames, numbers_of, write_encoded

MARKUP = '<script>alert("x")</script>/../='
SEGMENTS = [
    {"start": 0.4, "end": 1.2, "label": MARKUP, "score": 0.9},
    {"start": 3.0, "end": 3.6, "label": "прыжок", "score": 0.5},
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))
        assert not self.all("script")
        assert all(image["src"].startswith("data:image/jpeg") for image in self.all("img"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.fixture
def talkie():
    """Four seconds of numbered frames, with a beep from 3.2 to 3.4 seconds."""
    with av.open("talkie.mkv", "w") as container:
        pictures, sound = container.add_stream("libx264", 25), container.add_stream("flac", 8000, layout="mono")
        pictures.codec_context.width, pictures.codec_context.height = 64, 48
        times = np.arange(32_000) / 8000
        samples = (20_000 * np.sin(2 * np.pi * 440 * times) * (abs(times - 3.3) < 0.1)).astype(np.int16)
        for number, frame in enumerate(numbered_frames(100)):
            container.mux(pictures.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            block = av.AudioFrame.from_ndarray(samples[None, 320 * number : 320 * (number + 1)], "s16", "mono")
            block.sample_rate, block.time_base, block.pts = 8000, Fraction(1, 8000), 320 * number
            container.mux(sound.encode(block))
        container.mux(pictures.encode() + sound.encode())
    return "talkie.mkv"


def beep_of(path):
    with av.open(str(path)) as container:
        loud = [
            frame.time + index / frame.sample_rate
            for frame in container.decode(audio=0)
            for index in np.flatnonzero(abs(frame.to_ndarray()[0]) > 0.2)
        ]
    return loud[0], loud[-1]


@pytest.mark.parametrize("name", ["labelled.mp4", "labelled.webm"])
def test_a_video_gets_its_labels_and_keeps_its_sound(name, talkie):
    write_segments(SEGMENTS, name, talkie)
    reader = VideoReader(name)
    assert (len(reader), beep_of(name)) == (100, pytest.approx((3.2, 3.4), abs=0.03))
    for index, number in ((20, 0), (50, None), (80, 1)):
        corner = reader.frames_at([index])[0, :, 21, 12].float()
        shown = [own for own in (0, 1) if (corner - torch.tensor(ImageColor.getrgb(colour_of(own)))).abs().max() < 40]
        assert shown == ([] if number is None else [number])
    write_segments(SEGMENTS, name, talkie, start_seconds=3)
    assert (len(VideoReader(name)), beep_of(name)) == (25, pytest.approx((0.2, 0.4), abs=0.03))
    with pytest.raises(FileExistsError, match="is an input"):
        write_segments(SEGMENTS, name, name)


def test_clips_begin_on_the_right_frame_with_their_sound(talkie):
    first, second = cut_segments(SEGMENTS, "cuts", talkie)
    assert (first.parent, second.name) == (Path("cuts"), "002_talkie_прыжок_3.0s.mp4")
    assert numbers_of(VideoReader(first)) == list(range(10, 30))
    assert beep_of(second) == pytest.approx((0.2, 0.4), abs=0.03)
    first.write_text("mine")
    with pytest.raises(FileExistsError):
        cut_segments(SEGMENTS, "cuts", talkie)
    assert first.read_text() == "mine"


def test_a_page_has_thumbnails_on_a_timeline_and_no_markup_of_users(talkie):
    write_segments(SEGMENTS, "page.html", talkie)
    page = Page("page.html")
    assert MARKUP in page.text
    assert len(page.all("img")) == 12
    places = [re.findall(r"[\d.]+(?=%)", bar["style"]) for bar in page.all("a")]
    np.testing.assert_allclose(np.array(places, dtype=float), [(10, 20), (75, 15)], atol=0.1)
    assert [bar["href"] for bar in page.all("a")] == [f"#{figure['id']}" for figure in page.all("figure")]


def test_an_empty_result_is_drawn_over_the_whole_video(talkie, monkeypatch):
    write_segments([], "page.html", talkie)
    assert "Nothing was found in 0:04.0" in Page("page.html").text
    drawings = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda drawing, path, **_: drawings.append(drawing) or path.touch()
    )
    write_segments([], f"empty{plots.PLOT_SUFFIXES[0]}", talkie)
    assert drawings[0].axes[0].get_xlim() == pytest.approx((0, 4))


@pytest.mark.parametrize("command", ["timeline", "detect", "search"])
def test_three_commands_share_the_outputs(command, talkie, tiny, stock):
    words = {
        "timeline": ("timeline", talkie, "--model", tiny("mtv"), "--step", "1"),
        "detect": ("detect", talkie, "--model", tiny("self_detr")),
        "search": ("search", "a beep", talkie, "--model", stock("xclip")[0]),
    }[command]
    results = hf_video(*words, "--json", "--output", "page.html", "--cut", "cuts").json()
    segments = results[0]["detections"] if command == "detect" else results
    assert len(Page("page.html").all("figure")) == len(list(Path("cuts").glob("*.mp4"))) == len(segments) > 0
    hf_video(*words, "--output", "labelled.mp4")
    assert beep_of("labelled.mp4") == pytest.approx((3.2, 3.4), abs=0.03)


def test_a_change_of_label_leaves_no_brief_rows():
    def cleaned(*runs):
        bounds = np.cumsum([0, *(seconds for _, seconds in runs)]).tolist()
        entries = [{"start": bounds[at], "end": bounds[at + 1], "label": run[0]} for at, run in enumerate(runs)]
        return [(one["label"], one["end"] - one["start"]) for one in without_transitions(entries, clip_seconds=2)]

    assert cleaned(("a", 4), ("x", 0.5), ("b", 4)) == [("a", 4.25), ("b", 4.25)]
    assert cleaned(("a", 4), ("b", 0.5), ("a", 0.5), ("b", 4)) == [("a", 4.5), ("b", 4.5)]
    for runs in ([("a", 4), ("x", 0.5), ("a", 4)], [("a", 4), ("x", 2), ("b", 4)], [("x", 0.5), ("b", 4), ("y", 1)]):
        assert cleaned(*runs) == runs


def test_a_classifiers_report_shows_its_worst_clips(clips):
    rows = [
        f"{path},{'red' if number < 2 else path.parent.name}"
        for number, path in enumerate(sorted(clips.glob("train/*/*")))
    ]
    Path("metadata.csv").write_text("\n".join(["file_name,label", *rows]))
    hf_video("evaluate", save_colour_judge("judge"), "metadata.csv", "--output", "report.html")
    page = Page("report.html")
    assert "2 of 8 answers are wrong" in page.text
    assert page.text.count("It is red, and the model said blue") == len(page.all("figure")) == 2
    assert len(page.all("img")) == 8
    assert str(clips) not in page.text
    assert "blueredblue2red24" in page.text  # the matrix, row by row


def test_a_detectors_report_counts_misses_and_false_alarms(tiny, tmp_path):
    data = data_for("self_detr", None, tmp_path / "data")
    scores = hf_video("evaluate", tiny("self_detr"), data, "--output", "report.html", "--json", threshold=0.02).json()
    text = Page("report.html").text
    found, missed, false = np.array(re.findall(r"Found: (\d+). Missed: (\d+). False alarms: (\d+)", text), int).sum(0)
    assert (found + missed, 2 * found / (2 * found + missed + false)) == (
        scores["actions"],
        pytest.approx(scores["f1"]),
    )
    assert Page("report.html").all("img")


def test_a_trackers_report_shows_where_it_lost_its_target(tiny):
    Path("data/jump").mkdir(parents=True)
    write_encoded("data/jump/video.mp4", np.zeros((20, 96, 640, 3), np.uint8))
    Path("data/jump/groundtruth.txt").write_text("10,10,8,8\n" + "620,80,8,8\n" * 19)
    hf_video("evaluate", tiny("cswintt"), "data", "--output", "report.html")
    page = Page("report.html")
    assert "It lost the target in frames 1 to 19." in page.text
    assert len(page.all("img")) == 3
    assert "ends in .html" in hf_video("evaluate", tiny("cswintt"), "data", "--output", "report.pdf", status=1).err


def test_an_explanation_shows_whole_frames_with_their_times(tiny, video):
    found = explain(*load_model(tiny("video_swin")), video, start_seconds=1)
    assert (found.pictures.shape, found.region) == ((4, 3, 300, 400), pytest.approx((0.17, 0.06, 0.83, 0.93), abs=0.02))
    assert [round(seconds * 25) for seconds in found.times] == numbers_of(found.pictures)
    assert found.times[0] > 1
    found.save("why.png")
    assert Image.open("why.png").size == (1616, 672)
