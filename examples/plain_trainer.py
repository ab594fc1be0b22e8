"""Any of the five models with nothing but transformers' own `Trainer`.

python -m examples.plain_trainer MODEL DATA OUTPUT

MODEL comes from `hf-video init` or `hf-video convert`. `VideoTrainer` adds recipes and metrics to this.
"""

import argparse
from pathlib import Path

import torch
from transformers import Trainer, TrainingArguments

from hf_video_models import VideoCollator, add_features, evaluate_model, load_model, load_video_dataset


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("model", "data", "output"):
        parser.add_argument(name)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args(arguments)

    model, processor = load_model(options.model)
    data = load_video_dataset(options.data, task=model.task)
    train = data["train"]
    if model.task != "object-tracking":  # a new head for the data's labels
        feature = train.features["label" if "label" in train.features else "labels"]
        names = getattr(feature, "feature", feature).names
        model = type(model).from_pretrained(
            options.model, id2label=dict(enumerate(names)), ignore_mismatched_sizes=True
        )
    if model.task == "temporal-action-detection":
        train = add_features(train, model, processor, Path(options.output, "_features"))

    args = TrainingArguments(
        options.output,
        max_steps=options.steps,
        learning_rate=1e-4,
        per_device_train_batch_size=4,
        remove_unused_columns=False,  # the collator needs the `video` column
        use_cpu=not torch.accelerator.is_available(),
        report_to="none",
    )
    collator = VideoCollator(processor, training=True, num_labels=model.config.num_labels)
    trainer = Trainer(model, args, collator, train, processing_class=processor)
    trainer.train()
    trainer.save_model()
    scores = evaluate_model(model, processor, data["validation"])
    print({name: round(value, 3) for name, value in scores.items() if isinstance(value, float)})


if __name__ == "__main__":
    main()
