"""Classifying many videos, with decoding ahead of the model. For one video, the stock pipeline does the same."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import torch

from ..video.prefetch import prefetched
from ..video.video_error import VideoError

_VIEWS_AT_ONCE_ON_ACCELERATORS = 16


def clip_part(row: Mapping[str, Any]) -> dict[str, Any]:
    """The processor settings that pick a row's part of its video."""
    return {name: row[name] for name in ("start_seconds", "end_seconds") if row.get(name) is not None}


def video_logits(
    model: Any, processor: Any, rows: Iterable[Mapping[str, Any]]
) -> Iterator[tuple[Mapping[str, Any], torch.Tensor | VideoError]]:
    """Each row, which has a `video`, with its logits or with the reason why there are none."""
    clips, crops = processor.settings().views
    batch_size = 1 if model.device.type == "cpu" else max(1, _VIEWS_AT_ONCE_ON_ACCELERATORS // (clips * crops))

    def read(row: Mapping[str, Any]) -> tuple[Mapping[str, Any], Any]:
        try:
            return row, processor([row["video"]], num_frames=model.config.num_frames, **clip_part(row))["pixel_values"]
        except VideoError as error:
            return row, error

    remaining = map(read, rows)
    for batch in prefetched(iter(lambda: list(islice(remaining, batch_size)), [])):
        readable = [pixels for _, pixels in batch if not isinstance(pixels, VideoError)]
        with torch.no_grad():
            logits = iter(
                model(torch.cat(readable).to(model.device), return_dict=True).logits.float().cpu() if readable else []
            )
        yield from ((row, pixels if isinstance(pixels, VideoError) else next(logits)) for row, pixels in batch)
