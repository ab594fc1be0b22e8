"""The app on loopback, and visitors to it in a real browser."""

import os
import shutil
import socket
import threading
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from hf_video_models import launch_app
from hf_video_models.app import visits
from tests.support.browser import Visitor
from tests.support.stock_models import save_object_detector
from tests.support.tiny import save_colour_judge

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = ["disable-background-networking", "disable-component-update", "disable-sync", "no-first-run", "disable-quic"]
FAKE_CAMERA = ["use-fake-device-for-media-stream", "use-fake-ui-for-media-stream"]


@pytest.fixture(scope="session")
def judge(tmp_path_factory):
    return save_colour_judge(tmp_path_factory.mktemp("models") / "judge")


@pytest.fixture(scope="module")
def address(judge, tiny, stock, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    models = [judge, tiny("time_sformer"), stock("xclip")[0], tiny("cswintt"), tiny("self_detr")]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(folder / "files"))
        app = launch_app(models, port=port, block=False, device="cpu", detector=save_object_detector(folder / "detr"))
        yield f"http://127.0.0.1:{port}"
        app.close()


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    flags = [f"--{flag}" for flag in QUIET + FAKE_CAMERA]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as running:
        expect.set_options(timeout=60_000)
        yield running


@pytest.fixture
def arrive(browser, address, request):
    """Opens the page for one more visitor. With APP_SCREENSHOTS set to a folder, each test leaves pictures there."""
    visitors = []

    def opened(width=1200, height=900):
        visitors.append(Visitor(browser.new_page(viewport={"width": width, "height": height}), address))
        return visitors[-1]

    yield opened
    for number, visitor in enumerate(one for one in visitors if not one.page.is_closed()):
        if folder := os.environ.get("APP_SCREENSHOTS"):
            visitor.page.screenshot(path=f"{folder}/{request.node.name}-{number}.png", full_page=True)
        visitor.page.close()


@pytest.fixture
def visitor(arrive):
    return arrive()


class Gate:
    """While it is shut, a job that takes turns stays half way through. `held` are the jobs that have come to it."""

    def __init__(self):
        self.held, self.is_open = [], threading.Event()

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)


@pytest.fixture
def gate(monkeypatch):
    shut, progress = Gate(), visits.Job._progress

    def held(job, done, total):
        if 2 * done >= total and len(job.inputs) > 1 and not shut.is_open.is_set():
            shut.held.append(job)
            while not shut.is_open.wait(0.02):
                progress(job, done, total)
        progress(job, done, total)

    monkeypatch.setattr(visits.Job, "_progress", held)
    yield shut
    shut.is_open.set()
