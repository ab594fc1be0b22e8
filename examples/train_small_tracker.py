"""Train a small CSWinTT on generated scenes, in under half an hour on two cores.

python -m examples.train_small_tracker tracker
hf-video evaluate tracker my_sequences
"""

import argparse
import random
import sys
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from transformers import default_data_collator, set_seed

from examples.muon import Muon
from examples.sprite_scenes import SpriteScenes, sample_pictures
from hf_video_models import VideoCollator, VideoTrainer, from_image_model, recipe_for
from hf_video_models.models.base.pretrained import VideoPreTrainedModel

BATCH_SIZE = 16
_USES_OF_A_SAMPLE = 2
_SAMPLES_KEPT = 2000
_CROPS = ("template", "online_template", "search")

SMALL: dict[str, Any] = {
    "backbone_stages": 2,
    "template_size": 48,
    "search_size": 128,
    "template_factor": 1.5,
    "search_factor": 4.0,
    "hidden_size": 96,
    "intermediate_size": 192,
    "encoder_layers": 2,
    "decoder_layers": 1,
    "decoder_attention_heads": 4,
    "biased_window_sizes": [],
    "window_sizes": [1, 1],
    "search_translations": [0, 0],
    "corner_head_sizes": [32, 32, 16],
    "position_embeddings": True,
    "corner_loss_weight": 1.0,
    "confidence_loss_weight": 2.0,
    "dropout": 0.0,
    "motion_spread": 0.12,
    "update_interval": 25,
    "update_threshold": 0.8,
    "lost_threshold": 0.25,
    "size_inertia": 0.95,
}


@torch.no_grad()
def start_matching(model: VideoPreTrainedModel, crops: torch.Tensor) -> None:
    """First weights with which the search crop looks for its like in the templates. Random ones learn that slowly.

    Four channels say which crop a token is of and, in a template, where it lies. The others hold its looks.
    """
    base, (side, _, search_side) = model.base_model, model.config.map_sides
    features = base.backbone.eval()(crops).last_hidden_state.movedim(1, -1).flatten(0, 2)
    variances, directions = (
        part[..., -(model.config.hidden_size - 4) :] for part in torch.linalg.eigh(features.T.cov())
    )
    # Unwhitened, all tokens would look alike.
    whitening = (directions / (variances + 0.1 * variances.mean() + 1e-6).sqrt()).T
    base.projection.weight.zero_()[-len(whitening) :] = whitening
    base.projection.bias.copy_(-base.projection.weight @ features.mean(0))

    places = torch.cartesian_prod(*[torch.linspace(-1, 1, side)] * 2)
    in_template = torch.column_stack([torch.ones(side**2), 2 * places, 3 * (-2 * places.square().sum(1)).exp()])
    in_search = torch.tensor([-1.0, 0, 0, 0]).expand(search_side**2, -1)
    base.positions.weight.normal_(std=0.05)[:, :4] = torch.cat([in_template, in_template, in_search])
    for layer in base.encoder:
        query, key, value = layer.attention.qkv.weight.unflatten(0, (3, layer.attention.num_heads, -1))
        query.mul_(1.7)[..., :4] = 0
        key.copy_(query)
        value[..., :4] *= 3
        query[::2, 0, 0], key[::2, 0, 0] = 4, -4  # every other head attends across the crops
    base.decoder_norm.weight.fill_(0.1)


class ReusedSamples(torch.utils.data.IterableDataset):
    """Samples with the frozen backbone's features in place of their crops.

    Making one takes longer than learning from it, so each is drawn about twice from among the latest.
    """

    def __init__(self, scenes: SpriteScenes, collator: VideoCollator, model: VideoPreTrainedModel) -> None:
        self._scenes, self._collator, self._base = scenes, collator, model.base_model

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        latest: deque[dict[str, torch.Tensor]] = deque(maxlen=_SAMPLES_KEPT)
        rows = iter(self._scenes)
        while True:
            batch = dict(self._collator(list(islice(rows, BATCH_SIZE))))
            with torch.no_grad():
                batch |= {
                    name: self._base.backbone_features(batch[name].to(self._base.device)).cpu() for name in _CROPS
                }
            new = [{name: values[index] for name, values in batch.items()} for index in range(BATCH_SIZE)]
            latest += new
            yield from new
            yield from random.choices(latest, k=(_USES_OF_A_SAMPLE - 1) * BATCH_SIZE)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("--backbone", default="timm/resnet18.a1_in1k")
    parser.add_argument("--pictures", type=Path, help="a folder of JPEG photographs to cut scenes from")
    parser.add_argument("--steps", type=int, default=6000)
    options = parser.parse_args(arguments)

    set_seed(0)
    model, processor = from_image_model("cswintt", options.backbone, **SMALL)
    scenes = SpriteScenes(sample_pictures(options.pictures))
    start_matching(model, VideoCollator(processor)(list(islice(scenes, 64)))["search"])
    recipe = recipe_for(
        "object-tracking",
        stage="joint",
        max_steps=options.steps,
        per_device_train_batch_size=BATCH_SIZE,
        lr_scheduler_type="linear",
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
    args = recipe.training_arguments(options.output, has_validation=False, is_stream=True)
    if args.device.type == "cpu" and sys.platform == "linux":  # one core makes the samples
        args.dataloader_num_workers, args.dataloader_multiprocessing_context = 1, "fork"
        torch.set_num_threads(max(torch.get_num_threads() - 1, 1))
    model.freeze_for_stage("joint", None)
    trainer = VideoTrainer(
        model,
        args,
        default_data_collator,
        ReusedSamples(scenes, VideoCollator(processor, recipe=recipe), model),
        processing_class=processor,
        recipe=recipe,
        optimizers=(Muon(model, matrix_rate=2.5e-3, other_rate=1.5e-3, weight_decay=0.02), None),
        dataset_name="generated scenes",
    )
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main()
