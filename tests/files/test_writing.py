"""We replace only what we wrote, never an input, and leak nothing private."""

import json
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from hf_video_models import VideoTrainer, load_model, load_video_dataset, publish, train_model
from hf_video_models.files.locks import locked
from tests.support.commands import hf_video, succeeds_in_a_fork
from tests.support.data import write_text
from tests.support.tiny import BOX, save_tiny
from tests.support.videos import write_distinct, write_label_folders

CARD = "---\nlicense: cc-by-4.0\npipeline_tag: video-classification\n---\n# My clips\n"
TRACK = ("--box", ",".join(map(str, BOX)))


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refused(cause, *command, **settings):
    before = contents()
    assert cause in hf_video(*command, status=1, **settings).err
    assert contents() == before


def test_only_our_own_unchanged_outputs_are_replaced(tiny, video, clips):
    commands = {
        "a.csv": ("timeline", video, "--model", tiny("mtv"), "--output"),
        "b.json": ("detect", video, "--model", tiny("self_detr"), "--output"),
        "c.txt": ("track", video, "--model", tiny("cswintt"), "--start-frame", 48, *TRACK, "--output"),
        "d.png": ("explain", video, "--model", tiny("video_swin"), "--output"),
        "e.svg": ("evaluate", tiny("mtv"), clips, "--plot"),
    }
    for name, command in commands.items():
        Path(name).touch()
        for _ in range(2):
            hf_video(*command, name)
        Path(name).write_bytes(Path(name).read_bytes() + b"my note")
        refused("was not written by", *command, name)
    refused("was not written by", "export", tiny("mtv"), write_text("f.onnx", "another model"))
    write_text("g.2.txt", "my boxes")
    refused("was not written by", *commands["c.txt"], "g.txt", *TRACK)


def test_an_input_is_never_replaced(tiny, video, clips):
    model = shutil.copytree(tiny("video_swin"), "model")
    track = ("--model", tiny("cswintt"), *TRACK, "--output", "ours.mp4")
    hf_video("track", video, "--start-frame", 48, *track)
    Path("link.mp4").symlink_to("ours.mp4")
    refused("is an input", "track", "link.mp4", *track)
    refused("was not written by", "timeline", video, "--model", model, "--output", "model/config.json")
    refused("something other", "classify", video, "--model", model, "--results", "model/model.safetensors")
    refused("is an input", "detect", video, "--model", tiny("self_detr"), "--results", "a.json", "--output", "a.json")
    shutil.copy(video, "model.mp4")
    refused("was not written by", "embed", "model.mp4", "--model", model, "--output", model)
    refused("is an input", "train", model, clips, "./model/", "--overwrite")
    refused("is an input", "init", "video_swin", model, "--from", model, "--overwrite")
    refused("is an input", "convert", "model/model.safetensors", model, "--overwrite")
    hf_video("train", model, clips, "run", max_steps=1)
    refused("is an input", "train", "run/checkpoint-1", clips, "run", "--overwrite", max_steps=1)


@pytest.mark.parametrize(
    "name", ["config.json", "model.safetensors", "preprocessor_config.json", "checkpoint-500/notes.txt"]
)
def test_another_projects_files_survive_overwrite(name, tiny, clips):
    write_text(f"runs/{name}", '{"model_type": "bert"}')
    refused("was not written by", "train", tiny("mtv"), clips, "runs", "--overwrite", max_steps=1)
    model, processor = load_model(tiny("mtv"))
    with pytest.raises(FileExistsError):
        trainer = VideoTrainer(model, None, None, load_video_dataset(clips)["train"], None, processor)
        trainer.args.output_dir = "runs"
        trainer.train() if "checkpoint" in name else trainer.save_model()
    assert list(contents("runs")) == [Path("runs", name)]


def test_a_checkpoint_kept_under_another_name_is_the_users(tiny, clips):
    hf_video("train", tiny("mtv"), clips, "run", max_steps=1)
    shutil.copytree("run/checkpoint-1", "run/checkpoint-best")
    refused("was not written by", "train", tiny("mtv"), clips, "run", "--overwrite", max_steps=2)


def test_a_card_is_replaced_only_until_it_is_edited(tiny):
    def init(**settings):
        hf_video("init", "video_swin", "model", "--from", tiny("video_swin"), "--overwrite", **settings)

    init()
    init(num_frames=2)
    assert ("frames | 2 |" in Path("model/README.md").read_text(), Path("model/MODEL_CARD.md").exists()) == (
        True,
        False,
    )
    for own in (Path("model/README.md").read_text().replace("Limits", "My limits"), CARD):
        write_text("model/README.md", own)
        init(num_frames=6)
        assert Path("model/README.md").read_text() == own
        assert "frames | 6 |" in Path("model/MODEL_CARD.md").read_text()
    assert publish("model", "me/model", dry_run=True)[0]["files"]["README.md"] > 1000


def test_features_of_another_video_of_the_same_name_survive(tiny):
    write_distinct("monday/camera.mp4", "tuesday/camera.mp4")
    options = ("--model", tiny("mtv"), "--output", "features")
    hf_video("embed", "monday", *options)
    refused("features of another video", "embed", "tuesday", *options)
    before = contents("features")
    hf_video("embed", shutil.move("monday", "archive"), *options)
    assert contents("features") == before


