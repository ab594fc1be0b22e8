import hashlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import requests
import torch
from huggingface_hub import ModelCard
from torchvision.models.video import Swin3D_B_Weights, Swin3D_S_Weights, Swin3D_T_Weights

from hf_video_cli import options
from hf_video_models import convert_checkpoint, load_model, pretrained
from hf_video_models.checkpoints import convert
from hf_video_models.checkpoints.assembly import model_class_for
from hf_video_models.checkpoints.catalogue import CATALOGUE
from hf_video_models.checkpoints.fetching import fetch_release
from hf_video_models.checkpoints.labels import label_names
from tests.support.checkpoints import file_bytes, official_swin
from tests.support.commands import hf_video

NAME = "video-swin-tiny-k400"
FILE = CATALOGUE[NAME].file_name


@pytest.fixture
def mirror(server, monkeypatch):
    monkeypatch.setenv("HF_VIDEO_MIRROR", server.url)
    server.files[FILE] = file_bytes({"state_dict": official_swin()})
    return server


@pytest.mark.parametrize("release", CATALOGUE.values(), ids=CATALOGUE)
def test_each_record_makes_a_config_and_a_processor(release):
    model_class = model_class_for(release.architecture)
    config = model_class.config_class(**release.config)
    assert release.protocol.items() <= vars(model_class.video_processor_class(**release.protocol)).items()
    for labels in filter(None, (release.labels, release.likely_labels)):
        assert len(set(label_names(labels))) == config.num_labels
    assert (release.sha256_prefix or "") in release.url


def test_the_catalogue_as_a_whole():
    listed = hf_video("models", "--json").json()
    assert len(listed) == len({release.file_name for release in CATALOGUE.values()}) == 42
    assert {options.DEFAULT_CLASSIFIER, options.DEFAULT_TRACKER} <= {record["name"] for record in listed}
    assert hf_video("models").out.count("non-commercial") == 13
    for weights in (*Swin3D_T_Weights, *Swin3D_S_Weights, *Swin3D_B_Weights):
        (release,) = (release for release in CATALOGUE.values() if release.url == weights.url)
        assert label_names(release.labels) == weights.meta["categories"]
        assert release.published["top-1"] == pytest.approx(weights.meta["_metrics"]["Kinetics-400"]["acc@1"], abs=0.06)


def test_from_nothing_to_a_label_in_one_command(mirror, video):
    for _ in range(2):
        assert hf_video("classify", video, "--json").json()[0]["predictions"][0]["label"] in label_names("kinetics-400")
    assert len(mirror.requests) == 1
    card = ModelCard.load(Path(pretrained(NAME), "README.md"))
    assert (card.data.license, card.data.eval_results) == ("apache-2.0", None)
    assert "78.8" in card.text


def test_a_cut_or_corrupted_download_fails_and_then_succeeds(mirror, monkeypatch):
    whole = mirror.files[FILE]
    flipped = whole[:50_000] + bytes([whole[50_000] ^ 1]) + whole[50_001:]
    for content, promised, cause in [
        (whole[:999], len(whole), "stopped after 999"),
        (whole[:999], 999, "Cannot read"),
        (flipped, len(whole), "corrupted"),
    ]:
        mirror.files[FILE], mirror.promised[FILE] = content, promised
        with pytest.raises((OSError, ValueError), match=cause):
            pretrained(NAME)
        assert [path.name for path in Path("cache").iterdir() if path.suffix != ".lock"] == []
    monkeypatch.setitem(CATALOGUE, NAME, replace(CATALOGUE[NAME], sha256_prefix=hashlib.sha256(whole).hexdigest()[:8]))
    with pytest.raises(OSError, match="SHA-256"):
        pretrained(NAME)
    mirror.files[FILE] = whole
    assert load_model(NAME)[0].config.weights_origin == [NAME]


def test_callers_at_once_download_once(mirror, monkeypatch):
    respond = mirror.respond
    monkeypatch.setattr(mirror, "respond", lambda *request: time.sleep(0.3) or respond(*request))
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(pretrained, [NAME] * 2))) == 1
    assert len(mirror.requests) == 1


