"""What each repository's script does: convert, reload, check and, if asked, publish."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

from hf_video_models import convert_checkpoint, load_model, publish
from hf_video_models.checkpoints.catalogue import CATALOGUE
from hf_video_models.export.onnx_export import example_inputs

TOLERANCE = 1e-4

# From a source and clips to the logits of the code base that released it.
Reference = Callable[[str, torch.Tensor], torch.Tensor]


def released(architecture: str, source: str) -> list[str]:
    return [
        name for name, release in CATALOGUE.items() if (release.architecture, release.source) == (architecture, source)
    ]


def run(description: str | None, defaults: Iterable[str], reference: Reference | None = None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("output", type=Path)
    parser.add_argument("sources", nargs="*", help="names or downloaded files; by default all of this repository's")
    parser.add_argument("--push-to", metavar="OWNER", help="also upload each as the private repository OWNER/<name>")
    options = parser.parse_args()
    sources = options.sources or list(defaults)
    if not sources:
        parser.error("nothing is released, so give the files to convert")
    for source in sources:
        folder = convert_checkpoint(
            source, options.output / Path(source).stem, overwrite=True
        )  # which uses every tensor, or fails
        print(f"{source}: {check(*load_model(folder, device='cpu'), source, reference)}")
        if options.push_to:
            publish(folder, f"{options.push_to}/{folder.name}")


@torch.no_grad()
def check(model: Any, processor: Any, source: str, reference: Reference | None) -> str:
    inputs = example_inputs(model, processor, 1)
    output = model(**inputs)
    if not all(value.isfinite().all() for value in output.values()):
        raise SystemExit(f"{source} gives values that are not finite.")
    if reference is None:
        return "every tensor is used, and the folder reloads and runs"
    difference = (output.logits - reference(source, inputs["pixel_values"])).abs().max()
    if not difference <= TOLERANCE:
        raise SystemExit(f"{source} differs from the original by {difference:.1e}.")
    return f"every tensor is used, and the logits equal the original's within {difference:.0e}"
