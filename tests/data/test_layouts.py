import io
import json
import shutil
import tarfile
from pathlib import Path

import datasets
import numpy as np
import pytest
from PIL import Image

from hf_video_models import load_model, load_video_dataset
from hf_video_models.data import action_rows, hub_data
from hf_video_models.data.sequences import read_boxes
from tests.support.commands import hf_video
from tests.support.videos import moving_square, write_frames, write_untrimmed


def make_layout(layout, clips):
    root = Path(shutil.copytree(clips / "train", "data"))
    (root / ".DS_Store").write_text("")
    (root / "red" / "._red 0.mp4").write_text("")
    items = [(path.relative_to(root).as_posix(), path.parent.name) for path in sorted(root.glob("*/[!.]*.mp4"))]
    lines = {
        "metadata.csv": ["file_name,label", *(f"{path},{label}" for path, label in items)],
        "metadata.jsonl": [json.dumps({"file_name": path, "labels": [label, "colour"]}) for path, label in items],
        "labels.csv": [
            "video,start,end,label",
            *(f"{path},{start},{start + 0.16},{label}" for path, label in items for start in (0, 0.16)),
        ],
        "train.txt": [f"{path} {int(label == 'red')}" for path, label in items],
    }
    if layout in lines:
        (root / layout).write_text("\n".join(lines[layout]))
    elif layout == "frame folders":
        for path, _ in items:
            write_frames(root / path, (root / path).with_suffix(""))
            (root / path).unlink()
    elif layout.startswith("webdataset"):
        with tarfile.open(root / "train-0.tar", "w") as shard:
            for number, (path, label) in enumerate(items):
                extra = (
                    {"json": json.dumps({"label": label})} if "json" in layout else {"cls": str(int(label == "red"))}
                )
                for suffix, content in {
                    "mp4": (root / path).read_bytes(),
                    **{key: text.encode() for key, text in extra.items()},
                }.items():
                    entry = tarfile.TarInfo(f"{number}.{suffix}")
                    entry.size = len(content)
                    shard.addfile(entry, io.BytesIO(content))
        for label in ("red", "blue"):
            shutil.rmtree(root / label)
    elif layout in ("parquet", "saved", "hub"):
        columns = {"clip": [(root / path).read_bytes() for path, _ in items], "class": [label for _, label in items]}
        table = datasets.Dataset.from_dict(columns).cast_column("clip", datasets.Video())
        table.save_to_disk("saved") if layout == "saved" else table.to_parquet(root / "train-0.parquet")
        return {"parquet": "data/*.parquet", "saved": "saved", "hub": "someone/clips"}[layout]
    return "data"


@pytest.mark.parametrize(
    "layout",
    [
        "label folders",
        "frame folders",
        "metadata.csv",
        "metadata.jsonl",
        "labels.csv",
        "train.txt",
        "webdataset",
        "webdataset json",
        "parquet",
        "saved",
        "hub",
    ],
)
def test_each_layout_trains(layout, clips, tiny, monkeypatch):
    source = make_layout(layout, clips)
    if layout == "hub":
        on_the_hub = {"someone/clips": {"path": "parquet", "data_files": "data/train-0.parquet", "cache_dir": "cache"}}
        monkeypatch.setattr(
            hub_data, "load_dataset", lambda name, **options: datasets.load_dataset(**on_the_hub[name], **options)
        )
    hf_video(
        "train",
        tiny("video_swin"),
        source,
        "model",
        num_train_epochs=8,
        learning_rate=0.02,
        save_strategy="no",
        eval_strategy="no",
    )
    scores = hf_video("evaluate", "model", source, "--include-trained", "--json").json()
    assert (scores["accuracy"], scores["videos"]) == (1, 16 if layout == "labels.csv" else 8)
    assert (
        (load_model("model")[0].config.problem_type == "multi_label_classification")
        == (layout == "metadata.jsonl")
        == ("map" in scores)
    )


def test_detection_layouts_agree_and_faults_are_reported(monkeypatch):
    said = []
    monkeypatch.setattr(action_rows.logger, "warning", said.append)
    write_untrimmed(Path("data"), 2)
    spans = [([0.5, 1.5], "run"), (["2", "3.25"], "jump"), ([1, 1], "run"), ([9, 10], "run"), ([0, 1], "Ambiguous")]
    database = {
        "long0": {
            "subset": "Validation",
            "duration": "4",
            "frame": 100,
            "annotations": [{"segment": span, "label": name} for span, name in spans],
        },
        "long1": {"subset": "Validation", "duration": 4, "annotations": []},
        "long2": {"subset": "Test", "annotations": []},
    }
    Path("a.json").write_text(json.dumps({"database": database}))
    Path("b.csv").write_text(
        "Video;Start (s);End (s);Action\nlong0.mp4;0,5;0:01.5;run\nLONG0;0:00:02;0:00:03,25;jump\nlong1.mp4;;;\n"
    )
    for source in ("a.json", "b.csv"):
        train = load_video_dataset(source, videos="data", validation_fraction=0)["train"]
        assert [(Path(row["video"]["path"]).name, row["segments"], row["labels"]) for row in train] == [
            ("long0.mp4", [[0.5, 1.5], [2, 3.25]], [1, 0]),
            ("long1.mp4", [], []),
        ]
    assert said == [
        "1 segments are empty and were dropped: long0 (1).",
        "1 segments lie outside their video and were dropped: long0 (1).",
    ]


