"""What a training run is made of, so that a checkpoint is resumed only by the run that wrote it."""

from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from datasets import IterableDataset
from transformers import TrainingArguments

from ..data.rows import Row, label_column, row_fingerprint, row_span, rows_of, source_of, video_name
from ..data.splits import for_each_row
from ..files.fingerprints import fingerprint
from ..models.base.training_record import Span
from ..models.base.weights import config_settings
from ..video.video_fingerprint import video_fingerprint
from .recipes import Recipe

_STREAMED_ROWS_SEEN = 16
_ROW_FACTS = (
    *("label", "labels", "segments", "boxes", "first_frame", "is_part"),
    *("start_seconds", "end_seconds", "fps", "duration", "step_seconds"),
)
# These say where and how loudly a run works, and change none of its weights.
_IDLE_ARGUMENTS = (
    *("output_dir", "run_name", "local_rank", "disable_tqdm", "report_to", "resume_from_checkpoint", "push_to_hub"),
    *("log", "hub_", "dataloader_num", "dataloader_p", "ddp_timeout"),
)


@dataclass(frozen=True)
class RunFingerprint:
    start: str
    data: str
    settings: str

    def differences(self, other: "RunFingerprint") -> list[str]:
        words = {"start": "another start model", "data": "other videos or labels", "settings": "other settings"}
        return [words[part] for part, own in asdict(self).items() if own != getattr(other, part)]


@dataclass(frozen=True)
class SurveyedRow:
    name: str
    video: str
    span: Span
    description: str


def row_description(row: Row) -> str:
    """Changes with the content of a row's video or feature file, and with all that is said of it."""
    is_file = row.get("video") is None and isinstance(source_of(row), str | Path)
    content = video_fingerprint(source_of(row)) if is_file else row_fingerprint(row)
    return fingerprint(content, {name: row.get(name) for name in _ROW_FACTS})


def surveyed(dataset: Any) -> list[SurveyedRow]:
    """Nothing for a stream, which may be endless, nor for rows that hold only tensors for the user's own collator."""
    if dataset is None or not hasattr(dataset, "__len__") or not len(dataset):
        return []
    first = next(rows_of(dataset))
    if not hasattr(first, "keys") or not {"video", "features"} & first.keys():
        return []

    def survey(row: Row) -> SurveyedRow:
        return SurveyedRow(video_name(row), row_fingerprint(row), row_span(row), row_description(row))

    return for_each_row(survey, rows_of(dataset), len(dataset), "Fingerprints")


def data_fingerprint(dataset: Any, rows: list[SurveyedRow]) -> str:
    """A stream has no `rows`. It is known by its first ones, and by the size that its makers state."""
    if isinstance(dataset, IterableDataset):
        first = [row_description(row) for row in islice(rows_of(dataset), _STREAMED_ROWS_SEEN) if "video" in row]
        return fingerprint(first, dataset.num_shards, dataset.info.splits, label_column(dataset))
    size = len(dataset) if hasattr(dataset, "__len__") else None
    return fingerprint([row.description for row in rows], size, label_column(dataset))


def settings_fingerprint(arguments: TrainingArguments, recipe: Recipe, config: Any, processor: Any) -> str:
    acting = {name: value for name, value in arguments.to_dict().items() if not name.startswith(_IDLE_ARGUMENTS)}
    devices = arguments.world_size, arguments.n_gpu
    return fingerprint(acting, devices, recipe.own_settings(), config_settings(config.to_dict()), processor.to_dict())
