"""A table is read as its author meant it, or refused with the cause."""

import json
import shlex
import shutil
import tarfile
from pathlib import Path

import datasets
import pytest

from hf_video_models import load_video_dataset
from tests.support.data import read_back, write_text, write_workbook
from tests.support.videos import write_distinct, write_frames, write_label_folders

CLIPS = {"task": "video-classification"}


@pytest.fixture
def two():
    write_distinct("data/a.mp4", "data/b.mp4", count=50)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFile Name;Label\r\nred/red 0.mp4;run\r\n;\r\nblue/blue 1.mp4; Walk, fast \r\n",
        'My clips\n\nlabel\tnotes\tvideo\nrun\t\tRED 0.MP4\n"Walk, fast"\tx\tblue\\blue 1.mp4\n',
        '```csv\nvideo,label\nred 0,run\nblue 1,"Walk, fast"\n```\n',
        'video,class\nred 0,run\nvideo,class\nblue 1,"Walk, fast"\n',
        "Clips of May\nred/red 0.mp4 run\n\nblue/blue 1.mp4\tWalk, fast\n",
    ],
)
def test_tables_as_people_write_them(text, clips):
    Path("list.csv").write_text(text, newline="")
    assert read_back("list.csv", videos=clips / "train")["train"] == [("red 0", "run"), ("blue 1", "Walk, fast")]


def test_several_labels_and_their_spellings(clips):
    texts = [
        "video,labels\nred 0,Run;jump\nred 1,run\n",
        "video,label\nred 0,run\nred 1,RUN\nred 0,jump\n",
        'video,label\nred 0,"[""run"", ""jump""]"\nred 1,run',
    ]
    for text in texts:
        Path("list.csv").write_text(text)
        assert read_back("list.csv", videos=clips / "train")["train"] == [
            ("red 0", ["jump", "run"]),
            ("red 1", ["run"]),
        ]
    write_frames(clips / "train" / "red" / "red 0.mp4", Path("frames 1"))
    Path("list.csv").write_text("frames 1 8 10 2\n")
    assert read_back("list.csv")["train"] == [("frames 1", ["2", "10"])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("video,label\nred 0,\n", "line 2 has no label"),
        ("video,label\nred 0,walk, fast\n", "line 2 has more cells"),
        ('video,label\nred 0,"run\nred 1,walk\n', "quote left open"),
        ("video,label,Label\nred 0,a,b\n", "2 columns"),
        ("video,label\nnothing,a\n", "found no video 'nothing'"),
        ("video,label,split\nred 0,a,later\n", "not train, validation or test"),
        ("red 0.mp4 1\nTotal: one\n", "line 2: expected"),
        ("video,start,end,label\nred 0,soon,2,a\n", "'soon' is not a time"),
        ('video,start,end,label\nred 0,"1,234",2000,a\n', "thousands or decimals"),
        ("video,start,end,label\nred 0,1,,a\n", "line 2 needs"),
        ("red 0.mp4,run,train\n", "more than a path and a label"),
        ("red 0.mp4,0,5,1\n", "more than a path and a label"),
        ("red 0.mp4 0.5 2.0 run\n", "more than a path and a label"),
        ("red 0.mp4 run test\n", "more than a path and a label"),
        ('video,label\nred 0,"1,234"\n', "thousands or decimals"),
        ("video,label\nred 0,1.5\nred 0,2.5\n", "one number to predict"),
        ("video,label\nred 0,1.5\nred 1,about 2\n", "'about 2' is not"),
        ("video,label\nred 0,1\nred 1,#N/A\n", "'#N/A' is not"),
        ("video,label\nred 0,caf\xe9\n", "not UTF-8"),
    ],
)
def test_faulty_tables_name_the_cause(text, cause, clips):
    Path("list.csv").write_bytes(text.encode("latin-1"))
    with pytest.raises(ValueError, match=cause):
        load_video_dataset("list.csv", videos=clips / "train")


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        (
            "file_name,activity,split\na.mp4,run,train\nb.mp4,walk,test",
            "label=activity",
            {"train": [("a", "run")], "test": [("b", "walk")]},
        ),
        ("name,label\na,run\nb,walk", "video=name", {"train": [("a", "run"), ("b", "walk")]}),
        (
            "Datei;Was passiert\na.mp4;run\nb.mp4;walk",
            "video=Datei,label=Was passiert",
            {"train": [("a", "run"), ("b", "walk")]},
        ),
        (
            "video,label,phase\na,run,train\nb,walk,val",
            "split=phase",
            {"train": [("a", "run")], "validation": [("b", "walk")]},
        ),
        ("video,class,action\na,run,x\nb,walk,y", "label=class", {"train": [("a", "run"), ("b", "walk")]}),
        (
            "video,t0,t1,verb\na,0,1,run\na,1,2,walk",
            "label=verb,start=t0,end=t1",
            {"train": [("a", 0, 1, "run"), ("a", 1, 2, "walk")]},
        ),
        (
            "video,von,bis,label\na,0,1,run\nb,1,2,walk",
            "start=von,end=bis",
            {"train": [("a", 0, 1, "run"), ("b", 1, 2, "walk")]},
        ),
        ("video,start,until_ms,label\na,0,1500,run", "end=until_ms", {"train": [("a", 0, 1.5, "run")]}),
        ("video,start,length,label\na,1,0.5,run", "duration=length", {"train": [("a", 1, 1.5, "run")]}),
    ],
)
def test_an_unclear_role_gives_the_option_to_copy(text, option, expected, two):
    write_text("data/clips.csv", text)
    for source in ("data/clips.csv", "data"):
        with pytest.raises(ValueError, match="Its columns are") as refusal:
            read_back(source, **CLIPS)
        copied = shlex.split(str(refusal.value).partition("add: ")[2])
        assert copied == ["--columns", option]
        assert read_back(source, columns=copied[1], **CLIPS) == expected


