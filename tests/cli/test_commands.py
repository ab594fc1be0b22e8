import csv
import errno
import json
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from transformers import PreTrainedModel, pipeline

from hf_video_cli.options import parse_settings
from hf_video_models import VideoReader, extras
from hf_video_models.checkpoints.labels import label_settings
from hf_video_models.checkpoints.model_card import save_model_folder
from hf_video_models.files.outputs import output_file
from hf_video_models.models.base.clip_processor import ClipProcessor
from hf_video_models.models.base.feature_files import Features
from hf_video_models.reports import track_files
from tests.support.commands import hf_video, python
from tests.support.tiny import BOX, QUICK_TO_EXPORT, save_tiny, tiny_model, tiny_processor
from tests.support.videos import write_sequences

BOX_OPTION = ("--box", ",".join(map(str, BOX)))


def test_help_and_usage_errors_import_nothing_heavy():
    program = (
        "import sys; sys.modules['torch'] = sys.modules['numpy'] = None; from hf_video_cli.main import main; main()"
    )
    assert "classify" in python("-c", program, "--help").out
    assert "--precision" in python("-c", program, "track", "a.mp4", "--precison", "int8", status=2).err
    assert "KEY=VALUE" in python("-c", program, "train", "a", "b", "c", "--set", "x", status=2).err


def test_settings_as_people_type_them():
    typed = [
        "a=1e-4",
        "b=True",
        "c=8,7,7",
        "d=(.5, 1)",
        "e=[[2,8,8]]",
        "f=none",
        "g=None",
        "num-frames = 8",
        "h=run, walk",
    ]
    assert list(parse_settings(typed).values()) == [
        1e-4,
        True,
        [8, 7, 7],
        [0.5, 1],
        [[2, 8, 8]],
        "none",
        None,
        8,
        ["run", "walk"],
    ]


def test_classify_equals_the_pipeline_and_survives_a_bad_file(tiny, clips):
    shutil.copytree(clips / "test", "videos")
    Path("videos/blue/bad.mp4").write_text("no video")
    outcome = hf_video("classify", "videos", "missing.mp4", "--model", tiny("time_sformer"), "--json", status=1)
    records, classify = outcome.json(), pipeline("video-classification", model=tiny("time_sformer"))
    assert ["error" in record for record in records] == [True] + [False] * 5 + [True]
    assert "bad.mp4" in outcome.err
    for record in records[1:-1]:
        assert record["predictions"] == [pytest.approx(one, abs=1e-6) for one in classify(record["video"])]
    assert (
        "blue 2.mp4"
        in hf_video("classify", "videos", "--model", tiny("time_sformer"), "--precision", "bfloat16", status=1).out
    )


def test_classify_resumes_from_its_results(tiny, clips, monkeypatch):
    command, read, grey_levels = (
        ("classify", clips / "test", "--json", "--results", "results.jsonl", "--model"),
        [],
        ClipProcessor.grey_levels,
    )
    expected = hf_video(*command, tiny("mtv")).json()
    lines = Path("results.jsonl").read_text().splitlines(keepends=True)
    Path("results.jsonl").write_text("".join(lines[:2]) + lines[2][:40])
    monkeypatch.setattr(
        ClipProcessor,
        "grey_levels",
        lambda self, reader: read.append(reader) or grey_levels(self, reader),
    )
    assert hf_video(*command, tiny("mtv")).json() == expected
    assert (len(read), Path("results.jsonl").read_text()) == (3, "".join(lines))
    assert "something other" in hf_video(*command, tiny("video_swin"), status=1).err
    Path("results.jsonl").write_text("my notes")
    hf_video(*command, tiny("mtv"), status=1)
    assert Path("results.jsonl").read_text() == "my notes"


def test_evaluate_resumes_from_its_results(tiny, clips):
    for model, data in ((tiny("mtv"), clips), (tiny("cswintt"), write_sequences(Path("data")))):
        results = f"{Path(model).name}.jsonl"
        first, second = (
            hf_video("evaluate", model, data, "--results", results, "--plot", "plot.svg").out for _ in range(2)
        )
        assert first == second
        assert len(Path(results).read_text().splitlines()) in (3, 5)


def test_track_outputs(tiny, video):
    command = ("track", video, "--model", tiny("cswintt"), "--start-frame", 40, *BOX_OPTION)
    results = hf_video(*command, "--json", "--output", "boxes.json").json()
    assert results == json.loads(Path("boxes.json").read_text())
    assert [one["frame"] for one in results] == list(range(40, 50))
    assert len(hf_video(*command).out.splitlines()) == 11
    hf_video(*command, "--output", "a_001.txt", "--format", "got10k")
    np.testing.assert_allclose(np.loadtxt("a_001.txt", delimiter=","), [one["box"] for one in results], atol=1e-3)
    assert len(np.loadtxt("a_time.txt")) == 10
    hf_video(*command, "--box", "30 20 9 9", "--output", "b.txt")
    assert Path("b.2.txt").read_text().startswith("30,20,9,9\n")
    for name in ("boxes.mp4", "boxes.webm"):
        hf_video(*command, "--output", name)
        reader = VideoReader(name)
        assert (len(reader), reader.width, reader.fps) == (10, 64, 25)
        assert reader.frames_at([0])[0, 1, BOX[1] + 15, 22:30].float().mean() > 150  # yellow on red


