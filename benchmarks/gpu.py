"""On an NVIDIA GPU: forward passes and training steps beside compiled peers, and whole jobs from files."""

import copy
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import torch
from torch import nn

from benchmarks.footage import write_footage
from benchmarks.measuring import Cells, Job, print_table, side_by_side
from benchmarks.models import TOLERANCES, ours_in
from benchmarks.peers import Classifier, in_pytorch, make_pair
from hf_video_models import classify_videos

# Model, frames and size.
Case = tuple[str, int, int]
USUAL: list[Case] = [("Video Swin-T", 32, 224), ("TimeSformer-B", 8, 224), ("MTV-B", 32, 224)]
LARGE: list[Case] = [("Video Swin-B", 16, 320), ("TimeSformer-B", 16, 448)]
BATCHES = (1, 16)
_TRAINING_BATCH = 8
_FILES = 200


def milliseconds(*jobs: Job) -> list[float]:
    def finished(job: Job) -> None:
        job()
        torch.cuda.synchronize()

    waited_for = [partial(finished, job) for job in jobs]
    side_by_side(*waited_for)  # compiling takes several calls
    return [1000 * seconds for seconds in side_by_side(*waited_for, rounds=9)]


def _logits(model: Callable, clips: torch.Tensor) -> torch.Tensor:
    return model(clips).logits


@torch.no_grad()
def forward_row(case: Case, batch: int, precision: str) -> Cells:
    name, frames, size = case
    pair, clips = make_pair(name, frames, size), torch.randn(batch, frames, 3, size, size, device="cuda")
    expected = pair.ours.cuda()(clips).logits
    plain = ours_in(pair.ours, precision, "torch")
    runs: list[Classifier] = [partial(_logits, model) for model in (plain, torch.compile(plain, dynamic=False))]
    peers = [in_pytorch(pair.peer.cuda(), precision, compiled=flag) for flag in (False, True)] if pair.peer else []
    jobs = [partial(run, clips) for run in (*runs, *peers)]
    times = milliseconds(*jobs)
    for job in jobs:
        torch.testing.assert_close(job().float(), expected, atol=TOLERANCES[precision], rtol=0)
    against = [*times[2:], min(times[2:]) / min(times[:2])] if peers else [""] * 3
    return [name, f"{batch} x {frames} x {size}", precision, *times[:2], *against]


def training_row(case: Case) -> Cells:
    name, frames, size = case
    pair, clips = make_pair(name, frames, size), torch.randn(_TRAINING_BATCH, frames, 3, size, size, device="cuda")
    labels = torch.arange(_TRAINING_BATCH, device="cuda")

    def step_of(original: nn.Module, is_compiled: bool) -> Job:
        model = copy.deepcopy(original).cuda().train()
        run, optimiser = (
            torch.compile(model, disable=not is_compiled),
            torch.optim.AdamW(model.parameters(), fused=True),
        )

        def step() -> None:
            with torch.autocast("cuda", torch.bfloat16):
                output = run(clips)
                loss = nn.functional.cross_entropy(getattr(output, "logits", output), labels)
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()

        return step

    assert pair.peer is not None
    times = milliseconds(*(step_of(model, flag) for model in (pair.ours, pair.peer) for flag in (False, True)))
    return [name, *times, times[2] / times[0], times[3] / times[1]]


def file_rows(scratch: Path) -> Iterator[Cells]:
    pair = make_pair("Video Swin-T", 32)
    model, processor = ours_in(pair.ours.cuda(), "bfloat16", "auto"), pair.processor.replace(convention="video_swin")
    for height in (240, 1080):
        first = write_footage(scratch / f"{height}.mp4", height, 10)
        files = [shutil.copy(first, first.with_stem(f"{height} {number}")) for number in range(_FILES)]
        list(classify_videos(model, processor, files[:2]))
        job: Job = partial(deque, classify_videos(model, processor, files), 0)
        yield [f"{height}p", _FILES / side_by_side(job, rounds=1, warm_up=False)[0]]


def gpu(large: bool, all_peers: bool) -> None:
    if not torch.cuda.is_available():
        return print("\nThere is no NVIDIA GPU.")
    torch.backends.cudnn.allow_tf32 = False  # the peers' convolutions too stay float32
    cases = LARGE if large else USUAL
    ways = ("ours", "ours compiled", "peer", "peer compiled")
    print_table(
        f"Forward pass on {torch.cuda.get_device_name()}, in milliseconds",
        ("model", "input", "precision", *ways, "speed-up"),
        (forward_row(*row) for row in product(cases, BATCHES, TOLERANCES)),
    )
    print_table(
        f"Training step on {_TRAINING_BATCH} clips under bfloat16 autocast, in milliseconds",
        ("model", *ways, "speed-up", "speed-up, both compiled"),
        map(training_row, cases[:2]),
    )
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Video Swin-T in bfloat16, from files", ("video", "files a second"), file_rows(Path(scratch)))