def test_harmless_columns_and_columns_declared_absent(two):
    write_text("data/a.csv", "video,width,height,duration,date,notes,label\na,32,40,2,2024-01-05,x,run")
    write_text("data/b.csv", "video,time,label\na,12,run")
    assert read_back("data/a.csv") == read_back("data/b.csv", columns="start=") == {"train": [("a", "run")]}
    for columns, cause in (("label=verb", "no column 'verb'"), ("lable=x", "no role 'lable'"), ("verb", "takes pairs")):
        with pytest.raises(ValueError, match=cause):
            read_back("data/a.csv", columns=columns)


@pytest.mark.parametrize(
    "text",
    [
        "video,Start time (s),End time (s),label\na,0.2,1.0,run",
        "video,start_ms,end_ms,label\na,200,1000,run",
        "video,StartFrame,StopFrame,label\na,5,25,run",
        "video,start_frame,end_frame,start,end,label\na,1,2,0.2,1,run",
        "video;start;duration;label\na;0,2;0,8;run",
        "video,start,end,duration,label\na,0.2,1,50,run",
        "video,start (min),end (min),label\na,0:00.2,0:01,run",
    ],
)
def test_times_in_any_unit(text, two):
    write_text("data/actions.csv", text)
    assert read_back("data") == read_back("data", **CLIPS) == {"train": [("a", 0.2, 1, "run")]}


def test_workbooks_and_json_arrays(two):
    expected = {"train": [("a", 0.5, 1, "7")], "test": [("b", 0, 1.5, "walk")]}
    header = ["Video", "Start", "End", "Label"]
    first, second = ["a.mp4", 0.5, ("time", 1 / 86400), 7], ["b.mp4", 0, 1.5, "walk"]
    write_workbook(
        "data/sheets.xlsx",
        Notes=[["by", "me"], ["on", "Monday"]],
        Train=[["May"], [], header, first],
        Test=[header, second],
    )
    write_workbook("data/one.xlsx", Sheet1=[[*header, "Split"], [*first, "train"], [*second, "test"]])
    rows = [
        {"video": "a.mp4", "start": 0.5, "end": 1, "label": 7, "split": "train"},
        {"split": "test", "video": "b", "start": 0, "end": "1.5", "label": "walk"},
    ]
    write_text("data/rows.json", json.dumps(rows))
    for name in ("sheets.xlsx", "one.xlsx", "rows.json"):
        assert read_back(f"data/{name}") == expected
    write_workbook("data/rivals.xlsx", May=[header, first], June=[header, second])
    write_text("data/broken.xlsx", "video,label")
    for name, cause in (("rivals.xlsx", "could be the annotations"), ("broken.xlsx", "not a workbook")):
        with pytest.raises(ValueError, match=cause):
            read_back(f"data/{name}")


