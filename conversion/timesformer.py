"""Convert the checkpoints of facebookresearch/TimeSformer. Their licence is non-commercial."""

from conversion.common import released, run

if __name__ == "__main__":
    run(__doc__, released("time_sformer", "official"))
