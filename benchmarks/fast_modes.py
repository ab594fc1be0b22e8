"""The approximate modes: their speed at full size and, for a fine-tuned model, their agreement with float32.

python -m benchmarks.fast_modes MODEL VIDEOS
"""

import argparse
import copy
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import torch

from benchmarks.measuring import print_table, side_by_side
from benchmarks.peers import make_pair
from hf_video_models import load_model, use_fast_mode
from hf_video_models.video.video_collections import find_videos

MODES = [("bfloat16", 0.0), ("int8", 0.0), ("int8", 0.03), ("int8", 0.06), ("int8", 0.1)]


def _variants(model: Any) -> Iterator[tuple[str, Any]]:
    for precision, share in MODES:
        if not share or hasattr(model.config, "token_merging"):
            yield (
                precision + f", merging {share}" * bool(share),
                use_fast_mode(copy.deepcopy(model), precision, token_merging=share),
            )


@torch.no_grad()
def _speed_rows(compiled: bool) -> Iterator[list[Any]]:
    for name, frames in (("Video Swin-T", 32), ("TimeSformer-B", 8), ("MTV-B", 32)):
        pair, clips = make_pair(name, frames), torch.randn(1, frames, 3, 224, 224)
        peers = {}
        if pair.peer is not None:
            half = copy.deepcopy(pair.peer).bfloat16()
            peers = {
                "float32": partial(pair.peer_logits, clips),
                "bfloat16": partial(pair.peer_logits, clips.bfloat16(), half),
            }
            if compiled:
                peers["bfloat16, compiled"] = partial(pair.peer_logits, clips.bfloat16(), torch.compile(half))
        ours = {mode: partial(model, clips) for mode, model in [("float32", pair.ours), *_variants(pair.ours)]}
        seconds = side_by_side(*ours.values(), *peers.values(), rounds=2)
        best = min(zip(seconds[len(ours) :], peers, strict=True), default=None)
        for mode, own in zip(ours, seconds, strict=False):
            yield [name, mode, own, seconds[0] / own, f"{best[0] / own:.2f} ({best[1]})" if best else ""]


def fast_modes(large: bool, compiled: bool) -> None:
    print_table(
        "Fast modes",
        ("model", "mode", "seconds", "against our float32", "against the peer's fastest"),
        _speed_rows(compiled),
    )


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("videos", nargs="+")
    parser.add_argument("--clips", type=int, default=200)
    options = parser.parse_args()
    torch.manual_seed(0)
    model, processor = load_model(options.model)
    clips = processor(list(islice(cycle(find_videos(options.videos)), options.clips)), training=True)[
        "pixel_values"
    ].to(model.device)
    exact = model(clips).logits.argmax(-1)
    rows = ([mode, f"{(fast(clips).logits.argmax(-1) == exact).float().mean():.1%}"] for mode, fast in _variants(model))
    print_table(f"Top-1 agreement with float32 on {len(clips)} random clips", ("mode", "agreement"), rows)


if __name__ == "__main__":
    main()
