"""Convert training checkpoints of the first author's Self-DETR code (damien911224/TadTR). None is released."""

from conversion.common import run

if __name__ == "__main__":
    run(__doc__, [])
