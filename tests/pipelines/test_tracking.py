"""Picking objects by name, losing and finding them, and what is made of their tracks."""

import json
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image
from transformers import pipeline

from hf_video_models import VideoReader, find_objects, load_model, write_tracks
from hf_video_models.models.cswintt.corner_pairs import likeliest_box
from hf_video_models.models.cswintt.wide_search import places_to_search
from hf_video_models.models.layers.overlap import iou
from tests.support.commands import hf_video
from tests.support.shared import SHARED, needs_shared
from tests.support.stock_models import save_object_detector
from tests.support.tiny import save_colour_judge, tiny_inputs, tiny_model
from tests.support.videos import COLOURS, write_encoded, write_timed


def squares(paths, size=(160, 240)):
    """Each colour has the corner of its square in each frame, or None."""
    frames = np.full((len(next(iter(paths.values()))), *size, 3), 30, np.uint8)
    for colour, path in paths.items():
        for frame, corner in zip(frames, path, strict=True):
            if corner:
                frame[corner[1] : corner[1] + 16, corner[0] : corner[0] + 16] = COLOURS[colour]
    return frames


@pytest.fixture
def red_tracker(tiny):
    """Its network is replaced by one that finds whatever is red."""
    model, processor = load_model(tiny("cswintt"), device="cpu", update_interval=1)

    def locate(template, online, search, *masks):
        boxes, logits = torch.full((len(search), 4), 0.5), torch.full((len(search),), -6.0)
        for number, crop in enumerate(search):
            if len(red := (crop[0] > 0).nonzero().flip(1) / crop.shape[-1]):
                first, last = red.amin(0), red.amax(0) + 1 / crop.shape[-1]
                boxes[number], logits[number] = torch.cat([(first + last) / 2, last - first]), 6
        return boxes, logits, torch.zeros(len(search), 2, 4, 4)

    model.locate = locate
    return model, processor


LEAVES = [(20 + number, 20) for number in range(10)] + [None] * 10 + [(200, 120)] * 15


def test_a_lost_object_is_found_again_elsewhere(red_tracker):
    model, processor = red_tracker
    frames, states = squares({"red": LEAVES}), []
    for frame in frames:
        states.append(
            processor.step(model, states[-1], frame) if states else processor.start(model, frame, (20, 20, 16, 16))
        )
    visible = [state.visible[0] for state in states]
    assert visible[:20] == [True] * 10 + [False] * 10 and all(visible[26:])
    assert states[-1].boxes[0] == pytest.approx((200, 120, 16, 16), abs=2.5)
    assert states[19].boxes[0][2:] == pytest.approx(states[9].boxes[0][2:])
    assert torch.equal(states[19].online_template, states[9].online_template)
    authors = processor.replace(lost_threshold=0).track(model, frames, (20, 20, 16, 16))
    assert all(result["visible"] for result in authors)


def test_a_find_whose_corners_have_crossed_does_not_end_the_run(red_tracker):
    model, processor = red_tracker
    frames, locate = squares({"red": LEAVES}), model.locate
    state = processor.start(model, frames[9], (29, 20, 16, 16))
    state = processor.step(model, state, frames[10])

    def crossed(*inputs):
        boxes, *others = locate(*inputs)
        return boxes * torch.tensor([1, 1, -1, 1]), *others

    model.locate = crossed
    for frame in frames[20:]:
        state = processor.step(model, state, frame)
    assert state.visible == [True] and min(state.boxes[0][2:]) > 0


@pytest.mark.parametrize(("colour", "is_found"), [((255, 0, 0), True), ((255, 255, 0), False)])
def test_a_find_in_other_colours_must_be_far_more_convincing(red_tracker, colour, is_found):
    model, processor = red_tracker
    frames, locate = squares({"red": LEAVES}), model.locate
    frames[:10, 20:36][frames[:10, 20:36, :, 0] > 100] = 255, 0, 0
    frames[20:, 120:136, 200:216] = colour

    def less_sure(*inputs):
        boxes, logits, corners = locate(*inputs)
        return boxes, logits / 3, corners

    model.locate = less_sure
    assert processor.track(model, frames, (20, 20, 16, 16))[-1]["visible"] == is_found


def test_a_score_that_says_nothing_loses_nothing(tiny, video):
    results = pipeline("object-tracking", model=tiny("cswintt"))(video, box=(20, 10, 16, 16))
    assert max(result["score"] for result in results[1:]) < 0.2
    assert all(result["visible"] for result in results)


def test_the_wide_search_covers_the_whole_picture():
    seen = np.zeros((360, 640), bool)
    for frames_lost in range(5, 20):
        for x, y, w, h in places_to_search((10, 10, 30, 40), 640, 360, 4, frames_lost):
            left, top = (max(round(centre - 35), 0) for centre in (x + w / 2, y + h / 2))
            seen[top : top + 71, left : left + 71] = True
    assert seen.all()


