"""Jobs for `torchrun`, or for one process that is killed: `python -m tests.support.process_jobs JOBS_AS_JSON`."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from transformers import Trainer

from hf_video_models import VideoTrainer, load_model, load_video_dataset, recipe_for
from tests.support.commands import hf_video


def kill_at(method, step):
    original = getattr(Trainer, method)

    def dying(self, *args, **kwargs):
        if self.state.global_step == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(self, *args, **kwargs)

    setattr(Trainer, method, dying)


def train_sharded(folder, data, output, settings):
    """accelerate offers FSDP only on accelerators, so the model is sharded here, and Trainer must not wrap it."""
    from torch.distributed.fsdp import fully_shard

    model, processor = load_model(folder)
    splits, recipe = load_video_dataset(data), recipe_for(model.task, **settings)
    trainer = VideoTrainer(
        model, recipe.training_arguments(output), None, splits["train"], splits["validation"], processor, recipe=recipe
    )
    for module in [
        *(module for module in model.modules() if type(module).__name__.endswith("Layer") and hasattr(module, "mlp")),
        model,
    ]:
        fully_shard(module)
    trainer.accelerator.prepare_model = lambda model, **options: model
    trainer.accelerator._prepare_one = lambda item, *args, inner=trainer.accelerator._prepare_one, **kwargs: (
        item if isinstance(item, torch.nn.Module) else inner(item, *args, **kwargs)
    )
    trainer.train()
    trainer.save_model()
    return trainer.evaluate()


if __name__ == "__main__":
    outputs = []
    for job in json.loads(sys.argv[1]):
        if "kill" in job:
            kill_at(*job["kill"])
        outputs.append(train_sharded(*job["sharded"]) if "sharded" in job else hf_video(*job["command"]).out)
    if os.environ.get("RANK", "0") == "0":
        Path("outputs.json").write_text(json.dumps(outputs))
