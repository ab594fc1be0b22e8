"""The papers' central ablation in small: on clips that only motion separates, which designs learn?

python -m examples.attention_ablation
"""

import argparse
import sys
import tempfile
import time
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import torch
from transformers import set_seed

from examples.moving_patches import moving_patch
from hf_video_models import (
    MTVForVideoClassification,
    TimeSformerForVideoClassification,
    VideoSwinForVideoClassification,
    VideoTrainer,
    recipe_for,
)

SIZE, FRAMES, BATCH_SIZE = 32, 8, 16

COMMON = {
    "num_frames": FRAMES,
    "image_size": SIZE,
    "num_labels": 2,
    "drop_path_rate": 0.0,
    "initializer_range": 0.1,
}
TIMESFORMER = {
    "patch_size": 8,
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "intermediate_size": 96,
}
SWIN = {
    "embed_dim": 24,
    "depths": [2, 2],
    "num_attention_heads": [1, 2],
    "window_size": [2, 4, 4],
    "classifier_dropout": 0.0,
}
MTV = {
    "tubelet_sizes": [[4, 8, 8], [2, 8, 8]],
    "hidden_sizes": [24, 48],
    "num_attention_heads": [1, 2],
    "intermediate_sizes": [48, 96],
    "depths": [2, 2],
    "global_depth": 1,
    "global_intermediate_size": 96,
}
DESIGNS: list[tuple[str, str, Any, dict[str, Any]]] = [
    *(
        ("TimeSformer", name, TimeSformerForVideoClassification, TIMESFORMER | {"attention_type": name})
        for name in ("space_only", "joint_space_time", "divided_space_time", "sparse_local_global", "axial")
    ),
    *(
        ("Video Swin", name, VideoSwinForVideoClassification, SWIN | {"attention_type": name})
        for name in ("joint", "split", "factorized")
    ),
    *(
        ("MTV", name, MTVForVideoClassification, MTV | {"fusion": name})
        for name in ("cross_view_attention", "bottleneck", "mlp")
    ),
]


class MotionClips(torch.utils.data.Dataset):
    """A patch drifts to the right, played forwards or backwards: the frames are alike, and only their order differs."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._seed = size, seed

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> dict[str, Any]:
        clip = moving_patch("right", np.random.default_rng([self._seed, index]), SIZE, FRAMES, wraps=False)
        return {"video": clip.flip(0) if index % 2 else clip, "label": index % 2}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--test-clips", type=int, default=400)
    parser.add_argument("--only", default="", help="run the designs whose row holds this text")
    options = parser.parse_args(arguments)

    print("| model | design | accuracy | parameters | training time |\n|---|---|---|---|---|")
    for family, name, model_class, settings in (design for design in DESIGNS if options.only in " ".join(design[:2])):
        set_seed(0)
        model = model_class(model_class.config_class(**COMMON | settings))
        for path, table in model.named_parameters():
            if path.endswith(("positions.weight", "times.weight")):  # else the pixels drown them for thousands of steps
                torch.nn.init.normal_(table)
        clips = {"num_frames": FRAMES, "frame_stride": 1, "crop_size": SIZE, "shortest_edge": SIZE}
        processor = model.video_processor_class(**clips, image_mean=0.2, image_std=0.5)
        schedule: dict[str, Any] = {
            "num_train_epochs": 1,
            "per_device_train_batch_size": BATCH_SIZE,
            "save_strategy": "no",
            "disable_tqdm": True,
        }
        rates: dict[str, Any] = {"learning_rate": 2e-3, "backbone_rate_factor": 1.0, "time_asymmetry": 0.0}
        rates |= {"bias_table_rate_factor": None, "time_embedding_rate_factor": None}  # all designs get one rate
        recipe = recipe_for("video-classification", scale_range=(1, 1), **schedule | rates)
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
            args, began = recipe.training_arguments(scratch, has_validation=False), time.perf_counter()
            trainer = VideoTrainer(
                model, args, None, MotionClips(options.steps * BATCH_SIZE, 0), None, processor, recipe=recipe
            )
            trainer.train()
            seconds, accuracy = (
                time.perf_counter() - began,
                trainer.evaluate(MotionClips(options.test_clips, 1))["eval_accuracy"],
            )
        print(f"| {family} | `{name}` | {accuracy:.0%} | {model.num_parameters():,} | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
