"""The papers' data sets as they are downloaded, and the exports of annotation tools."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.data import read_back, write_text
from tests.support.shared import SHARED, needs_shared
from tests.support.videos import write_distinct

EXPORTS = SHARED / "data" / "exports"


def test_ucf101():
    paths = {
        (label, group): f"{label}/v_{label}_g0{group}_c01.avi" for label in ("Archery", "YoYo") for group in (1, 2)
    }
    write_distinct(*(f"ucf/UCF-101/{path}" for path in paths.values()))
    write_text("ucf/ucfTrainTestlist/classInd.txt", "1 Archery\r\n2 YoYo\r\n")
    for fold in (1, 2):
        trained = (f"{paths[label, 3 - fold]} {number}\r\n" for number, label in enumerate(("Archery", "YoYo"), 1))
        write_text(f"ucf/ucfTrainTestlist/trainlist0{fold}.txt", "".join(trained))
        write_text(f"ucf/ucfTrainTestlist/testlist0{fold}.txt", f"{paths['YoYo', fold]}\r\n")
    first = {
        "train": [("v_Archery_g02_c01", "Archery"), ("v_YoYo_g02_c01", "YoYo")],
        "test": [("v_YoYo_g01_c01", "YoYo")],
    }
    assert read_back("ucf") == read_back("ucf/ucfTrainTestlist", videos="ucf/UCF-101") == first
    assert read_back("ucf", fold=2)["test"] == [("v_YoYo_g02_c01", "YoYo")]
    for source, options, cause in (("ucf", {"fold": 3}, "no fold 3"), ("ucf/ucfTrainTestlist", {}, "give --videos")):
        with pytest.raises(ValueError, match=cause):
            read_back(source, **options)
    shutil.copy(f"ucf/UCF-101/{paths['YoYo', 1]}", f"ucf/UCF-101/{paths['YoYo', 2]}")
    assert read_back("ucf") == first | {"train": first["train"][:1]}


def test_hmdb51():
    for label in ("brush_hair", "run"):
        names = [f"April_09_{label}_u_nm;[1]_{number}.avi" for number in range(3)]
        write_distinct(*(f"hmdb/hmdb51_org/{label}/{name}" for name in names))
        for fold, sides in ((1, "120"), (2, "011")):
            lines = "".join(f"{name} {side} \n" for name, side in zip(names, sides, strict=True))
            write_text(f"hmdb/testTrainMulti_7030_splits/{label}_test_split{fold}.txt", lines)
    found = {split: [(stem[-1], label) for stem, label in rows] for split, rows in read_back("hmdb").items()}
    assert found == {"train": [("0", "brush_hair"), ("0", "run")], "test": [("1", "brush_hair"), ("1", "run")]}
    assert len(read_back("hmdb", fold=2)["train"]) == 4


def test_kinetics():
    write_distinct("k/train/-a_000030_000040.mp4", "k/val/b_000000_000010.mp4", "k/replacement/b_000000_000010.mp4")
    write_distinct("k/train/cut.mp4")
    write_distinct("k/train/whole.mp4", count=30, fps=1)
    header = "label,youtube_id,time_start,time_end,split,is_cc\n"
    rows = "".join(
        f"shaking hands,{video},train,0\n" for video in ("-a,30,40", "gone,1,11", "cut,15,25", "whole,15,25")
    )
    write_text("k/annotations/train.csv", header + rows)
    write_text("k/annotations/train.json", '{"-a": {"subset": "train"}}')
    write_text("k/annotations/validate.csv", f"{header}abseiling,b,0,10,validate,0\n")
    write_text("k/annotations/test.csv", "youtube_id,time_start,time_end,split\nc,0,10,test\n")
    assert read_back("k") == {
        "train": [("-a_000030_000040", "shaking hands"), ("cut", "shaking hands"), ("whole", 15, 25, "shaking hands")],
        "validation": [("b_000000_000010", "abseiling")],
    }


def test_something_something():
    write_distinct(*(f"ss/20bn-something-something-v2/{number}.webm" for number in range(3)))
    entry = {"label": "putting a pen on a box", "template": "Putting [something] on [something]", "placeholders": ["a"]}
    files = {"train": [entry | {"id": "0"}], "validation": [entry | {"id": "1"}], "test": [{"id": "2"}]}
    for name, content in (files | {"labels": {"Putting something on something": "0"}}).items():
        write_text(f"ss/labels/{name}.json", json.dumps(content))
    write_text("ss/labels/test-answers.csv", "2;Lifting something, then dropping it\n")
    assert read_back("ss") == {
        "train": [("0", "Putting something on something")],
        "validation": [("1", "Putting something on something")],
        "test": [("2", "Lifting something, then dropping it")],
    }


def test_epic_kitchens():
    write_distinct("epic/P01/videos/P01_01.MP4", "epic/P01/videos/P01_11.MP4")
    folder = Path("epic/epic-kitchens-100-annotations")
    header = (
        "id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,verb,verb_class,noun,noun_class\n"
    )
    row = "x,{},00:00:00.1,00:00:0{}.50,00:00:0{}.00,8,{},0,plate,2\n".format
    write_text(folder / "EPIC_100_train.csv", header + row("P01_01", 0, 1, "take") + row("P01_01", 1, 2, "take"))
    write_text(folder / "EPIC_100_validation.csv", header + row("P01_11", 0, 1, "grab"))
    write_text(
        folder / "EPIC_100_test_timestamps.csv", "narration_id,video_id,start_timestamp,stop_timestamp\nx,y,0,1\n"
    )
    for options in ({}, {"task": "temporal-action-detection"}):
        assert read_back("epic", **options)["validation"] == [("P01_11", 0.5, 1, "take plate")]
    assert read_back("epic", columns="label=verb")["validation"] == [("P01_11", 0.5, 1, "grab")]
    write_text(folder / "EPIC_100_verb_classes.csv", "id,key,instances,category\n0,get,\"['take', 'grab']\",retrieve\n")
    assert {label for rows in read_back("epic").values() for *_, label in rows} == {"get plate"}


def label_studio_task(video, *results, **annotation):
    results = [
        {"type": next(key for key in value if key != "ranges"), "from_name": name, "value": value}
        for name, value in results
    ]
    return {"id": 1, "data": {"video": video}, "annotations": [{"result": results} | annotation]}


def test_label_studio():
    write_distinct("data/my clip (1).mp4", "data/b.mp4", "data/c.mp4", count=20, fps=10)
    timeline = ("lines", {"timelinelabels": ["jump"], "ranges": [{"start": 1, "end": 5}, {"start": 11, "end": 20}]})
    tasks = [
        label_studio_task("/data/upload/3/0a1b2c3d-my_clip_1.mp4", ("kind", {"choices": ["run"]}), timeline),
        label_studio_task("/data/local-files/?d=videos/b.mp4", ("kind", {"choices": ["walk"]})),
        label_studio_task("s3://bucket/c.mp4", ("kind", {"choices": ["walk"]}), was_cancelled=True),
    ]
    write_text("data/project-3-at-2024.json", json.dumps(tasks))
    clips = {"task": "video-classification"}
    assert read_back("data", **clips) == {"train": [("my clip (1)", "run"), ("b", "walk")]}
    assert read_back("data") == {"train": [("my clip (1)", 0, 0.5, "jump"), ("my clip (1)", 1, 2, "jump")]}
    assert read_back("data", fps=20)["train"][1] == ("my clip (1)", 0.5, 1, "jump")
    tasks[2] = label_studio_task("c.mp4", ("light", {"choices": ["dark"]}))
    write_text("data/project-3-at-2024.json", json.dumps(tasks))
    with pytest.raises(ValueError, match="--columns label=kind"):
        read_back("data", **clips)
    assert read_back("data", columns="label=light", **clips) == {"train": [("c", "dark")]}
    tasks[0]["annotations"] += tasks[1]["annotations"]
    with pytest.raises(ValueError, match="annotations that differ"):
        read_back(write_text("data/other.json", json.dumps(tasks)))


def test_boris():
    write_distinct("data/one.mp4", "data/two.mp4", count=10, fps=1)
    expected = {
        "train": [("one", 1, 2.5, "groom"), ("one", 8, 10, "eat"), ("two", 0, 1, "eat"), ("two", 3, 4, "groom")]
    }
    events = [("one", "groom", 1, 2.5), ("one", "eat", 8, 11), ("two", "groom", 13, 14)]
    header = "Observation id,Media duration (s),Subject,Behavior,Behavior type,Start (s),Stop (s),Media file name\n"
    rows = [
        f"o,10.000;10.000,rat,{name},STATE,{start},{end},C:\\films\\{video}.mp4\n" for video, name, start, end in events
    ]
    write_text("aggregated.csv", header + "".join(rows) + "o,10.000;10.000,rat,blink,POINT,5,5,C:\\films\\one.mp4\n")
    above = "Observation id\to\n\nMedia file(s)\nPlayer #1\t/films/one.mp4\n\nTime offset (s)\t0.0\n\n"
    header = "Time\tMedia file path\tTotal length\tFPS\tSubject\tBehavior\tStatus\n"
    rows = [
        f"{time}\t/films/{'one' if time < 10 else 'two'}.mp4\t20.0\t1\trat\t{name}\t{status}\n"
        for _, name, *times in events
        for time, status in zip(times, ("START", "STOP"), strict=True)
    ]
    write_text("tabular.tsv", above + header + "".join(rows))
    assert read_back("aggregated.csv") == read_back("tabular.tsv") == expected
    for text, cause in (
        ("".join(rows[:-1]), "never stops"),
        ("".join(rows).replace("20.0", "30.0"), "cannot be placed"),
    ):
        with pytest.raises(ValueError, match=cause):
            read_back(write_text("faulty.tsv", header + text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.txt",
            "action\t\t00:00:00.500\t0.5\t00:00:01.250\t1.25\t00:00:00.750\t0.75\twave\nnod\tAnn\t2.0\t3.0\t1.0\t\n",
        ),
        ("all.txt", "hands\t\t500\t1250\twave\ta.eaf\tC:/my/a.eaf\nhead\t\t2000\t3000\tnod\ta.eaf\tC:/my/a.eaf\n"),
        (
            "x.txt",
            '"#file:///C:/my/a.mp4 -- offset: 500, duration: 9"\n\nhands\t0.0\t0.75\twave\nhead\t1.5\t2.5\tnod\n',
        ),
        (
            "a.txt",
            "Begin Time - msec\tEnd Time - msec\tDuration - msec\thands\thead\n"
            "500\t1250\t750\twave\t\n2000\t3000\t1000\t\tnod\n",
        ),
        (
            "a.csv",
            "Tier,Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms,Annotation\n"
            "hands,00:00:00.500,00:00:01.250,wave\nhead,00:00:02.000,00:00:03.000,nod\n",
        ),
    ],
)
def test_elan(name, text):
    write_distinct("data/a.mp4", "data/b.mp4")
    write_text(f"data/{name}", text)
    write_text("data/b.txt", "hands\t\t1.0\t2.0\tpoint\n")
    assert sorted(read_back("data")["train"]) == [("a", 0.5, 1.25, "wave"), ("a", 2, 3, "nod"), ("b", 1, 2, "point")]


@needs_shared
def test_real_exports():
    write_distinct("0wR5jVB-WPk_000417_000427.mp4", "P01_11.MP4", "opossum_snow_short.mp4")
    write_distinct("video_test_25fps_180s.mp4", count=180, fps=1)
    write_distinct("video_test_25fps_360s.mp4", count=360, fps=1)

    def read(name):
        return next(iter(read_back(EXPORTS / name, videos=".").values()))

    assert read("kinetics-400_val.csv") == [("0wR5jVB-WPk_000417_000427", "abseiling")]
    assert read("EPIC_100_validation.csv")[0] == ("P01_11", 0, 1.89, "take plate")
    assert [row[1:] for row in read("label_studio_timeline.json")] == [(0, 0.4, "Car"), (0.16, 0.6, "croquet_ball")]
    assert [row[1:3] for row in read("boris_aggregated.tsv")[2:4]] == [(26.775, 31.475), (47.765, 73.49)]
