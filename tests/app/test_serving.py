"""The app's HTTP endpoints, and how it is started."""

import os
import shutil
import socket
import subprocess
import sys
import time

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from hf_video_models.hub.space import write_space
from tests.support.commands import hf_video
from tests.support.manual import blocks
from tests.support.shared import ROOT


def test_the_endpoints_answer_as_the_commands_do(address, video, judge, tiny):
    client, file = Client(address, verbose=False), handle_file(str(video))
    named = client.view_api(return_format="dict")["named_endpoints"]
    assert set(named) == {"/classify", "/timeline", "/search", "/track", "/detect"}
    expected = hf_video("classify", video, "--model", judge, "--json").json()[0]["predictions"]
    assert client.predict(file, api_name="/classify") == [pytest.approx(one, abs=1e-5) for one in expected]
    expected = hf_video("timeline", video, "--model", judge, "--merge", "--json").json()
    assert client.predict(file, api_name="/timeline") == [pytest.approx(one, abs=1e-5) for one in expected]
    expected = hf_video("detect", video, "--model", tiny("self_detr"), "--json").json()[0]["detections"]
    assert client.predict(file, api_name="/detect") == [pytest.approx(one, abs=1e-5) for one in expected]
    assert len(client.predict(file, None, "20,10,16,16", api_name="/track")) == 50
    assert client.predict(file, None, "a dog", api_name="/search")[0]["label"] == "a dog"


def test_typed_labels_are_never_a_file_on_the_server(address, video, tmp_path):
    (tmp_path / "private.txt").write_text("one\ntwo\n")
    client = Client(address, verbose=False)
    with pytest.raises(AppError, match="at least two"):
        client.predict(handle_file(str(video)), "xclip", str(tmp_path / "private.txt"), api_name="/classify")


def test_the_demo_listens_on_loopback_and_limits_uploads(tiny, video, monkeypatch):
    launched = {}
    monkeypatch.setattr("gradio.Blocks.launch", lambda self, **options: launched.update(options))
    hf_video("demo", "--model", tiny("mtv"), "--model", tiny("cswintt"), "--example", video)
    assert (launched["server_name"], launched["max_file_size"], launched["share"]) == ("127.0.0.1", "200mb", False)


def test_a_spaces_files_run(judge, video, tmp_path):
    write_space(tmp_path, [judge], "Test")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port), "GRADIO_TEMP_DIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "app.py"], env=os.environ | settings) as process:
        try:
            for _ in range(600):
                assert process.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            answer = Client(f"http://127.0.0.1:{port}").predict(handle_file(str(video)), api_name="/classify")
        finally:
            process.kill()
    assert {one["label"] for one in answer} == {"blue", "red"}


def test_the_manuals_clients(address, video, capsys):
    shutil.copy(video, "clip.mp4")
    (program,), (script,) = (blocks(ROOT / "docs/app.md", language) for language in ("py", "bash"))
    exec(program.replace("http://127.0.0.1:7860", address), {})
    assert "'label': 'red'" in capsys.readouterr().out
    done = subprocess.run(["bash", "-ec", script.replace("http://127.0.0.1:7860", address)], capture_output=True)
    assert b"event: complete" in done.stdout and b'"label": "red"' in done.stdout
