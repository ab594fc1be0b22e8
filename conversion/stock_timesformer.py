"""Convert the stock `timesformer` repositories on the Hub, and compare logits with transformers' own model."""

import torch
from transformers import TimesformerForVideoClassification

from conversion.common import run

REPOSITORIES = [
    f"facebook/timesformer-{shape}-finetuned-{data}" for shape in ("base", "hr") for data in ("k400", "k600", "ssv2")
]


def stock_logits(source: str, clips: torch.Tensor) -> torch.Tensor:
    return TimesformerForVideoClassification.from_pretrained(source)(clips).logits


if __name__ == "__main__":
    run(__doc__, REPOSITORIES, stock_logits)
