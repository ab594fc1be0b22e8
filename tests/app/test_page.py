"""The app as visitors use it."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.commands import hf_video
from tests.support.shared import REFERENCE
from tests.support.videos import colour_story, coloured_frames, numbered_frames, write_encoded

YELLOW = (0xFF, 0xD2, 0x1E)


def clip_of(colour):
    return write_encoded(f"{colour}.mp4", coloured_frames(colour, 0))


def test_an_answer_goes_with_its_video_and_its_model(visitor, judge):
    visitor.upload(red := clip_of("red"))
    visitor["classify-run"].click()
    best = hf_video("classify", red, "--model", judge, "--json").json()[0]["predictions"][0]
    expect(visitor["classify-scores"].locator("h2")).to_have_text("red")
    expect(visitor["classify-scores"]).to_contain_text(f"{best['score']:.0%}")
    expect(visitor["explain-video"]).to_be_hidden()
    visitor["explain-run"].click()
    visitor.expect_to_play("explain-video")

    visitor.choose_model("classify", "time_sformer")
    expect(visitor["classify-scores"]).to_be_hidden()
    expect(visitor["explain-video"]).to_be_hidden()
    visitor.choose_model("classify", "judge")
    expect(visitor["classify-scores"]).to_be_visible()
    visitor.upload(clip_of("blue"))
    expect(visitor["classify-scores"]).to_be_hidden()
    expect(visitor["explain-video"]).to_be_hidden()
    visitor["classify-run"].click()
    expect(visitor["classify-scores"].locator("h2")).to_have_text("blue")


def test_whatever_the_command_line_reads_plays(visitor):
    Path("IMG_0001.MOV").write_bytes((REFERENCE / "awkward/rotate270.mov").read_bytes())
    others = (REFERENCE / "awkward" / name for name in ("animated.gif", "mpeg4_bframes.avi", "hevc_10bit.mp4"))
    for path in ("IMG_0001.MOV", *others):
        visitor.upload(path)
        visitor["classify-run"].click()
        expect(visitor["classify-scores"]).to_be_visible()
    expect(visitor.page.get_by_role("alert")).to_have_count(0)


def test_errors_name_their_cause(visitor):
    visitor["classify-run"].click()
    expect(visitor["classify-error"]).to_have_text("Upload or record a video first.")
    expect(visitor["preview-error"].get_by_role("alert")).to_have_count(0)
    Path("notes.mp4").write_text("no video")
    visitor.upload("notes.mp4", plays=False)
    expect(visitor["preview-error"]).to_contain_text("Cannot read video notes.mp4: it is damaged")
    expect(visitor["classify-error"].get_by_role("alert")).to_have_count(0)


def test_a_recording_is_shown_as_the_model_sees_it(visitor):
    visitor.page.get_by_text("Record with your camera").click()
    visitor["camera"].get_by_text("Click to Access Webcam").click()
    visitor.expect_to_play("camera")
    assert visitor["camera"].locator("video").first.evaluate("one => getComputedStyle(one).transform") == "none"
    visitor.record()
    visitor.expect_to_play("player")
    visitor["classify-run"].click()
    expect(visitor["classify-scores"]).to_be_visible()


def test_a_timeline_is_filtered_played_and_downloaded(visitor, gate):
    gate.is_open.set()
    visitor.upload(write_encoded("story.mp4", colour_story(("red", 2), ("blue", 2), ("red", 2))))
    visitor.open_tab("Timeline")
    visitor["timeline-run"].click()
    expect(visitor.rows("timeline")).to_have_text([re.compile(f"^{label}") for label in ("red", "blue", "red")])
    assert visitor["timeline-table"].locator("table").inner_text().split()[:4] == ["label", "start", "end", "score"]
    header, _, blue, _ = visitor.download("timeline", ".csv").splitlines()
    assert header.endswith("video,start,end,label,score") and blue.startswith("story.mp4,")

    visitor.rows("timeline").nth(1).click()
    visitor.page.wait_for_function("(v => v.paused && v.currentTime > 2.5)(document.querySelector('#player video'))")
    played = visitor["player"].locator("video").evaluate("one => [one.played.start(0), one.currentTime]")
    assert played == pytest.approx([2, 4], abs=0.6)

    gate.is_open.clear()
    visitor.field("timeline-score").fill("1")
    expect(visitor["timeline-table"]).to_contain_text("Nothing reaches this score. The best score is 0.9")
    assert json.loads(visitor.download("timeline", ".json")) == []
    visitor.field("timeline-score").fill("")
    expect(visitor.rows("timeline")).to_have_count(3)
    expect(visitor.page.get_by_text("Error", exact=True)).to_have_count(0)
    assert not gate.held


def test_one_upload_serves_own_labels_search_and_detection(visitor, tiny):
    visitor["examples"].get_by_text("A flower").click()
    visitor.expect_to_play("player")
    expect(visitor["classify-labels"]).to_be_hidden()
    visitor.choose_model("classify", "xclip")
    visitor.field("classify-labels").fill("a cat, a dog")
    visitor["classify-run"].click()
    expect(visitor["classify-scores"].locator("h2")).to_have_text(re.compile("a (cat|dog)"))
    visitor["explain-run"].click()
    visitor.expect_to_play("explain-video")

    visitor.open_tab("Search")
    visitor.field("search-query").fill(query := "<b>a</b> ${1 + 1} {{dog}}")
    visitor["search-run"].click()
    expect(visitor.rows("search").first).to_contain_text(query)
    assert not Path("cache/search").exists()

    visitor.open_tab("Detect")
    visitor["detect-run"].click()
    expect(visitor.rows("detect").first).to_be_visible()
    assert len(json.loads(visitor.download("detect", ".json"))) == visitor.rows("detect").count()

    visitor.page.get_by_text("What each model can do").click()
    expect(visitor["about"]).to_contain_text("It chooses among these 2 labels: blue, red.")
    expect(visitor.page.get_by_text("up to 10 minutes and 200 MB")).to_be_visible()


def drawn_in_yellow(visitor):
    address = visitor["track-frame"].locator("img").get_attribute("src")
    pixels = np.array(Image.open(io.BytesIO(visitor.page.request.get(address).body())).convert("RGB"), int)
    return np.abs(pixels - YELLOW).max(-1) < 60


def test_boxes_are_clicked_typed_or_found(visitor, video):
    visitor.upload(video)
    visitor.open_tab("Track")
    visitor.click_frame(0.25, 0.25)
    assert drawn_in_yellow(visitor)[120].mean() > 0.9

    picture = visitor["track-frame"].locator("img")
    before = picture.get_attribute("src")
    visitor.field("track-box").fill("30, 10, 20, 16")
    expect(picture).not_to_have_attribute("src", before)
    rows, columns = drawn_in_yellow(visitor).nonzero()
    assert [columns.min(), rows.min(), columns.max(), rows.max()] == pytest.approx([300, 100, 500, 260], abs=3)

    visitor.click_frame(0.75, 0.75)
    expect(visitor.field("track-box")).to_have_value("48, 36")
    visitor.click_frame(0.5, 0.5)
    expect(visitor.field("track-box")).to_have_value("32, 24, 16, 12")

    visitor.page.get_by_text("Find objects by name").click()
    visitor.field("find-name").fill("dog")
    visitor["find-run"].click()
    expect(visitor["find-error"]).to_contain_text("It saw person (2)")
    visitor.field("find-name").fill("people")
    visitor["find-run"].click()
    expect(visitor.field("track-box")).to_have_value("16, 12, 32, 24\n16, 12, 32, 24")
    visitor["track-run"].click()
    visitor.expect_to_play("track-result")
    assert len(json.loads(visitor.download("track", ".json"))) == 100


def test_a_second_press_replaces_the_running_job(visitor, video, gate):
    visitor.upload(video)
    visitor.open_tab("Track")
    visitor.field("track-box").fill("20, 10, 16, 16")
    visitor["track-run"].click()
    expect(visitor["track-status"]).to_contain_text("50% done")
    visitor.field("track-box").fill("8, 8, 20, 20")
    visitor["track-run"].click()
    gate.wait_for(lambda: len(gate.held) == 2 and gate.held[0].is_over.is_set())
    visitor.upload(clip_of("red"))
    gate.wait_for(gate.held[1].is_over.is_set)
    expect(visitor.field("track-box")).to_have_value("")

    gate.is_open.set()
    visitor.field("track-box").fill("4, 4, 12, 12")
    visitor["track-run"].click()
    visitor.expect_to_play("track-result")
    results = json.loads(visitor.download("track", ".json"))
    assert (len(results), results[0]["box"]) == (8, [4, 4, 12, 12])
    assert [job.result for job in gate.held] == [None, None]
    visitor.field("track-box").fill("4, 4, 12, 13")
    expect(visitor["track-result"]).to_be_hidden()


def test_jobs_end_with_stop_or_with_their_visitor(arrive, video, gate):
    first, second, third = (arrive() for _ in range(3))
    for one in (first, second):
        one.upload(video)
        one.open_tab("Detect")
        one["detect-run"].click()
        expect(one["detect-status"]).to_contain_text("% done")
    third.upload(clip_of("blue"))
    third["classify-run"].click()
    expect(third["classify-status"]).to_contain_text("Waiting")

    first.page.close()
    expect(third["classify-scores"].locator("h2")).to_have_text("blue")
    assert [job.is_over.is_set() for job in gate.held] == [True, False]
    second["detect-stop"].click()
    expect(second["detect-stop"]).to_be_hidden()
    expect(second.rows("detect")).to_have_count(0)
    assert gate.held[1].is_over.is_set()
    second.open_tab("Classify")
    expect(second["classify-scores"]).to_be_hidden()


def test_a_portrait_video_fits_a_phone(arrive):
    phone = arrive(390, 844)
    phone.upload(write_encoded("portrait.mp4", numbered_frames(10, 640, 360)))
    phone.open_tab("Track")
    phone.click_frame(0.2, 0.2)
    phone.click_frame(0.6, 0.4)
    numbers = [float(word) for word in phone.field("track-box").input_value().split(",")]
    assert numbers == pytest.approx([72, 128, 144, 128], abs=4)
    frame, button = phone["track-frame"].bounding_box(), phone["track-run"].bounding_box()
    assert button["y"] + button["height"] - frame["y"] < 844
    assert phone.page.evaluate("document.documentElement.scrollWidth") <= 390
    phone["track-run"].click()
    phone.expect_to_play("track-result")
