import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hf_video_models import (
    CSWinTTConfig,
    VideoError,
    VideoReader,
    VideoSwinConfig,
    VideoSwinVideoProcessor,
    load_video_dataset,
)
from hf_video_models.files import download, limits
from tests.support.commands import hf_video
from tests.support.videos import write_untrimmed


def test_picture_size():
    assert limits.MAX_PICTURE_PIXELS > 8192 * 4320
    Image.new("1", (9000, 9000)).save("1.png")
    with pytest.raises(VideoError, match="above the limit"):
        VideoReader(["1.png"])
    with pytest.raises(VideoError, match="above the limit"):
        VideoReader(io.BytesIO(b"YUV4MPEG2 W9000 H9000 F25:1 Ip A1:1 C420\nFRAME\n"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: VideoSwinConfig(num_frames=5000),
        lambda: VideoSwinConfig(image_size=9000),
        lambda: CSWinTTConfig(search_size=12800),
        lambda: VideoSwinVideoProcessor(num_frames=5000),
        lambda: VideoSwinVideoProcessor(num_frames=1, num_clips=5000),
        lambda: VideoSwinVideoProcessor(num_clips=1000),
        lambda: VideoSwinVideoProcessor()(np.zeros((5000, 2, 2, 3), np.uint8), do_sample_frames=False),
    ],
)
def test_frames_sizes_and_views(make):
    with pytest.raises(ValueError, match="above the limit"):
        make()


def test_download_size_and_time(server, monkeypatch):
    server.files["a.mp4"], server.promised["a.mp4"] = b"x", limits.MAX_DOWNLOAD_BYTES + 1
    with pytest.raises(VideoError, match=r"size in bytes.*above the limit"):
        VideoReader(f"{server.url}/a.mp4")
    del server.promised["a.mp4"]
    monkeypatch.setattr(download, "MAX_DOWNLOAD_SECONDS", -1)
    with pytest.raises(VideoError, match=r"time in seconds.*above the limit"):
        VideoReader(f"{server.url}/a.mp4")


def test_annotation_size():
    with Path("big.csv").open("wb") as file:
        file.truncate(limits.MAX_ANNOTATION_BYTES + 1)
    with pytest.raises(ValueError, match="above the limit"):
        load_video_dataset("big.csv")


def test_an_id_cannot_make_us_write_elsewhere(tiny):
    write_untrimmed(Path("videos"), 1)
    Path("data").mkdir()
    Path("data/a.json").write_text(
        json.dumps({"database": {"../videos/long0.mp4": {"annotations": [{"segment": [1, 2], "label": "../x"}]}}})
    )
    before = set(Path().rglob("*"))
    hf_video("train", tiny("self_detr"), "data/a.json", "out", max_steps=1)
    assert all(path.parts[0] == "out" for path in set(Path().rglob("*")) - before)
