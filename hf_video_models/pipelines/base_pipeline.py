"""What our pipelines share."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from transformers import Pipeline

from ..models.base.base_config import refuse_idle
from ..models.base.base_processor import VideoProcessor, as_batch
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS


class VideoPipeline(Pipeline):
    """A long video never fits in memory, so reading and the model are interleaved in one step, `run`.

    A call takes a video, or a list, a `datasets` column, a PyTorch data set or a generator of videos.
    Its options are the processor's settings.
    """

    _load_video_processor = True
    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False

    def __init__(self, model: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(model, *args, **kwargs)
        if not isinstance(self.video_processor, VideoProcessor):
            raise ValueError(
                f"This pipeline needs a model of hf-video-models and its processor, got {type(model).__name__}."
            )

    def run(self, video: Any, **options: Any) -> Any:
        raise NotImplementedError

    def window_settings(self, overrides: dict[str, Any]) -> Any:
        refuse_idle(overrides, WHOLE_VIDEO_SETTINGS, "sliding windows")
        return self.video_processor.settings(**overrides)

    def __call__(
        self, videos: Any, *, batch_size: int | None = None, num_workers: int | None = None, **options: Any
    ) -> Any:
        """Videos run one after another, whatever `batch_size` and `num_workers` are."""

        def one(video: Any) -> Any:
            with self.device_placement(), torch.no_grad():
                return self.run(video, **self._forward_params | options)

        videos = _undecoded(videos)
        is_stream = isinstance(videos, Iterator) and not hasattr(videos, "read")
        if is_stream or isinstance(videos, torch.utils.data.Dataset):
            return map(one, iter(videos))
        if isinstance(videos, list) and not videos:
            return []
        batch = as_batch(videos)
        return one(videos) if batch[0] is videos else [one(video) for video in batch]

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """The stock method would list this class in the config, after which every load asks to trust remote code."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.video_processor.save_pretrained(save_directory)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        return {}, options, {}

    def preprocess(self, video: Any) -> dict[str, Any]:
        return {"video": video}

    def _forward(self, inputs: dict[str, Any], **options: Any) -> Any:
        return self.run(inputs["video"], **options)

    def postprocess(self, outputs: Any) -> Any:
        return outputs


def _undecoded(videos: Any) -> Any:
    """A `datasets` column as a list, or a streamed one as an iterator, of files. `datasets` decodes with torchcodec."""
    if not type(videos).__module__.startswith("datasets.") or not hasattr(videos, "column_name"):
        return videos
    source, name = videos.source, videos.column_name
    feature: Any = (source.features or {}).get(name)
    if getattr(feature, "decode", False):
        videos = source.cast_column(name, replace(feature, decode=False))[name]
    return list(videos) if isinstance(videos, Sequence) else iter(videos)
