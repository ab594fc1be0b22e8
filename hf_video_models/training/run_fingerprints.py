"""What a training run is made of, so that a checkpoint is resumed only by the run that wrote it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from datasets import IterableDataset
from transformers import TrainingArguments

from ..data.row_work import for_each_row
from ..data.rows import (
    Row,
    VideoDataset,
    label_column,
    row_fingerprint,
    row_span,
    rows_of,
    size_of,
    source_of,
    video_name,
)
from ..files.fingerprints import fingerprint
from ..models.base.base_config import VideoConfig
from ..models.base.base_processor import VideoProcessor
from ..models.base.training_record import Span
from ..models.base.weights import config_settings
from ..recipes.recipe import Recipe
from ..video.video_fingerprint import video_fingerprint

# The one fingerprint that a checkpoint of version 2 has for its settings.
ALL_SETTINGS = "all"
_STREAMED_ROWS_SEEN = 16
# These columns say where a video is and what it is called.
_NO_FACTS = ("video", "features", "name", "id", "group", "name_group")
# These say where and how loudly a run works, and change none of its weights.
_IDLE_ARGUMENTS = (
    *("output_dir", "run_name", "local_rank", "disable_tqdm", "report_to", "resume_from_checkpoint", "push_to_hub"),
    *("log", "hub_", "dataloader_num", "dataloader_p", "ddp_timeout"),
)


@dataclass(frozen=True)
class RunFingerprint:
    """`settings` has a fingerprint for each setting, since a new release of a library brings new ones."""

    initial_model: str
    data: str
    settings: dict[str, str]

    def changed_settings(self, other: RunFingerprint) -> list[str]:
        return [name for name, own in self.settings.items() if own != other.settings.get(name, own)]

    def differences(self, other: RunFingerprint) -> list[str]:
        changed = self.changed_settings(other)
        named = ", ".join(sorted({name.rpartition(".")[2] for name in changed if name != ALL_SETTINGS}))
        found = {
            "another start model": self.initial_model != other.initial_model,
            "other videos or labels": self.data != other.data,
            f"other settings ({named})" if named else "other settings": bool(changed),
        }
        return [words for words, differs in found.items() if differs]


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
    return fingerprint(content, {name: value for name, value in row.items() if name not in _NO_FACTS})


def surveyed(dataset: VideoDataset) -> list[SurveyedRow]:
    """Nothing for a stream, which may be endless, nor for rows that hold only tensors for the user's own collator."""
    if dataset is None or not size_of(dataset):
        return []
    first = next(rows_of(dataset))
    if not hasattr(first, "keys") or not {"video", "features"} & first.keys():
        return []

    def survey(row: Row) -> SurveyedRow:
        return SurveyedRow(video_name(row), row_fingerprint(row), row_span(row), row_description(row))

    return for_each_row(survey, dataset, "Fingerprints")


def data_fingerprint(dataset: VideoDataset, rows: list[SurveyedRow]) -> str:
    """A stream has no `rows`. It is known by its first ones, and by the size that its makers state."""
    if isinstance(dataset, IterableDataset):
        first = [row_description(row) for row in islice(rows_of(dataset), _STREAMED_ROWS_SEEN) if "video" in row]
        return fingerprint(first, dataset.num_shards, dataset.info.splits, label_column(dataset))
    size = size_of(dataset)
    return fingerprint([row.description for row in rows], size, label_column(dataset))


def settings_fingerprints(
    arguments: TrainingArguments, recipe: Recipe, config: VideoConfig, processor: VideoProcessor
) -> dict[str, str]:
    acting = {name: value for name, value in arguments.to_dict().items() if not name.startswith(_IDLE_ARGUMENTS)}
    acting["dataloader_multiprocessing_context"] = None  # it is idle too, but stored fingerprints cover its name
    parts = {
        "arguments": acting,
        "devices": (arguments.world_size, arguments.n_gpu),
        "recipe": recipe.own_settings(),
        "model_config": config_settings(config.to_dict()),
        "processor": processor.to_dict(),
    }
    return {ALL_SETTINGS: fingerprint(*parts.values()), **dict(_each_setting(parts))}


def _each_setting(settings: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        is_group = not prefix or name.endswith("_config")
        if is_group and isinstance(value, Mapping) and value:
            yield prefix + name, "group"  # unlike None, or an empty one
            yield from _each_setting(value, f"{prefix}{name}.")
        else:
            yield prefix + name, fingerprint(value)
