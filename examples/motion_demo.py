"""`make demo`: teach an image Swin to tell the direction of motion, then label unseen files."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from transformers import pipeline, set_seed

from examples.moving_patches import DIRECTIONS, write_split
from hf_video_models import VideoTrainer, from_image_model, load_video_dataset, recipe_for

IMAGE_MODEL = "microsoft/swin-tiny-patch4-window7-224"

NEXT_STEPS = f"""
To do the same on your own videos, put them in my_videos/<label>/ and run:

  . .venv/bin/activate
  hf-video init video_swin start --from {IMAGE_MODEL} --set num_frames=8 --set image_size=112
  hf-video train start my_videos my_model
  hf-video classify new_video.mp4 --model my_model
"""


def main(arguments: list[str] | None = None) -> float:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("demo-output"))
    parser.add_argument("--image-model", default=IMAGE_MODEL)
    parser.add_argument("--clips", type=int, default=40, help="training clips for each label")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)

    set_seed(options.seed)
    shape: dict[str, Any] = {"num_frames": 8, "frame_stride": 1, "image_size": 64, "shortest_edge": 64}
    model, processor = from_image_model("video_swin", options.image_model, labels=list(DIRECTIONS), **shape)
    with tempfile.TemporaryDirectory() as scratch:
        write_split(Path(scratch, "train"), options.clips, options.seed)
        data = load_video_dataset(scratch, validation_fraction=0)
        recipe = recipe_for(model.task, save_strategy="no", seed=options.seed)
        args = recipe.training_arguments(scratch, has_validation=False)
        trainer = VideoTrainer(model, args, train_dataset=data["train"], processing_class=processor, recipe=recipe)
        trainer.train()
        trainer.save_model(str(options.output / "model"))

    unseen = write_split(options.output / "unseen", max(options.clips * 5 // 8, 1), options.seed + 1000)
    classify = pipeline("video-classification", model=str(options.output / "model"))
    answers = [labels[0] for labels in classify([str(path) for path in unseen], top_k=1)]
    for path, answer in list(zip(unseen, answers, strict=True))[:: max(len(unseen) // 8, 1)]:
        print(f"{path}: {answer['label']} ({answer['score']:.2f})")
    right = sum(answer["label"] == path.parent.name for path, answer in zip(unseen, answers, strict=True))
    print(f"\n{right} of {len(unseen)} unseen files are labelled rightly ({right / len(unseen):.0%}).")
    print(NEXT_STEPS)
    return right / len(unseen)


if __name__ == "__main__":
    main()