def test_without_the_file_the_error_says_what_to_do(mirror, video, monkeypatch):
    content = mirror.files.pop(FILE)
    error = hf_video("classify", video, status=1).err
    assert CATALOGUE[NAME].url in error
    assert "--model microsoft/xclip-base-patch32" in error
    Path(FILE).write_bytes(content)
    hf_video(*error.partition("run: hf-video ")[2].split())
    assert hf_video("classify", video, "--json").json()[0]["predictions"][0]["label"] in label_names("kinetics-400")
    assert "hf-video convert CSWinTT.pth" in hf_video("track", video, "--box", "9,9,9,9", status=1).err
    assert f"Did you mean {NAME}?" in hf_video("classify", video, "--model", "video-swin-tiny-k40", status=1).err


def test_unverified_label_orders_stay_numbered():
    release = CATALOGUE["video-swin-base-22k-k600"]
    torch.save(official_swin(600), release.file_name)
    assert load_model(convert_checkpoint(release.file_name, "model"))[0].config.id2label[5] == "LABEL_5"
    assert "--labels kinetics-600" in Path("model/README.md").read_text()


def test_the_cache_is_redone_when_a_record_or_a_converter_changes(mirror, monkeypatch, capsys):
    pretrained(NAME)
    monkeypatch.setitem(CATALOGUE, NAME, replace(CATALOGUE[NAME], protocol={"frame_stride": 5}))
    assert load_model(NAME)[1].frame_stride == 5
    monkeypatch.setattr(convert, "_SHARED_STEPS", ("assembly",))
    for _ in range(2):
        pretrained(NAME)
    assert len(mirror.requests) == 3
    monkeypatch.setattr(convert, "_SHARED_STEPS", ())
    del mirror.files[FILE]
    assert load_model(NAME)[1].frame_stride == 5
    assert "an earlier release converted" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's mappings")
def test_a_download_is_not_mapped_when_it_is_deleted(mirror, monkeypatch):
    """Windows would refuse to delete it."""
    assemble, mappings = convert.assemble, []
    monkeypatch.setattr(
        convert, "assemble", lambda *parts: mappings.append(Path("/proc/self/maps").read_text()) or assemble(*parts)
    )
    pretrained(NAME)
    assert FILE not in mappings[0]


def test_a_closed_bucket_gets_true_advice(mirror, monkeypatch):
    monkeypatch.setattr(mirror, "respond", lambda *request: (403, b"", 0))
    with pytest.raises(OSError, match=r"refuses access.*reported to be closed") as error:
        pretrained("mtv-base-k400")
    assert "Try again" not in str(error.value)
    assert "reported to be closed" in hf_video("models").out


def test_the_tracker_is_fetched_from_its_drive_folder(server, monkeypatch):
    """gdown talks to a stand-in for Google Drive."""
    link = '<a href="https://drive.google.com/file/d/{}/view">{}</a>'
    server.files["embeddedfolderview"] = f"<title>x</title>{link.format('a' * 33, 'results.zip')}".encode()
    send = requests.adapters.HTTPAdapter.send

    def to_the_stand_in(self, request, **options):
        request.url = server.url + request.path_url
        return send(self, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", to_the_stand_in)
    with pytest.raises(OSError, match=r"does not hold it.*hf-video convert CSWinTT\.pth"):
        pretrained("cswintt")
    server.files["embeddedfolderview"] += link.format("b" * 33, "CSWinTT.pth").encode()
    server.files["uc"], respond = b"weights", server.respond
    attachment = ("Content-Disposition", 'attachment; filename="CSWinTT.pth"'), ("Content-Type", "application/zip")
    monkeypatch.setattr(server, "respond", lambda *request: (*respond(*request), *attachment))
    assert fetch_release(CATALOGUE["cswintt"], Path(), "out").read_bytes() == b"weights"
    assert server.requests[-1] == "/uc?id=" + "b" * 33


def test_documented_label_orders_are_named():
    named = [name for name in CATALOGUE if name.startswith("timesformer") and "k400" in name] + ["video-swin-base-ssv2"]
    assert all(CATALOGUE[name].labels for name in named)
