"""The approximate modes: their speed at full size and, for a fine-tuned model, their agreement with float32.

python -m benchmarks.fast_modes MODEL DATA

DATA has a train split, on which int8 is calibrated, and a test split.
"""

import argparse
import copy
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.footage import write_footage
from benchmarks.measuring import Cells, print_table, side_by_side
from benchmarks.models import OTHER_CLIPS, USUAL_CLIPS
from benchmarks.peers import Pair, in_openvino, make_pair
from hf_video_models import calibrate_int8, evaluate_model, load_model, load_video_dataset, use_fast_mode
from hf_video_models.models.base.pretrained import VideoPreTrainedModel

_MERGING = 0.03


def _modes(pair: Pair, calibration: list[str]) -> Iterator[tuple[str, VideoPreTrainedModel]]:
    yield "int8 in PyTorch", use_fast_mode(copy.deepcopy(pair.ours), "int8")
    for share in (None, _MERGING) if hasattr(pair.ours.config, "token_merging") else (None,):
        model = use_fast_mode(copy.deepcopy(pair.ours), token_merging=share)
        calibrate_int8(model, pair.processor, calibration)
        yield "calibrated int8" + (f", merging {share}" if share else ""), model


@torch.no_grad()
def _speed_rows(footage: Path, large: bool) -> Iterator[Cells]:
    for name, frames, size in OTHER_CLIPS if large else USUAL_CLIPS:
        pair = make_pair(name, frames, size)
        pair.processor = pair.processor.replace(crop_size=size, shortest_edge=size)
        clips, modes = pair.processor(footage)["pixel_values"], dict(_modes(pair, [str(footage)]))
        assert pair.peer is not None
        runs = [*(model.forward for model in modes.values()), *in_openvino(pair.peer, clips).values()]
        jobs = [partial(run, clips) for run in runs]
        times = side_by_side(*jobs, rounds=5)
        for mode, seconds in zip(modes, times, strict=False):
            yield [name, mode, seconds, min(times[len(modes) :]) / seconds]


def fast_modes(large: bool, all_peers: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows = _speed_rows(write_footage(Path(scratch, "footage.mp4"), 240, 10), large)
        print_table("Fast modes", ("model", "mode", "seconds", "against the peer's fastest unquantised"), rows)


def _agreement_rows(pair: Pair, data: str) -> Iterator[Cells]:
    splits = load_video_dataset(data)
    exact = None
    for mode, model in [("float32", pair.ours), *_modes(pair, [video["path"] for video in splits["train"]["video"]])]:
        scores = evaluate_model(model, pair.processor, splits["test"], progress=False)
        labels = np.array([record["scores"].argmax() for record in scores.records])
        exact = labels if exact is None else exact
        yield [mode, f"{(labels == exact).mean():.1%}", f"{scores['accuracy']:.3f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data")
    options = parser.parse_args()
    rows = _agreement_rows(Pair(*load_model(options.model, device="cpu"), None), options.data)
    print_table("On the test split", ("mode", "labels kept", "accuracy"), rows)
