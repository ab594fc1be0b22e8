"""Where a data set is and how to read it, and the readers' common first steps."""

import os
from dataclasses import dataclass
from pathlib import Path

from datasets import Dataset, IterableDataset, Value

from ..checkpoints.convert import could_be_hub_id
from ..checkpoints.labels import Labels
from ..files.file_names import local_path
from ..models.base.base_config import refuse_idle
from ..models.base.feature_files import FEATURE_SUFFIXES
from ..video.video_collections import VIDEO_SUFFIXES
from .annotations import ReadOptions
from .rows import Splits
from .sources import Annotations, read_annotations
from .text_files import DataError
from .video_paths import VideoFinder

type Data = str | os.PathLike | Dataset | IterableDataset | Splits


@dataclass
class DataSource:
    """The arguments of `load_video_dataset` that a task's reader may need."""

    data: Data
    videos: str | os.PathLike | None = None
    fps: float | None = None
    columns: dict[str, str] | None = None
    labels: Labels | None = None
    problem_type: str | None = None
    fold: int | None = None
    streaming: bool | None = None
    is_published: bool = False  # found out while reading

    @property
    def is_local(self) -> bool:
        return isinstance(self.data, str | os.PathLike) and Path(self.data).expanduser().exists()

    @property
    def path(self) -> Path:
        if not isinstance(self.data, str | os.PathLike):
            raise DataError("Only a classifier's data can be given as a `datasets` object. Give its files.")
        if not self.is_local:
            raise FileNotFoundError(f"The data {self.data} does not exist.")
        return Path(self.data).expanduser()

    @property
    def root(self) -> Path:
        """Where the videos are looked for."""
        folder = self.path if self.path.is_dir() else self.path.parent
        return (Path(self.videos).expanduser() if self.videos else folder).absolute()

    def refuse(self, names: tuple[str, ...], purpose: str) -> None:
        """For the options that a reader has no use for."""
        refuse_idle([name for name in names if getattr(self, name) is not None], names, purpose)

    def annotations(self, wants_actions: bool | None) -> Annotations:
        suffixes = VIDEO_SUFFIXES if wants_actions is False else VIDEO_SUFFIXES | {*FEATURE_SUFFIXES, ""}
        finder = VideoFinder(self.root, suffixes)
        options = ReadOptions(finder, wants_actions, self.columns or {}, self.fps, self.fold, self.videos is not None)
        found = read_annotations(self.path, options)
        self.is_published = found.is_published
        return found


def hub_id(data: Data) -> str | None:
    is_id = isinstance(data, str) and could_be_hub_id(data) and not Path(data).parent.exists()
    return str(data) if is_id else None


def with_frame_rate(split: Dataset | IterableDataset, fps: float | None) -> Dataset | IterableDataset:
    """A folder of frames has no clock of its own, so times in it mean nothing without a rate."""
    columns = split.column_names or []
    has_times = bool({"start_seconds", "end_seconds", "segments"} & set(columns))
    if not isinstance(split, Dataset) or "video" not in columns or not (fps or has_times):
        return split
    paths = [video["path"] and local_path(video["path"]) for video in split["video"][:]]
    folders = {path for path in set(paths) if path and path.is_dir()}
    stated = split["fps"][:] if "fps" in columns else [None] * len(split)
    rates = [fps or rate if path in folders else rate for path, rate in zip(paths, stated, strict=True)]
    if lacking := [path for path, rate in zip(paths, rates, strict=True) if path in folders and not rate]:
        raise DataError(
            f"The annotations give times, but {lacking[0]} is a folder of frames, which states no frame rate. "
            "Give it with --fps (fps= in Python)."
        )
    if not folders:
        return split
    return (split.remove_columns("fps") if "fps" in columns else split).add_column(
        "fps", rates, feature=Value("float64")
    )