@pytest.mark.parametrize(
    ("record", "settings", "step"),
    [
        ({"duration": 8}, {}, 0.2),
        ({"fps": 20}, {"feature_stride": 4, "feature_offset": 2}, None),
        ({"duration": 8, "info": 5}, {}, 0.2),
    ],
    ids=["resized", "ActionFormer", "TadTR"],
)
def test_training_on_feature_files(record, settings, step):
    Path("data").mkdir()
    np.save("data/a.npy", np.random.default_rng(0).random((40, 6)))
    Path("data/actions.json").write_text(
        json.dumps({"database": {"a": record | {"annotations": [{"segment": [1, 3], "label": "x"}]}}})
    )
    if "info" in record:
        Path("data/ft_info.json").write_text(json.dumps({"a": {"feature_fps": 5}}))
    hf_video(
        "init", "self_detr", "start", feature_size=6, hidden_size=32, intermediate_size=8, window_steps=16, **settings
    )
    hf_video("train", "start", "data", "model", max_steps=1)
    assert load_model("model")[1].step_seconds == step
    found = hf_video("detect", "data", "--model", "model", "--threshold", "0", "--json", feature_fps=20).json()[0][
        "detections"
    ]
    assert 7 < max(one["end"] for one in found) <= 8 + 1e-9


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3.5,4\n\nnan,nan,nan,nan\n",
        "x\ty\tw\th\r\n1\t2\t3,5\t4\r\n0 0 0 0",
        "1, 2, 4.5, 2, 4.5, 6, 1, 6,\n5;5;0;0\n",
    ],
)
def test_ground_truth_files(text):
    Path("truth.txt").write_text(text)
    np.testing.assert_array_equal(read_boxes(Path("truth.txt")), [[1, 2, 3.5, 4], [np.nan] * 4])


def test_a_faulty_first_box_is_not_taken_for_a_title():
    Path("truth.txt").write_text("#N/A,2,3,4\n1,2,3,4\n")
    with pytest.raises(ValueError, match="line 1"):
        read_boxes(Path("truth.txt"))


def test_benchmark_folders(tiny):
    frames, boxes = moving_square(8)
    lines = [",".join(map(str, box)) for box in boxes]
    layouts = {
        "otb/Jogging": (
            "img",
            {"groundtruth_rect.1.txt": lines, "groundtruth_rect.2.txt": lines, "groundtruth_rect.3.txt": []},
        ),
        "otb/Diving": ("img", {"groundtruth_rect.txt": lines[:6]}),
        "otb/Tiger1": ("img", {"groundtruth_rect.txt": lines}),
        "lasot/cat/cat-1": (
            "img",
            {
                "groundtruth.txt": lines,
                "full_occlusion.txt": ["0,1,0,0,0,0,0,0"],
                "out_of_view.txt": ["0,0,0,0,0,0,0,1"],
            },
        ),
        "got/train/GOT_1": (
            "",
            {"groundtruth.txt": lines, "cover.label": list("88088888"), "absence.label": list("00100000")},
        ),
        "got/val/GOT_2": ("", {"groundtruth.txt": lines}),
    }
    for name, (pictures, files) in layouts.items():
        Path(name, pictures).mkdir(parents=True)
        for number, frame in enumerate(frames + len(name)):
            Image.fromarray(frame).save(Path(name, pictures, f"{number + 1:04}.jpg"))
        for file, content in files.items():
            Path(name, file).write_text("\n".join(content))

    def summary(source):
        data = load_video_dataset(source, validation_fraction=0)
        return {
            (split, row["name"]): (row["first_frame"], int(np.isfinite(row["boxes"]).all(1).sum()))
            for split in data
            for row in data[split]
        }

    assert summary("otb") == {
        ("train", "Diving"): (0, 6),
        ("train", "Jogging.1"): (0, 8),
        ("train", "Jogging.2"): (0, 8),
        ("train", "Tiger1"): (5, 3),
    }
    assert summary("lasot") == {("train", "cat-1"): (0, 6)}
    assert summary("got") == {("train", "GOT_1"): (0, 7), ("validation", "GOT_2"): (0, 8)}
    for source in ("otb", "lasot", "got"):
        hf_video("train", tiny("cswintt"), source, f"{source}-model", max_steps=1)
    Path("got/train/GOT_1/00009.jpg").write_bytes(Path("got/train/GOT_1/0001.jpg").read_bytes())
    assert "9 frames but 8 boxes" in hf_video("train", tiny("cswintt"), "got", "other", status=1).err
