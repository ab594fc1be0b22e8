"""Running a clip encoder over sliding windows, and leaving out those that would say nothing new."""

from collections import deque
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

    def could_hide_an_event(self, earlier: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> bool:
        """A brief event where two clips meet moves each a little. The window between them would get both moves."""
        return self.agree(earlier, left) and not self.agree(left, left + right - earlier)


def encode_windows(
    encoder: ClipEncoder, windows: Iterator[Window], batch_size: int | None = None, coarse: CoarseFirst | None = None
) -> Iterator[tuple[Window, torch.Tensor]]:
    """Each window with the features of its crops (crops, width). Decoding runs ahead of the model.

    With `coarse`, the features of the windows that are left out are interpolated.
    """
    if batch_size is not None:
        encoder.batch_size = batch_size * encoder.settings.crops_per_clip
    spacing = min(coarse.spacing, _WIDEST_SPACING) if coarse else 1
    encode = _ChangeEncoder(encoder, _is_alike if spacing > 1 else torch.equal)

    def batches() -> Iterator[list[Window]]:
        for first in windows:
            count = max(encoder.batch_size // len(first.pixels), 1) * spacing
            batch = [first, *islice(windows, count - 1)]
            yield [replace(window, pixels=ready_to_send(window.pixels, encoder.device)) for window in batch]

    tiles: deque[torch.Tensor] = deque(maxlen=2)  # the latest of the windows that are always encoded
    for batch in prefetched(batches()):
        known: dict[int, torch.Tensor] = {-1: tiles[-1]} if tiles else {}
        wanted = sorted({*range(spacing - 1, len(batch), spacing), len(batch) - 1, *([] if known else [0])})
        known |= zip(wanted, encode([batch[index].pixels for index in wanted]), strict=True)
        doubtful = set()
        for index in wanted:
            if (
                coarse
                and spacing > 1
                and len(tiles) == 2
                and coarse.could_hide_an_event(tiles[0], tiles[1], known[index])
            ):
                doubtful.add(index)
            tiles.append(known[index])
        while coarse and (wanted := _middles(known, coarse, doubtful)):
            known |= zip(wanted, encode([batch[index].pixels for index in wanted]), strict=True)
            doubtful = set()
        for left, right in pairwise(sorted(known)):
            for index in range(left + 1, right):
                known[index] = known[left].lerp(known[right], (index - left) / (right - left))
        yield from ((window, known[index]) for index, window in enumerate(batch))


def _middles(known: dict[int, torch.Tensor], coarse: CoarseFirst, doubtful: set[int]) -> list[int]:
    """Of the gaps whose ends disagree, and of those that end at a `doubtful` window."""
    return [
        (left + right) // 2
        for left, right in pairwise(sorted(known))
        if right - left > 1 and (right in doubtful or not coarse.agree(known[left], known[right]))
    ]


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
