"""From file to label: the pipeline, the command line and the training loader."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import cast

import av
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from transformers import pipeline

from benchmarks.footage import FPS, write_footage
from benchmarks.measuring import Cells, print_table, run_command, side_by_side
from benchmarks.models import USUAL_CLIPS
from benchmarks.peers import Classifier, in_openvino, make_pair
from hf_video_models import VideoCollator, VideoReader, VideoSwinVideoProcessor, classify_videos, load_model
from hf_video_models.checkpoints.model_card import save_model_folder
from hf_video_models.models.base.clip_processor import clip_indices

_FILES = 20
_LARGE_FILES = 3


def _plain_loop(peer: Classifier, video: str, indices: list[int]) -> torch.Tensor:
    """What a user would write with PyAV: seek, decode with threads, and scale only the needed frames."""
    frames = []
    with av.open(video) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        assert stream.time_base is not None
        ticks_per_frame = 1 / FPS / stream.time_base
        container.seek(round(indices[0] * ticks_per_frame), stream=stream)
        for frame in container.decode(stream):
            if (index := round((frame.pts or 0) / ticks_per_frame)) in indices:
                frames.append(frame.reformat(456, 256, "rgb24").to_ndarray()[16:240, 116:340])
            if index >= indices[-1]:
                break
    clip = torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2)
    return peer(((clip / 255 - 0.45) / 0.225).contiguous()[None])


@torch.no_grad()
def _file_rows(scratch: Path, name: str, frames: int, videos: dict[str, list[str]]) -> Iterator[Cells]:
    pair, folder = make_pair(name, frames), scratch / name
    processor = pair.processor.replace(convention="video_swin") if "Swin" in name else pair.processor
    processor = processor.replace(protocol="single")  # one clip, as in the plain loop
    assert pair.peer is not None
    peers = in_openvino(pair.peer, torch.randn(1, frames, 3, 224, 224))
    save_model_folder(pair.ours, processor, folder)
    for (precision, peer), (kind, files) in product(peers.items(), videos.items()):
        model, _ = load_model(folder, runtime="openvino", precision=precision)
        stock = pipeline("video-classification", model=model, video_processor=processor, device="cpu")
        indices, inputs = (
            processor.frame_indices(files[0])[0].tolist(),
            processor(files[0]),
        )
        (alone,) = side_by_side(partial(model.forward, **inputs))
        ours, theirs = side_by_side(
            partial(list, classify_videos(model, processor, files)),
            partial(list, map(partial(_plain_loop, peer, indices=indices), files)),
            rounds=1,
            warm_up=False,
        )
        (piped,) = side_by_side(partial(stock, files[0]), rounds=2, warm_up=False)
        yield [name, precision, kind, alone, ours / len(files), piped, theirs / len(files), theirs / ours]


def _pipeline_rows(scratch: Path, large: bool) -> Iterator[Cells]:
    videos = {}
    for height, seconds in [(240, 10), (2160, 10), (1080, 3600)] if large else [(1080, 10)]:
        first = write_footage(scratch / f"{height} {seconds}.mp4", height, seconds)
        copies = [first.with_stem(f"{first.stem} {number}") for number in range(_LARGE_FILES if large else _FILES)]
        videos[f"{height}p, {seconds} s"] = [str(shutil.copy(first, copy)) for copy in copies]
    for name, frames, _ in USUAL_CLIPS:
        yield from _file_rows(scratch, name, frames, videos)


def _worker_rows(scratch: Path) -> Iterator[Cells]:
    rows = [{"video": str(scratch / "720.mp4"), "label": 0, "seed": seed} for seed in range(_FILES)]
    for workers in (2**power for power in range((os.cpu_count() or 1).bit_length())):
        collator = VideoCollator(VideoSwinVideoProcessor())
        loader = DataLoader(
            cast(Dataset, rows), num_workers=workers, collate_fn=collator, multiprocessing_context="fork"
        )
        yield [workers, len(rows) / side_by_side(partial(deque, loader, 0), rounds=1, warm_up=False)[0]]


def _loader_rows(scratch: Path) -> Iterator[Cells]:
    """Ten random clips, on one thread of PyTorch, as in a loader's worker."""
    video, processor = str(write_footage(scratch / "720.mp4", 720, 10)), VideoSwinVideoProcessor()
    collator, seeds = VideoCollator(processor), range(10)
    clips = [clip_indices(VideoReader(video), processor.settings(), np.random.default_rng(seed))[0] for seed in seeds]
    routes = {
        "VideoCollator": lambda: [collator([{"video": video, "label": 0, "seed": seed}]) for seed in seeds],
        "only decoding the needed frames to RGB": lambda: [
            sum(1 for _ in VideoReader(video).stream(indices)) for indices in clips
        ],
    }
    if find_spec("torchcodec"):
        from torchcodec.decoders import VideoDecoder
        from transformers import VideoMAEVideoProcessor

        stock = VideoMAEVideoProcessor()
        routes["torchcodec and a stock processor"] = lambda: [
            stock(VideoDecoder(video).get_frames_at(indices.tolist()).data) for indices in clips
        ]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    seconds = side_by_side(*routes.values(), rounds=2)
    torch.set_num_threads(threads)
    yield from ([name, total / len(seeds), total / seconds[0]] for name, total in zip(routes, seconds, strict=True))


def interfaces(large: bool, all_peers: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        columns = (
            "model",
            "precision",
            "video",
            "model alone",
            "`classify`",
            "stock pipeline",
            "plain loop",
            "speed-up",
        )
        print_table("Seconds from file to label, in OpenVINO", columns, _pipeline_rows(Path(scratch), large))
        if not large:
            print_table(
                "Loading a 32-frame training clip from 720p",
                ("route", "seconds", "against ours"),
                _loader_rows(Path(scratch)),
            )
            print_table("Training clips from a loader", ("workers", "clips a second"), _worker_rows(Path(scratch)))
            print(f"\n`hf-video --help` takes {min(run_command('--help')[0] for _ in range(3)):.2f} s.")
