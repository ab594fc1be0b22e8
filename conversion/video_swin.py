"""Convert the checkpoints of SwinTransformer/Video-Swin-Transformer."""

from conversion.common import released, run

if __name__ == "__main__":
    run(__doc__, released("video_swin", "official"))
