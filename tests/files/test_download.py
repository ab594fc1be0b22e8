import io
import signal
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest
from huggingface_hub import constants

from hf_video_models import VideoError, VideoReader
from hf_video_models.files.download import DownloadError, download
from tests.support.servers import LocalServer

CONTENT = bytes(range(256)) * 40


class Scripted(LocalServer):
    def __init__(self, respond):
        self.respond = lambda *request: respond(self)


def fetched(server):
    file = io.BytesIO()
    download(f"{server.url}/file?key=secret", file)
    return file.getvalue()


def in_pieces(server, content=CONTENT, version='"1"'):
    """Each answer breaks off after 1000 bytes."""
    is_resumed = "Range" in server.headers and server.headers["If-Range"] == version
    start = int(server.headers["Range"][6:-1]) if is_resumed else 0
    part = ("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
    return 206 if is_resumed else 200, content[start : start + 1000], len(content) - start, ("ETag", version), part


def test_a_broken_transfer_goes_on_where_it_stopped():
    with Scripted(in_pieces) as server:
        assert (fetched(server), len(server.requests)) == (CONTENT, 11)


def test_a_file_that_changes_meanwhile_is_not_mixed():
    with Scripted(lambda own: in_pieces(own, *([CONTENT[::-1], '"2"'] if len(own.requests) > 1 else []))) as server:
        assert fetched(server) == CONTENT[::-1]


def test_a_busy_server_and_one_without_ranges():
    answers = [(503, b"", 0), (200, CONTENT[:99], len(CONTENT)), (200, CONTENT, len(CONTENT))]
    with Scripted(lambda own: answers[len(own.requests) - 1]) as server:
        assert fetched(server) == CONTENT


@pytest.mark.parametrize(
    ("status", "content", "cause", "requests"),
    [(403, b"", "refuses access", 1), (200, b"\n<!DOCTYPE html><p>Sign in", "web page", 1), (500, b"", "HTTP 500", 4)],
)
def test_the_cause_is_named_without_the_secret(status, content, cause, requests):
    with (
        Scripted(lambda _: (status, content, len(content))) as server,
        pytest.raises(DownloadError, match=cause) as error,
    ):
        fetched(server)
    assert len(server.requests) == requests
    assert "secret" not in str(error.value)


def test_offline_mode(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(VideoError, match="HF_HUB_OFFLINE"):
        VideoReader(f"{server.url}/a.mp4")
    assert server.requests == []


def test_an_untrusted_certificate_is_refused(server):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out certificate.pem"
    try:
        subprocess.run(command.split(), check=True, capture_output=True)
    except FileNotFoundError:
        pytest.skip("openssl is not installed")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate.pem", "key.pem")
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    with pytest.raises(DownloadError, match="certificate is not trusted"):
        download(server.url.replace("http", "https"), io.BytesIO())


def test_a_downloaded_video_leaves_no_file(server, video, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    server.files["a.mp4"] = video.read_bytes()
    with VideoReader(f"{server.url}/a.mp4") as reader:
        assert len(reader) == 50
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_does_not_wait_for_a_silent_server(tiny):
    released = threading.Event()
    with Scripted(lambda _: (released.wait(), (404, b"", 0))[1]) as server:
        command = [
            Path(sys.executable),
            "-m",
            "hf_video_cli",
            "classify",
            f"{server.url}/a.mp4",
            "--model",
            tiny("mtv"),
        ]
        process = subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        try:
            while not server.requests and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130  # the download itself would wait for minutes
        finally:
            process.kill()
            released.set()
