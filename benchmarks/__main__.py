"""Timings beside the peers, as Markdown tables. Run nothing else meanwhile."""

import argparse
import platform

import torch

from benchmarks.fast_modes import fast_modes
from benchmarks.gpu import gpu
from benchmarks.interfaces import interfaces
from benchmarks.models import inference, training
from benchmarks.scaling import scaling
from benchmarks.timelines import timelines

SECTIONS = {
    section.__name__: section for section in (inference, training, interfaces, timelines, gpu, fast_modes, scaling)
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; by default all")
parser.add_argument(
    "--large", action="store_true", help="other clip shapes, 4K and an hour, in place of the usual sizes"
)
parser.add_argument(
    "--all-peers", action="store_true", help="also try torch.compile and onnxruntime, which takes many minutes"
)
options = parser.parse_args()
if unknown := set(options.sections) - SECTIONS.keys():
    parser.error(f"unknown section {unknown.pop()}")

processor = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
print(f"{processor}, {torch.get_num_threads()} threads, torch {torch.__version__}")
# `scaling` has its own large inputs.
for name in options.sections or [name for name in SECTIONS if not (options.large and name == "scaling")]:
    SECTIONS[name](options.large, options.all_peers)
