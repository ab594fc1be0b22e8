"""Running a clip encoder over sliding windows, and leaving out those that would say nothing new."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import torch
from torch.nn import functional

from ...files.background import prefetched
from .clip_encoder import ClipEncoder, encode_pixels
from .clip_windows import Window
from .feeding import ready_to_send
from .weights import NOT_FINITE

_WIDEST_SPACING = 8
# Pictures that differ only by a camera's or a codec's noise: no block's mean moves by this many grey levels.
_NOISE_LEVELS = 2
_BLOCK_SIDE = 8


class CoarseFirst(NamedTuple):
    """Every `spacing`-th window is encoded, and more only between two whose features do not `agree`."""

    spacing: int
    agree: Callable[[torch.Tensor, torch.Tensor], bool]


def encode_windows(
    encoder: ClipEncoder, windows: Iterator[Window], batch_size: int | None = None, coarse: CoarseFirst | None = None
) -> Iterator[tuple[Window, torch.Tensor]]:
    """Each window with the features of its crops (crops, width). Decoding runs ahead of the model.

    With `coarse`, the features of the windows that are left out are interpolated.
    """
    if batch_size is not None:
        encoder.batch_size = batch_size * encoder.settings.crops_per_clip
    spacing = min(coarse.spacing, _WIDEST_SPACING) if coarse else 1
    encode, last = _ChangeEncoder(encoder, _is_alike if spacing > 1 else torch.equal), None

    def batches() -> Iterator[list[Window]]:
        for first in windows:
            count = max(encoder.batch_size // len(first.pixels), 1) * spacing
            batch = [first, *islice(windows, count - 1)]
            yield [replace(window, pixels=ready_to_send(window.pixels, encoder.device)) for window in batch]

    for batch in prefetched(batches()):
        known: dict[int, torch.Tensor] = {} if last is None else {-1: last}
        wanted = sorted({*range(spacing - 1, len(batch), spacing), len(batch) - 1, *([] if known else [0])})
        while wanted:
            known |= zip(wanted, encode([batch[index].pixels for index in wanted]), strict=True)
            gaps = [(left, right) for left, right in pairwise(sorted(known)) if right - left > 1]
            wanted = [(a + b) // 2 for a, b in gaps if coarse and not coarse.agree(known[a], known[b])]
        for left, right in gaps:
            for index in range(left + 1, right):
                known[index] = known[left].lerp(known[right], (index - left) / (right - left))
        yield from ((window, known[index]) for index, window in enumerate(batch))
        last = known[len(batch) - 1]


class _ChangeEncoder:
    """A window that shows the same pictures as the last encoded one gets its features."""

    def __init__(self, encoder: ClipEncoder, is_same: Callable[[torch.Tensor, torch.Tensor], bool]) -> None:
        self._encoder, self._is_same = encoder, is_same
        self._pixels: torch.Tensor | None = None
        self._features = torch.empty(0)

    def __call__(self, windows: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        changed, sources = [], []
        for pixels in windows:
            if self._pixels is None or not self._is_same(pixels, self._pixels):
                changed.append(pixels)
                self._pixels = pixels
            sources.append(len(changed))
        features = [self._features, *encode_pixels(self._encoder, changed)]
        if not all(own.isfinite().all() for own in features):
            raise ValueError(NOT_FINITE)
        self._features = features[-1]
        return [features[source] for source in sources]


def _is_alike(pixels: torch.Tensor, others: torch.Tensor) -> bool:
    changes = (
        functional.avg_pool2d(frame.float() - other, _BLOCK_SIDE, ceil_mode=True)
        for frame, other in zip(pixels.flatten(0, 1), others.flatten(0, 1), strict=True)
    )
    return all(change.abs().max() < _NOISE_LEVELS for change in changes)
