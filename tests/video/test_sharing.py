"""One reader in several threads and processes, and one video in many rows."""

import gc
import io
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from hf_video_models import VideoReader
from hf_video_models.video import frame_index
from tests.support.commands import hf_video, succeeds_in_a_fork
from tests.support.videos import numbered_frames, numbers_of, write_encoded


def read_at_random(reader, seed):
    for indices in np.random.default_rng(seed).integers(50, size=(40, 3)).tolist():
        assert numbers_of(reader.frames_at(indices)) == indices


@pytest.fixture(params=["path", "bytes", "file", "buffered", "url"])
def reader(request, video, server):
    server.files["a.mp4"] = data = video.read_bytes()
    with video.open("rb") as file:
        others = {"bytes": data, "buffered": io.BufferedReader(io.BytesIO(data)), "url": f"{server.url}/a.mp4"}
        yield VideoReader(({"path": video, "file": file} | others)[request.param])


def test_threads(reader):
    def work():
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(read_at_random, [reader] * 4, range(4)))

    assert succeeds_in_a_fork(work)


def test_a_fork_in_the_middle_of_a_read(reader):
    frames = iter(reader)
    assert numbers_of([next(frames)]) == [0]
    reader.frames_at([30])

    def work():
        read_at_random(reader, 0)
        assert numbers_of([next(frames)]) == [1]
        frames.close()
        reader.close()
        gc.collect()

    assert succeeds_in_a_fork(work)
    assert numbers_of(frames) == list(range(1, 50))
    read_at_random(reader, 1)


def test_a_reader_goes_to_a_spawned_worker(video):
    read_at_random(pickle.loads(pickle.dumps(VideoReader(video))), 0)


@pytest.mark.parametrize("is_remote", [False, True])
def test_many_rows_of_one_video_index_it_once(is_remote, tiny, server, monkeypatch):
    server.files["long.mkv"] = write_encoded(Path("long.mkv"), numbered_frames(500)).read_bytes()
    name = f"{server.url}/long.mkv" if is_remote else "long.mkv"
    rows = [f"{name},{start},{start + 1},{'red' if start % 2 else 'blue'}" for start in range(20)]
    Path("metadata.csv").write_text("\n".join(["video,start,end,label", *rows]))
    scan, scans = frame_index.scan_packets, []
    monkeypatch.setattr(frame_index, "scan_packets", lambda *arguments: scans.append(1) or scan(*arguments))
    time.sleep(0.05)  # a file that was written this instant could change unseen, so its index is not kept
    assert hf_video("evaluate", tiny("mtv"), "metadata.csv", "--json").json()["videos"] == 20
    assert (len(scans), len(server.requests)) == (1, int(is_remote))


def test_a_changed_file_is_indexed_again():
    for count in (10, 20):
        write_encoded("a.mp4", numbered_frames(count))
        time.sleep(0.05)
        assert len(VideoReader("a.mp4")) == count
