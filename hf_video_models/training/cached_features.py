"""Running a frozen backbone once, before training."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from safetensors.torch import load_file, save_file
from tqdm.auto import tqdm

from ..data.action_rows import SegmentFaults
from ..data.rows import row_fingerprint, rows_of, video_name
from ..data.text_files import DataError
from ..files.fingerprints import fingerprint
from ..files.jobs import one_job
from ..files.outputs import staged_file
from ..files.processes import across_processes, is_first_process
from ..models.base.encoder_output import pooled_features
from ..models.base.weights import model_fingerprint
from ..pipelines.feature_store import FeatureStore
from ..pipelines.video_classification import clip_part
from .collator import VideoCollator
from .detection_windows import row_features


def _cache_file(folder: str | os.PathLike, *identity: object) -> Path:
    """Named by a hash, so that nothing in an annotation file decides where we write."""
    return Path(folder, f"{fingerprint(*identity)}.safetensors").expanduser().absolute()


def _for_each_row(dataset: Any, make: Any) -> list[Any]:
    def work(rows: Iterable[Any]) -> Iterator[Any]:
        return map(make, rows)

    results = across_processes(rows_of(dataset), work)
    return list(tqdm(results, total=len(dataset), desc="Features", unit="video", disable=not is_first_process()))


@one_job()
def add_features(dataset: Any, model: Any, processor: Any, cache_dir: str | os.PathLike) -> Any:
    """A detection data set with a `features` file for each video, and its segments checked against their length."""
    settings, backbone = processor.settings(), model.base_model.backbone
    store = None if backbone is None else FeatureStore(backbone, settings)
    faults = SegmentFaults()

    def with_features(row: dict[str, Any]) -> dict[str, Any]:
        if row.get("features") is None:
            if store is None:
                raise DataError(
                    "This detector has no backbone, so it needs feature files. "
                    "For videos: hf-video init self_detr OUT --from CLASSIFIER"
                )
            path = _cache_file(cache_dir, store.fingerprint, row_fingerprint(row), row.get("fps"))
            store.ensure(row["video"], path, fps=row.get("fps"))
            row = {name: value for name, value in row.items() if name != "video"} | {
                "features": str(path),
                "id": video_name(row),
            }
        features = row_features(row, settings)
        processor.check_features(model, features, store and store.extractor)
        return row | {"duration": features.duration_seconds, "num_steps": len(features.values)}

    rows = _for_each_row(dataset, with_features)
    for row in rows:
        actions = [(*segment, label) for segment, label in zip(row["segments"], row["labels"], strict=True)]
        actions = faults.cleaned(video_name(row), actions, row["duration"])
        row |= {"segments": [list(action[:2]) for action in actions], "labels": [action[2] for action in actions]}
    faults.report()
    if not isinstance(dataset, Dataset):
        return rows
    return Dataset.from_list(rows).cast_column("labels", dataset.features["labels"])


class CachedClips(torch.utils.data.Dataset):
    """A classification data set whose rows also hold `features`.

    They are those of the processor's views or, with a `count` to train on, of the middle clip and augmented ones.
    """

    def __init__(
        self, dataset: Any, model: Any, collator: VideoCollator, count: int | None, cache_dir: str | os.PathLike
    ) -> None:
        self._dataset, self.features = dataset, getattr(dataset, "features", None)
        encoder = model.base_model.eval()
        one_view = {"protocol": "single", "num_clips": None, "num_crops": None} if count else {}
        clips = VideoCollator(collator.processor.replace(**one_view), recipe=collator.recipe)
        augmentation = collator.recipe.own_settings() if count else None
        identity = (model_fingerprint(encoder), clips.processor.to_dict(), augmentation, count)

        def cache(row: dict[str, Any]) -> Path:
            clip = {name: value for name, value in row.items() if name not in ("label", "labels")}
            path = _cache_file(cache_dir, identity, row_fingerprint(row), clip_part(row))
            if not path.exists():
                seeds = [{}, *({"seed": int(path.stem[:12], 16) + number} for number in range(1, count or 1))]
                with torch.no_grad(), staged_file(path) as staged:
                    pixels = torch.cat([clips([clip | seed])["pixel_values"] for seed in seeds])
                    pixels = pixels.reshape(-1, *pixels.shape[-4:])
                    save_file({"features": pooled_features(encoder, pixels.to(encoder.device)).float().cpu()}, staged)
            return path

        self._paths = _for_each_row(dataset, cache)

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {**self._dataset[index], **load_file(self._paths[index])}
