"""From labelled clips to a detector on raw video, scored on clips that it never saw.

python -m examples.detect_actions CLIPS OUTPUT --background bend

CLIPS has <split>/<label>/*.mp4 for train, validation and test. The steps are plain `hf-video` commands.
"""

import argparse
from pathlib import Path

from examples.untrimmed_videos import write_untrimmed
from hf_video_cli.main import app


def hf_video(*arguments: object) -> None:
    words = list(map(str, arguments))
    print("$ hf-video", *words, flush=True)
    app(words, standalone_mode=False)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--background", required=True, help="the label that stands for no action")
    parser.add_argument("--encoder", default="microsoft/xclip-base-patch32")
    parser.add_argument("--videos", type=int, default=8, help="long videos to train on")
    options = parser.parse_args(arguments)
    output = options.output

    counts = {"train": options.videos, "validation": max(options.videos // 6, 1), "test": max(options.videos // 3, 1)}
    actions = write_untrimmed(options.clips, output / "videos", counts, options.background)
    hf_video("train", options.encoder, actions, output / "detector", "--task", "detection")
    hf_video("evaluate", output / "detector", actions, "--split", "test", "--output", output / "report.html")


if __name__ == "__main__":
    main()
