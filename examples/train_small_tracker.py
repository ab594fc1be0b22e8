"""Train a small CSWinTT on generated scenes, in under half an hour on two cores.

python -m examples.train_small_tracker tracker
hf-video evaluate tracker my_sequences
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed

from examples.sprite_scenes import SpriteScenes, sample_pictures
from hf_video_models import VideoTrainer, from_image_model, recipe_for

BATCH_SIZE = 16

SMALL: dict[str, Any] = {
    "backbone_stages": 2,
    "template_size": 48,
    "search_size": 128,
    "template_factor": 1.5,
    "search_factor": 4.0,
    "hidden_size": 96,
    "intermediate_size": 192,
    "encoder_layers": 3,
    "decoder_layers": 1,
    "decoder_attention_heads": 4,
    "biased_window_sizes": [],
    "window_sizes": [1, 1, 2, 2],
    "search_translations": [0, 0, 0, 1],
    "corner_head_sizes": [48, 32, 32],
    "position_embeddings": True,
    "corner_loss_weight": 1.0,
    "confidence_loss_weight": 2.0,
    "dropout": 0.0,
    "motion_spread": 0.25,
    "update_interval": 10,
    "size_inertia": 0.7,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--backbone", default="timm/resnet18.a1_in1k")
    parser.add_argument("--pictures", type=Path, help="a folder of JPEG photographs to cut scenes from")
    parser.add_argument("--steps", type=int, default=3600)
    options = parser.parse_args(arguments)

    set_seed(0)
    model, processor = from_image_model("cswintt", options.backbone, **SMALL)
    with torch.no_grad():
        # With equal query and key weights, attention compares appearances from the first step on.
        for layer in model.base_model.encoder:
            query, key, _ = layer.attention.qkv.weight.chunk(3)
            key.copy_(query.mul_(1.5))
        model.base_model.positions.weight.normal_(std=0.2)
        model.base_model.decoder_norm.weight.fill_(0.1)

    recipe = recipe_for(
        "object-tracking",
        stage="joint",
        max_steps=options.steps,
        per_device_train_batch_size=BATCH_SIZE,
        learning_rate=1.5e-3,
        weight_decay=0.02,
        max_grad_norm=1.0,
        freeze_backbone=True,
        centre_jitter=2.2,
        scale_jitter=0.18,
        online_jitter=0.06,
        greyscale=0.1,
        crop_mirror=0.05,
        save_strategy="no",
        logging_steps=100,
    )
    trainer = VideoTrainer(
        model,
        recipe.training_arguments(options.output, has_validation=False, is_stream=True),
        train_dataset=SpriteScenes(sample_pictures(options.pictures)),
        processing_class=processor,
        recipe=recipe,
        dataset_name="generated scenes",
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