def test_of_two_look_alikes_the_nearer_one_wins():
    logits = np.full((2, 16, 16), -20, np.float32)
    logits[0, 6, 7], logits[1, 10, 11], logits[0, 0, 0], logits[1, 4, 4] = 0, 0, 1, 1
    assert likeliest_box(logits, (0.25, 0.25), 0.06) == pytest.approx((9 / 16, 0.5, 0.25, 0.25), abs=1e-4)
    assert likeliest_box(logits, (0.25, 0.25), np.inf) == pytest.approx((0.125, 0.125, 0.25, 0.25), abs=1e-4)


def test_outputs_leave_out_a_lost_object_and_keep_the_sound(red_tracker):
    model, processor = red_tracker
    video = "clip.mkv"
    write_timed(video, squares({"red": LEAVES}), range(len(LEAVES)), sound_seconds=2)
    steps = list(processor.iterate(model, video, (20, 20, 16, 16)))
    write_tracks(steps, "tracks.txt", 25, "mot")
    rows = np.loadtxt("tracks.txt", delimiter=",")
    assert rows[0].tolist() == [1, 1, 20, 20, 16, 16, 1, -1, -1, -1]
    assert rows[:, 0].tolist() == [results[0]["frame"] + 1 for _, results in steps if results[0]["visible"]]
    with VideoReader(video) as reader:
        write_tracks(steps, "tracked.mp4", 25, sound_from=reader)
    with av.open("tracked.mp4") as written:
        assert len(written.streams.audio) == 1
    seen, lost = VideoReader("tracked.mp4").frames_at([9, 15])
    assert seen[1].max() > 150 and lost.max() < 50


def test_each_tracked_object_gets_its_own_timeline():
    paths = {"red": [(10 + number, 10) for number in range(60)], "blue": [(200, 120)] * 30 + [None] * 30}
    write_encoded("clip.mp4", squares(paths))
    tracks = [
        {
            "frame": frame,
            "object_id": number,
            "box": [*np.add(corner or (0, 0), 4).tolist(), 8, 8],
            "visible": bool(corner),
        }
        for number, path in enumerate(paths.values())
        for frame, corner in enumerate(path)
    ]
    Path("tracks.json").write_text(json.dumps(tracks))
    words = "--model", save_colour_judge("judge"), "--tracks", "tracks.json", "--merge", "--output", "out.vtt"
    entries = hf_video("timeline", "clip.mp4", *words, "--json").json()
    found = [(one["object_id"], one["label"], one["start"], round(one["end"], 3)) for one in entries]
    assert found == [(0, "red", 0, 2.4), (1, "blue", 0, 1.2)]
    assert "1: blue" in Path("out.vtt").read_text()


def test_objects_are_picked_by_name(tiny, video):
    command = "track", video, "--model", tiny("cswintt"), "--detector", save_object_detector("detr"), "--end", 0.1
    done = hf_video(*command, "--object", "People", "--box", "1,1,9,9", "--json")
    assert [one["box"] for one in done.json()[:3]] == [[1, 1, 9, 9], [16, 12, 32, 24], [16, 12, 32, 24]]
    assert "Object 2: person (1.00) at --box 16,12,32,24" in done.err
    assert "Found no dog in the first frame. It saw person (2)" in hf_video(*command, "--object", "dog", status=1).err
    assert "Its labels are: dog, person" in hf_video(*command, "--object", "cat", status=1).err
    assert not hf_video(*command, "--object", "person", "--preview", "first.png").out
    assert Image.open("first.png").getpixel((16, 30)) == (0, 229, 255)
    detected = pipeline("object-detection", model="detr")(Image.open("first.png"))
    results = pipeline("object-tracking", model=tiny("cswintt"))(video, box=detected, end_seconds=0.01)
    assert [one["box"] for one in results] == [(16, 12, 32, 24)] * 2


@needs_shared
@pytest.mark.download
@pytest.mark.parametrize("name", ["crossing", "human3"])
def test_the_annotated_person_is_among_the_finds(name):
    folder = SHARED / "data/tracking" / name
    found = find_objects(VideoReader(folder / "video.mp4").frames_at([0])[0], "person")
    boxes = torch.tensor(
        [np.loadtxt(folder / "groundtruth.txt", delimiter=",")[0].tolist(), *(one["box"] for one in found)]
    )
    boxes[:, 2:] += boxes[:, :2]
    print(name, len(found), best := iou(boxes[:1], boxes[1:]).max())
    assert best > 0.5


def test_a_detectors_config_cannot_name_code_on_the_hub():
    config = Path(save_object_detector("detector"), "config.json")
    named = {"attn_implementation": "someone/kernel", "_attn_implementation": "someone/kernel"}
    config.write_text(json.dumps(json.loads(config.read_text()) | named))
    assert len(find_objects(np.zeros((48, 64, 3), np.uint8), "person", "detector")) == 2


@torch.no_grad()
def test_backbone_features_stand_for_the_crops():
    model, inputs = tiny_model("cswintt"), tiny_inputs("cswintt")
    features = {role: model.base_model.backbone_features(inputs[role]) for role in ("template", "search")}
    torch.testing.assert_close(model(**inputs | features).pred_boxes, model(**inputs).pred_boxes)
