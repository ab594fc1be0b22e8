"""Live streams on loopback."""

import io
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import av
import psutil
from PIL import Image

FPS = 25


def send(target, picture_at, began, goes_on, format_name):
    """Encodes `picture_at(frame number)` in real time, on a clock that `began` earlier."""
    options = {"rtsp_transport": "tcp"} if format_name == "rtsp" else {"flush_packets": "1"}
    with av.open(target, "w", format_name, container_options=options) as container:
        stream = container.add_stream("libx264", FPS, {"tune": "zerolatency", "preset": "ultrafast", "g": "10"})
        stream.codec_context.height, stream.codec_context.width = picture_at(0).shape[:2]
        for sent, picture in enumerate(paced(picture_at, began, goes_on)):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = sent, Fraction(1, FPS)
            container.mux(stream.encode(frame))


def paced(picture_at, began, goes_on):
    for number in count(int((time.monotonic() - began) * FPS)):
        time.sleep(max(began + number / FPS - time.monotonic(), 0))
        if not goes_on():
            return
        yield picture_at(number)


class StreamServer:
    """Endless MPEG-TS at /ts and MJPEG at /mjpeg. `cut()` breaks the open connections."""

    def __init__(self, picture_at):
        self.began, self.connections, self._cuts, self.is_up = time.monotonic(), 0, 0, True
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if not owner.is_up:
                    return self.send_error(503)
                cuts, is_mjpeg = owner._cuts, self.path.startswith("/mjpeg")
                owner.connections += 1
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=x" if is_mjpeg else "video/mp2t")
                self.end_headers()
                feed = picture_at, owner.began, lambda: owner._cuts == cuts
                with suppress(OSError, av.FFmpegError):
                    return self.send_pictures(paced(*feed)) if is_mjpeg else send(self.wfile, *feed, "mpegts")

            def send_pictures(self, pictures):
                for picture in pictures:
                    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=95)
                    head = f"--x\r\nContent-Type: image/jpeg\r\nContent-Length: {file.tell()}\r\n\r\n"
                    self.wfile.write(head.encode() + file.getvalue() + b"\r\n")

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def cut(self):
        self._cuts += 1

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.cut()
        self._server.shutdown()
        self._server.server_close()


class RtspCamera:
    """Publishes to an RTSP server. After `cut()` it stays away for a second, which ends the viewers' sessions."""

    def __init__(self, url, picture_at):
        self.url, self.began, self._is_on, self._is_done = url, time.monotonic(), True, False
        self._thread = threading.Thread(target=self._publish, args=(picture_at,), daemon=True)
        self._thread.start()

    def _publish(self, picture_at):
        while not self._is_done:
            self._is_on = True
            send(self.url, picture_at, self.began, lambda: self._is_on and not self._is_done, "rtsp")
            time.sleep(0 if self._is_done else 1)

    def cut(self):
        self._is_on = False

    def close(self):
        self._is_done = True
        self._thread.join()


@contextmanager
def rtsp_camera(picture_at):
    """Through MediaMTX, with everything but RTSP over TCP switched off."""
    off = "".join(f"{name}: no\n" for name in ("rtmp", "hls", "webrtc", "srt"))
    settings = f"logLevel: info\nrtspAddress: 127.0.0.1:0\nrtspTransports: [tcp]\n{off}paths:\n  all_others:\n"
    Path("mediamtx.yml").write_text(settings)
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], stdout=subprocess.PIPE, text=True) as server:
        try:
            next(line for line in server.stdout if "[RTSP]" in line)
            (listener,) = psutil.Process(server.pid).net_connections()
            camera = RtspCamera(f"rtsp://127.0.0.1:{listener.laddr.port}/camera", picture_at)
            next(line for line in server.stdout if "publishing" in line)
            yield camera
            camera.close()
        finally:
            server.kill()
