"""The app in a real browser, started from a Space's files."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from hf_video_models.app import launching
from hf_video_models.hub.space import write_space
from tests.support.commands import hf_video

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def address(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    write_space(folder, [tiny(name) for name in ("time_sformer", "cswintt", "self_detr")], "Test")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_TEMP_DIR": str(folder / "files"),
    }
    with subprocess.Popen([sys.executable, "app.py"], cwd=folder, env=environment) as process:
        try:
            for _ in range(600):
                assert process.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def page(request):
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    address = request.getfixturevalue("address")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET) as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.route(lambda url: url.startswith("http") and not url.startswith(address), lambda route: route.abort())
        expect.set_options(timeout=60_000)
        page.goto(address)
        yield page


def upload(page, tab, path):
    page.get_by_role("tab", name=tab).click()
    with page.expect_response(lambda response: "/upload?" in response.url or response.url.endswith("/upload")):
        page.locator(f"#{tab.lower()}-video input[type=file]").set_input_files(path)
    expect(page.locator(f"#{tab.lower()}-video video")).to_be_attached()


def expect_to_play(page, selector):
    page.wait_for_function(f"document.querySelector('{selector} video')?.videoWidth > 0")


def test_each_tab_gives_its_result(page, video, tiny):
    upload(page, "Classify", video)
    page.click("#classify-run")
    best = hf_video("classify", video, "--model", tiny("time_sformer"), "--json").json()[0]["predictions"][0]
    expect(page.locator("#classify-scores h2")).to_contain_text(best["label"])
    expect(page.locator("#classify-scores")).to_contain_text(f"{best['score']:.0%}")
    expect_to_play(page, "#classify-overlay")

    for tab, command, model in (("Timeline", "timeline", "time_sformer"), ("Detect", "detect", "self_detr")):
        upload(page, tab, video)
        page.click(f"#{command}-run")
        found = hf_video(command, video, "--model", tiny(model), "--json").json()[0]
        expect(page.locator(f"#{command}-table")).to_contain_text(found.get("detections", [found])[0]["label"])
        expect(page.locator(f"#{command}-picture img")).to_be_visible()

    upload(page, "Track", video)
    frame = page.locator("#track-frame img")
    expect(frame).to_be_visible()
    for offset in (-8, 8):
        size, before = frame.bounding_box(), frame.get_attribute("src")
        frame.click(position={"x": size["width"] / 2 + offset, "y": size["height"] / 2 + offset})
        expect(frame).not_to_have_attribute("src", before)
    expect(page.locator("#track-box input")).not_to_be_empty()
    page.click("#track-run")
    expect_to_play(page, "#track-result")


def test_errors_are_readable(page):
    page.click("#classify-run")
    expect(page.get_by_text("Upload or record a video first.")).to_be_visible()
    Path("notes.mp4").write_text("no video")
    upload(page, "Classify", "notes.mp4")
    page.click("#classify-run")
    expect(page.get_by_text("Cannot read video notes.mp4: it is damaged")).to_be_visible()


def test_the_demo_listens_on_loopback_and_limits_uploads(tiny, monkeypatch):
    launched = {}
    monkeypatch.setattr("gradio.Blocks.launch", lambda self, **options: launched.update(options))
    hf_video("demo", "--model", tiny("mtv"), "--model", tiny("cswintt"), "--model", tiny("self_detr"))
    assert (launched["server_name"], launched["max_file_size"], launched["share"]) == (
        "127.0.0.1",
        launching.MAX_UPLOAD,
        False,
    )
