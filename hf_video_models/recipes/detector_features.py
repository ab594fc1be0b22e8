"""Running a detector's frozen backbone once, before training."""

import os

from datasets import Dataset

from ..data.action_rows import SegmentFaults
from ..data.row_work import shared_among_processes
from ..data.rows import VideoDataset, row_fingerprint, video_name
from ..data.text_files import DataError
from ..encoders.feature_store import cache_file, stored_features
from ..files.jobs import one_job
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import Record, Row
from .detection_windows import row_features


@one_job()
def add_features(
    dataset: VideoDataset, model: VideoPreTrainedModel, processor: VideoProcessor, cache_dir: str | os.PathLike
) -> VideoDataset:
    """Make a detection data set ready for a plain `Trainer`, by extracting each video's features once.

    Args:
        dataset: a split from `load_video_dataset`. Its segments are also checked against each video's length.
        model, processor: the detector, whose backbone makes the features.
        cache_dir: where the feature files go. Those that are current are not made again.

    Example:
        >>> model, processor = load_model("my_detector")
        >>> data = load_video_dataset("my_actions/actions.csv")["train"]
        >>> "features" in add_features(data, model, processor, "cache").column_names
        True
    """
    settings, encoder, faults = processor.settings(), processor.encoder(model), SegmentFaults()

    def with_features(row: Row) -> Record:
        if row.get("features") is None:
            if encoder is None:
                raise DataError(
                    "This detector has no backbone, so it needs feature files. "
                    "For videos: hf-video init self_detr OUT --from CLASSIFIER"
                )
            path = cache_file(cache_dir, encoder.fingerprint, row_fingerprint(row), row.get("fps"))
            stored_features(encoder, row["video"], path, fps=row.get("fps"))
            others = {name: value for name, value in row.items() if name != "video"}
            row = others | {"features": str(path), "id": video_name(row)}
        features = row_features(row, settings)
        processor.check_features(model, features, encoder)
        return {**row, "duration": features.duration_seconds, "num_steps": len(features.values)}

    rows = shared_among_processes(with_features, dataset, "Features")
    for row in rows:
        actions = [(start, end, label) for (start, end), label in zip(row["segments"], row["labels"], strict=True)]
        actions = faults.cleaned(video_name(row), actions, row["duration"])
        row |= {"segments": [list(action[:2]) for action in actions], "labels": [action[2] for action in actions]}
    faults.report()
    if not isinstance(dataset, Dataset):
        return rows
    return Dataset.from_list(rows).cast_column("labels", dataset.features["labels"])