def test_an_output_in_use_is_locked(tiny, video, clips):
    commands = [
        ("train", tiny("mtv"), clips, "out"),
        ("init", "mtv", "out", "--from", tiny("mtv")),
        ("embed", video, "--model", tiny("mtv"), "--output", "out"),
        ("classify", video, "--model", tiny("mtv"), "--results", "all.jsonl"),
    ]
    with locked("out"), locked("out"), locked("all.jsonl", is_folder=False), ThreadPoolExecutor(1) as other:
        for command in commands:
            other.submit(refused, "in use", *command).result()
    assert not list(Path().iterdir())


@pytest.mark.parametrize("settings", [{}, {"save_strategy": "no", "eval_strategy": "no", "max_steps": 1}], ids=str)
def test_a_diverged_run_fails_and_replaces_nothing(settings, tiny, clips):
    before = contents(shutil.copytree(tiny("video_swin"), "model"))
    wild = {"optim": "sgd", "learning_rate": 1e30, "max_grad_norm": 0, "warmup_steps": 0}
    assert (
        "diverged"
        in hf_video("train", tiny("video_swin"), clips, "model", "--overwrite", status=1, **wild | settings).err
    )
    assert contents("model") == before


def test_weights_that_are_not_finite_give_no_answer(video):
    model, _ = load_model(save_tiny("mtv", "model"))
    model.classifier.bias.data[0] = torch.nan
    with pytest.raises(ValueError, match="not finite"):
        model.save_pretrained("model")
    weights = load_file("model/model.safetensors")
    save_file(weights | {"classifier.bias": model.classifier.bias.data}, "model/model.safetensors")
    refused("not finite", "timeline", video, "--model", "model")
    save_file({name: tensor * 1e30 for name, tensor in weights.items()}, "model/model.safetensors")
    assert "not finite" in hf_video("classify", video, "--model", "model", "--json", status=1).json()[0]["error"]


def test_urls_keep_their_secrets_and_their_own_names(tiny, server):
    write_distinct("red.mp4")
    url = server.serve("clip.mp4", Path("red.mp4").read_bytes())
    urls = [f"{url}?id={number}&key=SECRET" for number in range(2)]
    write_text("list.csv", "video,label\n" + "".join(f"{one},red\n" for one in urls))
    said = [
        hf_video("classify", *urls, "--model", tiny("mtv"), "--results", "out/a.jsonl", "--json"),
        hf_video("detect", *urls, "--model", tiny("self_detr"), "--output", "out/b.csv", "--json", threshold=0),
        hf_video("embed", *urls, "--model", tiny("mtv"), "--output", "out", "--json"),
        hf_video("timeline", urls[0], "--model", tiny("mtv"), "--output", "out/c.csv"),
        hf_video("evaluate", tiny("mtv"), "list.csv", "--results", "out/d.jsonl", "--json"),
    ]
    for outcome in said[:3]:
        assert [record["video"] for record in outcome.json()] == [url, f"{url} (2)"]
    assert f"{url} (2)" in Path("out/b.csv").read_text()
    assert "SECRET" not in repr([said, contents("out")])


def test_video_labels_are_not_shared_by_videos_of_one_name(tiny):
    write_distinct("a/clip.mp4", "b/clip.mp4")
    command = ("detect", "a", "b", "--model", tiny("self_detr"), "--video-labels", "labels.json", "--json")
    write_text(
        "labels.json",
        json.dumps([{"video": f"{name}/clip.mp4", "predictions": [{"label": name, "score": 1}]} for name in "ab"]),
    )
    assert [{one["label"] for one in record["detections"]} for record in hf_video(*command).json()] == [{"a"}, {"b"}]
    write_text("labels.json", '{"clip": {"a": 1}}')
    assert all("error" in record for record in hf_video(*command, status=1).json())


def test_no_local_path_reaches_a_model_folder(tiny, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    write_label_folders("client-secret/clips", 2)
    shutil.copytree(tiny("video_swin"), "client-secret/start")
    for number, root in enumerate(("~/client-secret", "client-secret")):
        train_model(f"{root}/start", f"{root}/clips", f"~/model{number}", max_steps=1, save_strategy="no")
        assert b"client-secret" not in b"".join(contents(f"model{number}").values())
    assert not Path("~").exists()


@pytest.mark.parametrize("share", [0.5, 1.5], ids=["weights", "optimiser"])
def test_a_full_disk_is_one_line(share, clips):
    start = save_tiny("video_swin", "start", embed_dim=32)

    def train():
        torch.set_num_threads(1)
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        limit = int(share * Path(start, "model.safetensors").stat().st_size)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        said = hf_video("train", start, clips, "model", max_steps=1, status=1).err
        assert "Error: Cannot write" in said or "File too large" in said

    assert succeeds_in_a_fork(train)
    assert not Path("model/config.json").exists()
    hf_video("train", start, clips, "model", max_steps=1)
