"""Full fine-tuning, LoRA and a frozen backbone on a labelled folder with a test split.

python -m benchmarks.fine_tuning START DATA
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measuring import print_table, run_command
from hf_video_models import evaluate_model, load_model, load_video_dataset

WAYS = {
    "full": (),
    "LoRA, rank 8": ("lora_rank=8",),
    "frozen backbone": ("freeze_backbone=true", "num_train_epochs=30", "learning_rate=0.01"),
}


def _rows(start: str, data: str, scratch: Path) -> Iterator[list[Any]]:
    for way, settings in WAYS.items():
        seconds, memory = run_command(
            "train", start, data, scratch / way, *(word for setting in settings for word in ("--set", setting))
        )
        model, processor = load_model(scratch / way)
        scores = evaluate_model(
            model, processor.replace(protocol="paper"), load_video_dataset(data)["test"], progress=False
        )
        yield [
            way,
            f"{round(scores['accuracy'] * scores['videos'])} of {scores['videos']}",
            f"{seconds:.0f}",
            f"{memory:.0f}",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("start")
    parser.add_argument("data")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Ways to fine-tune",
            ("way", "right", "seconds", "peak MiB"),
            _rows(options.start, options.data, Path(folder)),
        )
