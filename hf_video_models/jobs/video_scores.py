"""Scoring many videos with a classifier, with decoding ahead of the model."""

import threading
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakValueDictionary

import torch

from ..encoders.adapters import encoder_for_head
from ..files.background import in_background, prefetched
from ..models.base.clip_encoder import ClipEncoder, Head, encode_pixels
from ..models.base.clip_processor import ClipProcessor
from ..models.base.feeding import reading_threads, ready_to_send
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Row
from ..models.base.weights import NOT_FINITE
from ..video.damage import damage_record
from ..video.reader import named_source, opened
from ..video.video_error import VideoError
from .journal import Record

_ROW_SETTINGS = {"start_seconds": "start_seconds", "end_seconds": "end_seconds", "fps": "source_fps"}


@dataclass
class Scored:
    """A row with a score for each label. Its `notes` hold the video's damage, or the `error` that left it without."""

    row: Row
    pixels: torch.Tensor | None = None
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
    readers = reading_threads(encoder.device)
    read = in_background(partial(_read, processor, encoder.device, WeakValueDictionary()), enumerate(rows), readers)
    for batch in prefetched(_batches(read, encoder)):
        _encode(encoder, batch)
        for result in batch:
            if result.features is not None and (scores := head(result.features)).isfinite().all():
                result.scores = scores
            elif "error" not in result.notes:
                result.notes["error"] = f"{named_source(result.row['video'])[0]}: {NOT_FINITE}"
            yield result


def _encode(encoder: ClipEncoder, batch: list[Scored]) -> None:
    waiting = [(result, result.pixels) for result in batch if result.pixels is not None]
    for (result, _), features in zip(waiting, encode_pixels(encoder, [pixels for _, pixels in waiting]), strict=True):
        result.pixels, result.features = None, features


def _batches(results: Iterable[Scored], encoder: ClipEncoder) -> Iterator[list[Scored]]:
    batch, count = [], 0
    for result in results:
        batch.append(result)
        count += 1 if result.pixels is None else len(result.pixels)
        # A CPU gains nothing from a batch, and without one each answer comes at once.
        if count >= encoder.batch_size or encoder.device.type == "cpu":
            yield batch
            batch, count = [], 0
    yield batch


def _read(
    processor: ClipProcessor,
    device: torch.device,
    openings: MutableMapping[str, threading.Lock],
    numbered: tuple[int, Row],
) -> Scored:
    """The model waits for the first video, so that one is decoded on all cores."""
    number, row = numbered
    if "features" in row:
        return Scored(row, features=row["features"])
    processor = processor.replace(**clip_part(row))
    try:
        with ExitStack() as stack:
            # Rows of one video take turns to open it, so that it is downloaded and indexed once.
            with openings.setdefault(named_source(row["video"])[0], threading.Lock()):
                reader = stack.enter_context(opened(row["video"], processor.source_fps, threaded=number == 0))
            pixels = ready_to_send(processor.grey_levels(reader), device)
    except VideoError as error:
        return Scored(row, notes={"error": str(error)})
    return Scored(row, pixels, notes=damage_record(reader.damage))
