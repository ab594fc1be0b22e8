"""Convert the TimeSformer and Video Swin checkpoints of open-mmlab/mmaction2."""

from conversion.common import released, run

if __name__ == "__main__":
    run(__doc__, released("time_sformer", "mmaction2") + released("video_swin", "mmaction2"))
