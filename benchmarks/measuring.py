"""Timing side by side, the matrix-product floor, peak memory, and Markdown tables."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from itertools import accumulate

import torch
from torch.profiler import profile

from hf_video_models.models.layers.linear import HAS_ONEDNN

Job = Callable[[], object]
Cells = list[object]


def side_by_side(*jobs: Job, rounds: int = 3, warm_up: bool = True) -> list[float]:
    """Each job's median seconds. They take turns, so that a noisy machine slows them alike."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + warm_up):
        for job, times in zip(jobs, seconds, strict=True):
            began = time.perf_counter()
            job()
            times.append(time.perf_counter() - began)
    return [statistics.median(times[warm_up:]) for times in seconds]


@torch.no_grad()
def floor_seconds(giga_multiply_adds: float) -> float:
    """That much work at the speed of the fastest float32 product here, of 1568x768 by 768x3072."""
    inputs, weight = torch.randn(1568, 768), torch.randn(3072, 768)
    products: list[Job] = [lambda: inputs @ weight.T]
    if HAS_ONEDNN:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(inputs))
        products.append(lambda: torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "none", [], ""))
    return min(side_by_side(*products, rounds=9)) * giga_multiply_adds * 1e9 / (1568 * 768 * 3072)


def peak_tensor_mib(job: Job) -> float:
    """The most memory that tensors made by the job hold at once."""
    with profile(profile_memory=True) as recording:
        job()
    assert recording.profiler is not None and recording.profiler.kineto_results is not None
    events = sorted(
        (one.start_ns(), one.nbytes()) for one in recording.profiler.kineto_results.events() if one.name() == "[memory]"
    )
    return max(accumulate(size for _, size in events)) / 2**20


def run_command(*arguments: object) -> tuple[float, float]:
    """Seconds and peak resident MiB of `hf-video` from a cold start."""
    began = time.perf_counter()
    # A child's peak starts at its parent's, so a small process stands between.
    launcher = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    launcher += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-S", "-c", launcher, sys.executable, "-m", "hf_video_cli", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return time.perf_counter() - began, int(done.stdout) / (2**20 if os.uname().sysname == "Darwin" else 2**10)


def print_table(title: str, columns: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    names = list(columns)
    print(f"\n### {title}\n\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
