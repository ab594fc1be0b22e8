"""From labelled clips to a detector on raw video, scored on people it never saw.

python -m examples.detect_actions CLIPS OUTPUT --background bend

CLIPS has <split>/<label>/*.mp4 for train, validation and test. The steps are plain `hf-video` commands.
"""

import argparse
from pathlib import Path

from examples.untrimmed_videos import write_untrimmed
from hf_video_cli.main import app

SMALL_DETECTOR = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "decoder_layers": 3,
    "num_queries": 12,
    "window_steps": 48,
}


def hf_video(*arguments: object, **settings: object) -> None:
    words = [*map(str, arguments), *(word for name, value in settings.items() for word in ("--set", f"{name}={value}"))]
    print("$ hf-video", *words, flush=True)
    app(words, standalone_mode=False)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--background", required=True, help="the label that stands for no action")
    parser.add_argument("--image-model", default="microsoft/swin-tiny-patch4-window7-224")
    parser.add_argument("--videos", type=int, default=24, help="long videos to train on")
    parser.add_argument("--epochs", type=int, default=60)
    options = parser.parse_args(arguments)
    output = options.output

    counts = {"train": options.videos, "validation": max(options.videos // 6, 1), "test": max(options.videos // 3, 1)}
    actions = write_untrimmed(options.clips, output / "videos", counts, options.background)
    hf_video(
        "init",
        "video_swin",
        output / "start",
        "--from",
        options.image_model,
        num_frames=8,
        frame_stride=4,
        image_size=112,
    )
    hf_video(
        "train", output / "start", options.clips, output / "classifier", num_train_epochs=max(options.epochs // 10, 1)
    )
    hf_video(
        "init",
        "self_detr",
        output / "detector-start",
        "--from",
        output / "classifier",
        step_seconds=0.48,
        **SMALL_DETECTOR,
    )
    hf_video(
        "train",
        output / "detector-start",
        actions,
        output / "detector",
        num_train_epochs=options.epochs,
        learning_rate=5e-4,
    )
    hf_video("evaluate", output / "detector", actions, "--split", "test")


if __name__ == "__main__":
    main()
