"""Does self-feedback help? Real annotations, generated noisy features, with and without it over several seeds.

python -m examples.self_feedback_study thumos14_annotations.json OUTPUT
"""

import argparse
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from transformers import set_seed

from hf_video_models import (
    VideoCollator,
    VideoTrainer,
    attention_diversity,
    from_image_model,
    load_video_dataset,
    recipe_for,
)
from hf_video_models.reports.plots import figure

CHANNELS, STEP_SECONDS = 64, 0.5
DETECTOR = {
    "feature_size": CHANNELS,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "intermediate_size": 128,
    "num_queries": 20,
    "window_steps": 64,
}
STACKS = {"encoder": "attentions", "decoder": "decoder_attentions"}


def with_noisy_features(split: Any, prototypes: np.ndarray, seed: int) -> list[dict[str, Any]]:
    """Each action adds its label's vector, blurred in time, to slow drift and to noise twice as strong."""
    random, rows = np.random.default_rng(seed), []
    for row in split.select_columns(["id", "duration", "segments", "labels"]):
        times = np.arange(STEP_SECONDS / 2, row["duration"], STEP_SECONDS)
        signal = np.zeros((len(times), CHANNELS))
        for (start, end), label in zip(row["segments"], row["labels"], strict=True):
            signal[(times >= start) & (times < end)] += prototypes[label]
        drift = 3 * gaussian_filter1d(random.standard_normal(signal.shape), 20, axis=0)
        values = gaussian_filter1d(signal, 0.7, axis=0) + drift + 2 * random.standard_normal(signal.shape)
        rows.append(row | {"features": {"features": values.astype(np.float32), "timestamps": times}})
    return rows


def run(data: Any, weight: float, seed: int, steps: int) -> tuple[float, dict[str, torch.Tensor]]:
    """The test mAP, and each stack's maps (layers, windows, queries, keys) on test windows."""
    set_seed(seed)
    names = data["train"].features["labels"].feature.names
    prototypes = np.random.default_rng(seed).standard_normal((len(names), CHANNELS))
    train, test = (
        with_noisy_features(data[split], prototypes, 2 * seed + index + 100)
        for index, split in enumerate(("train", "validation"))
    )
    feedback = {"encoder_feedback_weight": weight, "decoder_feedback_weight": weight}
    model, processor = from_image_model("self_detr", [], labels=names, dropout=0.0, **DETECTOR | feedback)
    schedule: dict[str, Any] = {
        "max_steps": steps,
        "per_device_train_batch_size": 16,
        "learning_rate": 1e-3,
        "save_strategy": "no",
        "disable_tqdm": True,
    }
    recipe = recipe_for("temporal-action-detection", **schedule)
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        trainer = VideoTrainer(
            model, recipe.training_arguments(scratch, has_validation=False), None, train, None, processor, recipe=recipe
        )
        trainer.train()
        score = trainer.evaluate(test)["eval_average_map"]
    batch = VideoCollator(processor, training=False)(test[:64])
    busiest_first = np.argsort(-(batch["labels"][..., 0] >= 0).sum(1).numpy(), kind="stable")
    with torch.no_grad():
        output = model.eval()(batch["features"][busiest_first], output_attentions=True)
    return score, {stack: torch.stack(output[name]).mean(2) for stack, name in STACKS.items()}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args(arguments)
    data = load_video_dataset(options.annotations)

    print("| feedback | average mAP by seed | mean | encoder diversity | decoder diversity |\n|---|---|---|---|---|")
    with figure(options.picture, 9, 3.4) as drawing:
        for row, (name, weight) in zip(drawing.subplots(2, 6), (("off", 0.0), ("on", 5.0)), strict=True):
            scores, maps = zip(*(run(data, weight, seed, options.steps) for seed in range(options.seeds)), strict=True)
            diversities = [
                torch.stack([attention_diversity(one[stack]).mean(1) for one in maps]).mean(0) for stack in STACKS
            ]
            cells = [
                ", ".join(f"{value:.3f}" for value in values) for values in (scores, [np.mean(scores)], *diversities)
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
            shown = [(f"{stack} {layer + 1}", one[0]) for stack in STACKS for layer, one in enumerate(maps[0][stack])]
            for axes, (title, one) in zip(row, shown, strict=True):
                axes.imshow(one)
                axes.set(title=title, xticks=[], yticks=[])
            row[0].set_ylabel(f"feedback {name}")


if __name__ == "__main__":
    main()
