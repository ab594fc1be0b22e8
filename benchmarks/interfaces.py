"""From file to label: the pipeline, the command line and the training loader."""

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import pipeline

from benchmarks.footage import write_footage
from benchmarks.measuring import print_table, run_command, side_by_side
from benchmarks.peers import make_pair
from hf_video_models import VideoCollator, VideoReader, VideoSwinVideoProcessor, classify_videos
from hf_video_models.checkpoints.model_card import save_model_folder
from hf_video_models.models.base.clip_processor import clip_indices

_FILES = 3


def _pipeline_rows(scratch: Path, large: bool) -> Iterator[list[Any]]:
    sizes = [(240, 10), (2160, 10), (1080, 3600)] if large else [(1080, 10)]
    videos = {size: str(write_footage(scratch / f"{size}.mp4", *size)) for size in sizes}
    for name, frames in [("Video Swin-T", 32), *([] if large else [("TimeSformer-B", 8), ("MTV-B", 32)])]:
        pair, folder = make_pair(name, frames), scratch / name
        save_model_folder(
            pair.ours, pair.processor.replace(convention="video_swin") if "Swin" in name else pair.processor, folder
        )
        classify = pipeline("video-classification", model=str(folder), device="cpu")
        for (height, seconds), video in videos.items():
            forward = torch.no_grad()(partial(classify.model, **classify.video_processor(video)))
            own, stock, ahead = side_by_side(
                lambda: [forward() for _ in range(_FILES)],  # noqa: B023
                partial(classify, [video] * _FILES),
                lambda: list(classify_videos(classify.model, classify.video_processor, [video] * _FILES)),  # noqa: B023
                rounds=2,
                warm_up=False,
            )
            cold, memory = run_command("classify", video, "--model", folder)
            added = [f"{(total - own) / _FILES:+.2f} s ({total / own - 1:+.0%})" for total in (stock, ahead)]
            yield [name, f"{height}p, {seconds} s", own / _FILES, *added, f"{cold:.1f} s, {memory:.0f} MiB"]


def _loader_rows(scratch: Path) -> Iterator[list[Any]]:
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


def interfaces(large: bool, compiled: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        columns = (
            "model",
            "video",
            "model alone (s)",
            "stock pipeline adds",
            "`classify` adds",
            "one file from a cold start",
        )
        print_table("From file to label", columns, _pipeline_rows(Path(scratch), large))
        if not large:
            print_table(
                "Loading a 32-frame training clip from 720p",
                ("route", "seconds", "against ours"),
                _loader_rows(Path(scratch)),
            )
            print(f"\n`hf-video --help` takes {min(run_command('--help')[0] for _ in range(3)):.2f} s.")
