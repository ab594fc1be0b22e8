"""Scoring many videos with a classifier, with decoding ahead of the model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import torch

from ..encoders.adapters import encoder_for_head
from ..files.background import prefetched
from ..models.base.clip_encoder import ClipEncoder, Head
from ..models.base.clip_processor import ClipProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Row
from ..models.base.weights import NOT_FINITE
from ..video.damage import damage_record
from ..video.reader import named_source, opened
from ..video.video_error import VideoError
from .journal import Record

_VIEWS_AT_ONCE_ON_ACCELERATORS = 16
_ROW_SETTINGS = {"start_seconds": "start_seconds", "end_seconds": "end_seconds", "fps": "source_fps"}


@dataclass
class Scored:
    """A row with a score for each label. Its `notes` hold the video's damage, or the `error` that left it without."""

    row: Row
    views: torch.Tensor | None = None
    features: torch.Tensor | None = None
    scores: torch.Tensor | None = None
    notes: Record = field(default_factory=dict)


def clip_part(row: Row) -> dict[str, float]:
    """The processor settings that pick a row's part of its video."""
    return {setting: row[column] for column, setting in _ROW_SETTINGS.items() if row.get(column) is not None}


def video_scores(
    model: VideoPreTrainedModel, processor: ClipProcessor, rows: Iterable[Row], head: Head
) -> Iterator[Scored]:
    """A row that has `features`, of a frozen backbone, needs only the head."""
    encoder = encoder_for_head(model, processor)
    views_at_once = 1 if encoder.device.type == "cpu" else _VIEWS_AT_ONCE_ON_ACCELERATORS
    for batch in prefetched(_batches(processor, rows, views_at_once)):
        _encode(encoder, batch)
        for result in batch:
            if result.features is not None and (scores := head(result.features)).isfinite().all():
                result.scores = scores
            elif "error" not in result.notes:
                result.notes["error"] = f"{named_source(result.row['video'])[0]}: {NOT_FINITE}"
            yield result


def _encode(encoder: ClipEncoder, batch: list[Scored]) -> None:
    if waiting := [(result, result.views) for result in batch if result.views is not None]:
        features = encoder(torch.cat([views for _, views in waiting])).split([len(views) for _, views in waiting])
        for (result, _), own in zip(waiting, features, strict=True):
            result.views, result.features = None, own


def _batches(processor: ClipProcessor, rows: Iterable[Row], views_at_once: int) -> Iterator[list[Scored]]:
    batch, count = [], 0
    for row in rows:
        batch.append(result := _read(processor, row))
        count += 1 if result.views is None else len(result.views)
        if count >= views_at_once:
            yield batch
            batch, count = [], 0
    yield batch


def _read(processor: ClipProcessor, row: Row) -> Scored:
    if "features" in row:
        return Scored(row, features=row["features"])
    processor = processor.replace(**clip_part(row))
    try:
        with opened(row["video"], processor.source_fps) as reader:
            pixel_values = processor(reader)["pixel_values"]
    except VideoError as error:
        return Scored(row, notes={"error": str(error)})
    return Scored(row, pixel_values.reshape(-1, *pixel_values.shape[-4:]), notes=damage_record(reader.damage))
