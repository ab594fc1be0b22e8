"""A merged timeline that goes coarse first: its speed and, on your own recording, its agreement with the dense one.

python -m benchmarks.timelines MODEL VIDEO
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from transformers import pipeline

from benchmarks.footage import write_footage
from benchmarks.measuring import Cells, print_table, side_by_side
from benchmarks.models import ours_in
from benchmarks.peers import make_pair, precisions
from hf_video_models import load_model
from hf_video_models.models.base import window_encoding
from hf_video_models.models.base.clip_encoder import ClipEncoder, encode_pixels

_SECONDS = 30
_MOMENTS = 100_000


def _speed_rows(video: Path) -> Iterator[Cells]:
    pair = make_pair("Video Swin-T", 32)
    processor = pair.processor.replace(convention="video_swin", frame_stride=2)
    for precision in precisions():
        model = ours_in(pair.ours, precision, "openvino")
        timeline = partial(pipeline("video-timeline", model=model, video_processor=processor), video, merge=True)
        timeline(end_seconds=1)
        yield [precision, _SECONDS / side_by_side(timeline, rounds=1, warm_up=False)[0]]


def timelines(large: bool, all_peers: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows = _speed_rows(write_footage(Path(scratch, "footage.mp4"), 2160 if large else 720, _SECONDS))
        print_table("A merged timeline with Video Swin-T in OpenVINO", ("precision", "times real time"), rows)


def _agreement_rows(name: str, video: str) -> Iterator[Cells]:
    model, processor = load_model(name, runtime="auto")
    timeline, dense = pipeline("video-timeline", model=model, video_processor=processor), None
    clips: list[int] = []

    def counting(encoder: ClipEncoder, groups: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        clips.extend(map(len, groups))
        return encode_pixels(encoder, groups)

    with patch.object(window_encoding, "encode_pixels", counting):
        for coarse in (False, True):
            clips.clear()
            entries = timeline(video, merge=True, coarse=coarse)
            ends = [entry["end"] for entry in entries]
            labels = np.array([entry["label"] for entry in entries])[
                np.searchsorted(ends, np.linspace(0, ends[-1], _MOMENTS))
            ]
            dense = labels if dense is None else dense
            yield ["coarse first" if coarse else "dense", sum(clips), len(entries), f"{(labels == dense).mean():.1%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("video")
    options = parser.parse_args()
    columns = ("timeline", "clips run", "entries", "time in agreement")
    print_table("Merged timelines", columns, _agreement_rows(options.model, options.video))