@pytest.mark.parametrize(
    ("name", "text", "numbers"),
    [
        ("classInd.txt", "1 run\r\n2 walk fast\r\n", (1, 2)),
        ("classes.txt", "run\nwalk fast\n", (0, 1)),
        ("classes.txt", "run\nwalk fast\n", (1, 2)),
        ("labels.csv", "id,name\n5,run\n9,walk fast\n", (5, 9)),
        ("labels.csv", '"notes","id","name"\n"x","5.0","run"\n"y","9.0","walk fast"\n', (5, 9)),
        ("labels.json", '{"run": "0", "walk fast": "1"}', (0, 1)),
        ("label_map.json", '["run", "walk fast"]', (0, 1)),
    ],
)
def test_numbers_are_named_by_a_file(name, text, numbers, two):
    write_text("data/train.txt", "a.mp4 {}\nb.mp4 {}\n".format(*numbers))
    assert read_back("data") == {"train": [("a", str(numbers[0])), ("b", str(numbers[1]))]}
    expected = {"train": [("a", "run"), ("b", "walk fast")]}
    assert read_back("data", labels=write_text(name, text)) == expected
    shutil.move(name, "data")
    assert read_back("data") == read_back("data/train.txt") == expected


def test_numbers_that_a_names_file_leaves_in_doubt(two):
    write_text("data/train.txt", "a.mp4 1\nb.mp4 2\n")
    assert read_back("data", labels="kinetics-400")["train"][0] == ("a", "air drumming")
    for text, cause in (("w\nx\ny\nz\n", "from 0 or from 1"), ("0 x\n1 y\n", "no name for that number")):
        with pytest.raises(ValueError, match=cause):
            read_back("data", labels=write_text("names.txt", text))


def test_labels_that_differ_in_more_than_case_stay_apart(two):
    names = ["A+", "A-", "a", "a.", "x2", "x²", "01", "1", "Masse", "Maße"]
    write_text("data/metadata.csv", "video,label\n" + "".join(f"a,{name}\n" for name in names) + "b,A\n")
    assert read_back("data")["train"][1] == ("b", ["a"])
    assert sorted(read_back("data")["train"][0][1]) == sorted(names)


def test_fractions_are_amounts_and_whole_numbers_are_on_request(two):
    write_text("data/metadata.csv", "file_name;label\na.mp4;60,5\nb.mp4;-3\n")
    assert read_back("data") == {"train": [("a", 60.5), ("b", -3)]}
    write_text("data/metadata.csv", "file_name,label\na.mp4,60.0\nb.mp4,3\n")
    assert read_back("data") == {"train": [("a", "60"), ("b", "3")]}
    assert read_back("data", problem_type="regression") == {"train": [("a", 60), ("b", 3)]}


def test_stray_files_beside_label_folders():
    root = write_label_folders("data", 2)
    expected = read_back(root)
    with tarfile.open(root / "backup.tar", "w") as archive:
        archive.add(root / "red")
    datasets.Dataset.from_dict({"x": [1]}).to_parquet(root / "red" / "embeddings.parquet")
    (root / "notes.txt").write_bytes(b"caf\xe9")
    write_text(root / "costs.csv", "item,price\ncamera,100\n")
    assert read_back(root) == expected
    assert len(expected["train"]) == 4


def test_a_datasets_table_follows_the_same_rules(two):
    columns = {
        "clip": [Path(f"data/{name}.mp4").read_bytes() for name in "ab"],
        "verb": ["run", "Run"],
        "set": ["train", "test"],
    }
    table = datasets.Dataset.from_dict(columns).cast_column("clip", datasets.Video())
    with pytest.raises(ValueError, match="--columns video=clip,label=verb"):
        load_video_dataset(table)
    data = load_video_dataset(table, columns={"label": "verb"})
    assert {name: (len(split), split.features["label"].names) for name, split in data.items()} == dict.fromkeys(
        ("train", "test"), (1, ["run"])
    )
