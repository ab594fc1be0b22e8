"""MOT's and CVAT's tracks as a tracker's data."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hf_video_models import load_video_dataset
from tests.support.commands import hf_video
from tests.support.data import write_text
from tests.support.shared import SHARED, needs_shared
from tests.support.videos import moving_square, write_encoded

MOT = "2,1,10,20,16,16,1,1,1\n3,1,12,20,16,16,1,1,0\n4,1,14,20,16,16,1,1,0.5\n1,2,5,5,9,9,0,7,1\n2,2,5,5,9,9,0,7,1\n"
CVAT = """<annotations><meta><task><source>b.mp4</source></task></meta><track id="7" label="car">
<box frame="1" outside="0" xtl="10" ytl="20" xbr="30" ybr="30"/>
<box frame="3" outside="0" xtl="14" ytl="20" xbr="34" ybr="30"/>
<box frame="4" outside="1" xtl="14" ytl="20" xbr="34" ybr="30"/>
<box frame="6" outside="0" rotation="90" xtl="10" ytl="20" xbr="30" ybr="30"/></track></annotations>"""
NONE = [np.nan] * 4


def rows_in(source):
    return list(load_video_dataset(source, validation_fraction=0)["train"])


@pytest.mark.parametrize("source", ["mot", "mot/train/walk", "mot/train/walk/gt/gt.txt"])
@pytest.mark.parametrize("text", [MOT, "frame;id;x;y;w;h\r\n" + MOT.replace(",", ";").replace(".", ",")])
def test_mot(source, text):
    write_text("mot/train/walk/gt/gt.txt", text)
    write_text("mot/train/walk/det/det.txt", "1,-1,1,1,5,5,0.9\n")
    Path("mot/train/walk/img1").mkdir()
    for number, frame in enumerate(moving_square(5)[0], 1):
        Image.fromarray(frame).save(f"mot/train/walk/img1/{number:06}.jpg")
    (row,) = rows_in(source)
    assert (row["name"], row["first_frame"], Path(row["video"]["path"]).name) == ("walk.1", 1, "img1")
    np.testing.assert_array_equal(row["boxes"], [[10, 20, 16, 16], NONE, [14, 20, 16, 16]])


def test_cvat():
    write_text("data/annotations.xml", CVAT)
    for number, name in enumerate("ab"):
        write_encoded(f"data/{name}.mp4", moving_square(offset=number)[0])
    (row,) = rows_in("data")
    assert (row["name"], row["first_frame"]) == ("b.7", 1)
    expected = [[10, 20, 20, 10], [12, 20, 20, 10], [14, 20, 20, 10], NONE, NONE, [15, 15, 10, 20]]
    np.testing.assert_allclose(row["boxes"], expected)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("groundtruth.txt", "#N/A,1,5,5\n1,1,5,5\n", "line 1"),
        ("gt.txt", "0,1,1,1,5,5\n", "count from 1"),
        ("gt.txt", "1,-1,1,1,5,5\n", "has an id"),
        ("gt.txt", "1,1,1,1,5,5\n1,1,2,1,5,5\n", "two boxes"),
        ("gt.txt", "1,1,1,1,5,5\n1e12,1,2,1,5,5\n", "above the limit"),
        ("a.xml", CVAT[:-20], "not a whole export"),
    ],
)
def test_bad_files(name, text, cause):
    write_encoded("video.mp4", moving_square()[0])
    with pytest.raises(ValueError, match=cause):
        rows_in(write_text(name, text))


def test_objects_that_come_and_go_train_and_validate(tiny):
    frames, boxes = moving_square(24)
    spans = {1: range(24), 2: range(6)}
    lines = [f"{n + 1},{key},{','.join(map(str, boxes[n]))}\n" for key, span in spans.items() for n in span]
    write_text("data/gt.txt", "".join(lines))
    write_encoded("data/video.mp4", frames)
    result = hf_video("train", tiny("cswintt"), "data", "model", "--json", max_steps=2, stage="joint").json()
    assert result["videos"] == 1 and 0 < result["success_auc"] <= 1


@needs_shared
@pytest.mark.parametrize(
    ("name", "first"), [("mot_gt.txt", [399, 182, 121, 229]), ("cvat_tracks.xml", [731.44, 259.31, 167.25, 424.45])]
)
def test_real_exports(name, first):
    write_encoded("video.mp4", moving_square()[0])
    assert rows_in(shutil.copy(SHARED / "data/exports" / name, name))[0]["boxes"][0] == pytest.approx(first)
