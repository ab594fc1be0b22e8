"""Convert the MTV checkpoints of google-research/scenic."""

from conversion.common import released, run

if __name__ == "__main__":
    run(__doc__, released("mtv", "official"))
