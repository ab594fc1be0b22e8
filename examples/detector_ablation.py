"""What helps a detector? The paper's model with and without feedback, and dense proposals alone and with their aids.

python -m examples.detector_ablation annotations.json --feature-size 128

The annotations have a training and a test subset, and feature files beside them.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from hf_video_models import init_model, score_model, train_model

_NO_FEEDBACK = {"encoder_feedback_weight": 0.0, "decoder_feedback_weight": 0.0}
# The settings of the model, and those of its training.
DESIGNS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "the paper's model without feedback": ({"dense_proposals": False} | _NO_FEEDBACK, {}),
    "the paper's model": ({"dense_proposals": False}, {}),
    "dense proposals alone": (
        {"dense_members": 1, "voting": False, "nms": "hard", "nms_threshold": 0.4},
        {"splicing": 0.0, "blending": 0.0},
    ),
    "the default": ({}, {}),
}


def run(annotations: Path, model: dict[str, Any], training: dict[str, Any], seed: int) -> tuple[float, float]:
    """The test split's average mAP, and the seconds of training."""
    with tempfile.TemporaryDirectory() as scratch:
        start, began = init_model("self_detr", Path(scratch, "start"), seed=seed, **model), time.perf_counter()
        train_model(start, annotations, Path(scratch, "trained"), seed=seed, **training)
        seconds = time.perf_counter() - began
        return score_model(Path(scratch, "trained"), annotations, split="test")["average_map"], seconds


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--feature-size", type=int, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", choices=DESIGNS, help="run this design alone")
    parser.add_argument("--steps", type=int, help="for a trial, in place of each design's own number")
    options = parser.parse_args(arguments)

    print("| design | average mAP by seed | mean | seconds of training |\n|---|---|---|---|")
    for name in [options.only] if options.only else DESIGNS:
        model, training = DESIGNS[name]
        model = model | {"feature_size": options.feature_size}
        training = training | ({"max_steps": options.steps} if options.steps else {})
        scores, seconds = zip(*(run(options.annotations, model, training, seed) for seed in options.seeds), strict=True)
        by_seed = ", ".join(f"{score:.3f}" for score in scores)
        print(f"| {name} | {by_seed} | {np.mean(scores):.3f} | {np.mean(seconds):.0f} |", flush=True)


if __name__ == "__main__":
    main()