def test_labels_stay_text(video):
    names = ['=HYPERLINK("x"), 中', "<b>[red]*a*</b> --> \x1b[2J|b"]
    save_tiny("self_detr", "model", **label_settings(names))
    command = ("detect", video, "--model", "model", "--output")
    table = hf_video(*command, "found.csv").out
    assert "<b>[red]*a*</b>" in table
    assert "\x1b" not in table
    assert {row["label"] for row in csv.DictReader(Path("found.csv").read_text().splitlines())} == {
        f"'{names[0]}",
        names[1],
    }
    hf_video(*command, "found.vtt", "--nms", "soft")
    subtitles = Path("found.vtt").read_text()
    assert subtitles.startswith("WEBVTT\n\n00:00:00.")
    assert "&lt;b&gt;[red]*a*&lt;/b&gt; --&gt;" in subtitles
    assert "&#60;b&#62;&#91;red&#93;&#42;a" in Path("model/README.md").read_text()
    save_tiny("video_swin", "other", **label_settings([r"$\broken{$", r"$\frac$"]))
    hf_video("timeline", video, "--model", "other", "--output", "timeline.png")
    assert Path("timeline.png").exists()


def test_video_level_labels(tiny, video):
    Path("labels.json").write_text(hf_video("classify", video, "--model", tiny("mtv"), "--top-k", 1, "--json").out)
    hf_video("detect", video, "--model", tiny("self_detr"), "--video-labels", "labels.json", "--output", "found.json")
    assert len({one["label"] for one in json.loads(Path("found.json").read_text())[0]["detections"]}) == 1


def test_mistakes_get_one_line(tiny, video, clips, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    mistakes = [
        (("classify", video, "--model", tiny("cswintt")), "is a cswintt model, but this needs"),
        (("track", video, "--model", tiny("mtv"), *BOX_OPTION), "needs one of: cswintt"),
        (("track", video, "--model", tiny("cswintt"), "--box", "500,5,9,9"), "outside the picture of 64x48"),
        (("embed", video, "--model", tiny("cswintt"), "--output", "out"), "Features come from a classifier"),
        (("classify", video, "--model", video), "Convert it first"),
        (("classify", video, "--model", clips), "no config.json"),
        (("classify", video, "--model", tiny("mtv"), "--device", "gpu"), "not available"),
        (("classify", video, "--model", tiny("mtv"), "--crops", 2), "one of 1, 3"),
        (("classify", video, "--model", tiny("video_swin"), "--token-merging", 0.1), "TimeSformer and MTV"),
        (("train", tiny("mtv"), clips, "out", "--set", "learning_rte=1"), "Did you mean learning_rate"),
        (("train", tiny("mtv"), clips, "out", "--set", "learning_rate=fast"), "learning_rate"),
        (("train", tiny("mtv"), clips, "out", "--recipe", "mtvv"), "Did you mean mtv"),
        (("train", tiny("mtv"), clips / "train" / "red", "out"), "no labelled videos"),
        (("init", "video_swine", "out", "--from", clips), "Did you mean video_swin"),
        (("init", "self_detr", "out", "--set", "dropout=much"), "dropout"),
        (("evaluate", tiny("mtv"), clips, "--split", "other"), "no split 'other'"),
        (("export", tiny("mtv"), "out.onnx"), 'pip install ".[onnx]"'),
    ]
    for command, advice in mistakes:
        lines = hf_video(*command, status=1).err.strip().splitlines()
        assert [advice in line for line in lines] == [True], lines
    assert "is an input" in hf_video("track", video, *BOX_OPTION, "--output", video, status=1).err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=["full disk", "Ctrl-C"]
)
def test_a_fault_leaves_the_old_output(fault, tiny, video, monkeypatch):
    import onnx_ir

    import_module("onnxscript")  # imported later, it would keep the failing function for good

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def failing_after(owner, name):
        original = getattr(owner, name)

        def fail(*args, **kwargs):
            original(*args, **kwargs)
            raise fault

        monkeypatch.setattr(owner, name, fail)

    shutil.copytree(tiny("mtv"), "model")
    hf_video("embed", video, "--model", "model", "--output", "features")
    for name in ("a.mp4", "a.onnx"):
        with output_file(name) as staged:
            staged.write_text("old")
    shallow = save_tiny("time_sformer", "shallow", **QUICK_TO_EXPORT)
    swin, tracker, before = tiny("video_swin"), tiny("cswintt"), contents()
    for owner, name in (
        (PreTrainedModel, "save_pretrained"),
        (track_files, "write_video"),
        (Features, "save"),
        (onnx_ir, "save"),
    ):
        failing_after(owner, name)
    for command in (
        ("init", "video_swin", "model", "--from", swin, "--overwrite"),
        ("init", "video_swin", "new", "--from", swin),
        ("track", video, "--model", tracker, *BOX_OPTION, "--output", "a.mp4"),
        ("embed", video, "--model", swin, "--output", "features"),
        ("export", shallow, "a.onnx"),
    ):
        said = hf_video(*command, status=1 if isinstance(fault, OSError) else 130).err
        assert ("No space left" in said) == isinstance(fault, OSError)
    model = tiny_model("video_swin")
    for save in (
        lambda: save_model_folder(model, tiny_processor(model), "model"),
        lambda: model.save_pretrained("model"),
    ):
        with pytest.raises(type(fault)):
            save()
    assert contents() == before
    assert not Path("new").exists()
