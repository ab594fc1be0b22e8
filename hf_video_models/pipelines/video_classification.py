"""Classifying many videos, with decoding ahead of the model. For one video, the stock pipeline does the same."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from ..files.background import prefetched
from ..models.base.weights import NOT_FINITE
from ..video.damage import damage_record
from ..video.reader import named_source, opened
from ..video.video_error import VideoError

_VIEWS_AT_ONCE_ON_ACCELERATORS = 16
_ROW_SETTINGS = {"start_seconds": "start_seconds", "end_seconds": "end_seconds", "fps": "source_fps"}


@dataclass
class Classified:
    """A row with its `logits`. Its `notes` hold the video's damage, or the `error` that left it without logits."""

    row: Mapping[str, Any]
    logits: torch.Tensor | None = None
    notes: dict[str, Any] = field(default_factory=dict)


def clip_part(row: Mapping[str, Any]) -> dict[str, Any]:
    """The processor settings that pick a row's part of its video."""
    return {setting: row[column] for column, setting in _ROW_SETTINGS.items() if row.get(column) is not None}


def video_logits(model: Any, processor: Any, rows: Iterable[Mapping[str, Any]]) -> Iterator[Classified]:
    views_at_once = 1 if model.device.type == "cpu" else _VIEWS_AT_ONCE_ON_ACCELERATORS
    for batch in prefetched(_batches(processor, rows, views_at_once)):
        if readable := [(result, views) for result, views in batch if views is not None]:
            counts = torch.tensor([len(views) for _, views in readable], device=model.device)
            clips = torch.cat([views for _, views in readable]).to(model.device)
            with torch.no_grad():
                logits = model(clips, view_counts=counts, return_dict=True).logits.float().cpu()
            for (result, _), own in zip(readable, logits, strict=True):
                if own.isfinite().all():
                    result.logits = own
                else:
                    result.notes["error"] = f"{named_source(result.row['video'])[0]}: {NOT_FINITE}"
        yield from (result for result, _ in batch)


def _batches(
    processor: Any, rows: Iterable[Mapping[str, Any]], views_at_once: int
) -> Iterator[list[tuple[Classified, torch.Tensor | None]]]:
    batch, count = [], 0
    for row in rows:
        result, views = _read(processor.replace(**clip_part(row)), row)
        batch.append((result, views))
        count += 1 if views is None else len(views)
        if count >= views_at_once:
            yield batch
            batch, count = [], 0
    yield batch


def _read(processor: Any, row: Mapping[str, Any]) -> tuple[Classified, torch.Tensor | None]:
    try:
        with opened(row["video"], processor.source_fps) as reader:
            pixel_values = processor(reader)["pixel_values"]
    except VideoError as error:
        return Classified(row, notes={"error": str(error)}), None
    return Classified(row, notes=damage_record(reader.damage)), pixel_values.reshape(-1, *pixel_values.shape[-4:])
