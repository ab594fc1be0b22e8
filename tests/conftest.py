import gc
import os
import shutil
from contextlib import chdir
from functools import cache

import datasets
import pytest
import torch
from huggingface_hub import HfApi, ModelCard, constants, get_hf_file_metadata, hf_hub_url

from hf_video_models.checkpoints.catalogue import CATALOGUE, DEFAULT_CLASSIFIER
from hf_video_models.files import download
from hf_video_models.hub import publishing
from tests.support.manual import write_users_files
from tests.support.servers import FileServer, HubStandIn
from tests.support.stock_models import save_stock
from tests.support.tiny import save_tiny
from tests.support.videos import numbered_frames, write_clips, write_encoded

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
# The command turns these off before it imports datasets, which is too late in a test process.
datasets.disable_progress_bars()
# A Parquet stream waits 5 seconds after each epoch, in case the program is about to exit.
datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0
# A timeout of weeks, which some machines set, overflows in httpcore2 2.19 when a connection is opened.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 3600)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own seed, working folder and cache, and its model code reaches no other's."""
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_VIDEO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.delenv("HF_VIDEO_DEBUG", raising=False)
    monkeypatch.setattr(download, "RETRY_PAUSES_SECONDS", (0, 0, 0))


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """50 numbered frames of 64x48 at 25 a second."""
    return write_encoded(tmp_path_factory.mktemp("video") / "video.mp4", numbered_frames(50))


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """<split>/<label>/*.mp4, where the label is the clip's colour: 8 to train on, 4 and 5 to score."""
    return write_clips(tmp_path_factory.mktemp("clips"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny model of a type. Tests must not change it."""
    root = tmp_path_factory.mktemp("tiny")

    def folder(model_type):
        if not (root / model_type).exists():
            save_tiny(model_type, root / model_type)
        return str(root / model_type)

    return folder


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """The folder, the model and the processor of a tiny stock model of a kind. Tests must not change them."""
    root = tmp_path_factory.mktemp("stock")

    @cache
    def saved(kind):
        with torch.random.fork_rng():  # the same weights, whichever test asks first
            torch.manual_seed(0)
            return str(root / kind), *save_stock(kind, str(root / kind))

    return saved


@pytest.fixture
def server():
    with FileServer() as running:
        yield running


@pytest.fixture
def hub(monkeypatch):
    with HubStandIn() as running:
        api = HfApi(endpoint=running.url, token="stand-in")
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(publishing, "HfApi", lambda: api)
        for module in ("utils.hub", "modeling_utils", "video_processing_utils"):
            monkeypatch.setattr(f"transformers.{module}.hf_api", lambda: api)
            monkeypatch.setattr(
                f"transformers.{module}.create_and_tag_model_card", lambda *args, **kwargs: ModelCard(""), raising=False
            )
        yield running


@pytest.fixture(scope="session")
def users_folder(tmp_path_factory, video, clips, tiny, stock):
    with chdir(folder := tmp_path_factory.mktemp("user")), torch.random.fork_rng():
        torch.manual_seed(0)
        write_users_files(video, clips, tiny, stock)
    return folder


@pytest.fixture
def users_files(server, users_folder, monkeypatch):
    """What the manual's examples name."""
    shutil.copytree(users_folder, ".", dirs_exist_ok=True)
    server.files[CATALOGUE[DEFAULT_CLASSIFIER].file_name] = (users_folder / "checkpoint.pth").read_bytes()
    monkeypatch.setenv("HF_VIDEO_MIRROR", server.url)


@cache
def why_the_hub_is_unreachable():
    address = hf_hub_url("microsoft/swin-tiny-patch4-window7-224", "config.json")
    try:
        get_hf_file_metadata(address, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # its kind depends on the network and on the client's version
        return repr(error)
    return None


def pytest_runtest_setup(item):
    # Trainer and the exporters collect garbage, which would walk every imported library each time.
    gc.collect()
    gc.freeze()
    if item.get_closest_marker("download") and (reason := why_the_hub_is_unreachable()):
        pytest.skip(f"the Hugging Face Hub cannot be reached: {reason}")


def pytest_unconfigure():
    gc.unfreeze()
