"""What our pipelines share."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from transformers import Pipeline

from ..encoders.adapters import encoder_of
from ..models.base.base_config import Settings, refuse_idle, require_positive
from ..models.base.base_processor import VideoProcessor, as_batch
from ..models.base.clip_encoder import ClipEncoder
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from ..models.base.pretrained import VideoPreTrainedModel
from ..video.reader import Video


class VideoPipeline(Pipeline):
    """A long video never fits in memory, so reading and the model are interleaved in one step, `run`."""

    _load_video_processor = True
    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False

    def __init__(self, model: VideoPreTrainedModel, *args: object, **settings: Any) -> None:
        # The stock constructor keeps these two for a loader that we do not use. Here they are options like any other.
        own = {name: value for name in ("batch_size", "num_workers") if (value := settings.pop(name, None)) is not None}
        super().__init__(model, *args, **settings)
        if not isinstance(self.video_processor, VideoProcessor):
            raise ValueError(
                f"This pipeline needs a model of hf-video-models and its processor, got {type(model).__name__}."
            )
        self._forward_params |= self._checked(own)

    def run(self, video: Video, **settings: Any) -> object:
        raise NotImplementedError

    def _checked(self, options: Settings) -> Settings:
        refuse_idle(options, ("num_workers",), "this pipeline, which decodes ahead of the model by itself")
        if options.get("batch_size") is not None:
            require_positive("batch_size", options["batch_size"])
        return options

    def window_encoder(self, settings: Settings) -> ClipEncoder:
        refuse_idle(settings, WHOLE_VIDEO_SETTINGS, "sliding windows")
        return encoder_of(self.model, self.video_processor, **settings)

    def __call__(self, videos: Video | Iterable[Video], **settings: Any) -> object:
        """One video gives its result. A list or a `datasets` column gives a list of results, and a generator or a
        PyTorch data set an iterator of them. The pipeline's class lists the options."""
        options = self._forward_params | self._checked(settings)

        def one(video: Video) -> object:
            with self.device_placement(), torch.no_grad():
                return self.run(video, **options)

        given = _undecoded(videos)
        is_stream = isinstance(given, Iterator) and not hasattr(given, "read")
        if is_stream or isinstance(given, torch.utils.data.Dataset):
            return map(one, iter(given))
        if isinstance(given, list) and not given:
            return []
        batch = as_batch(given)
        return one(given) if batch[0] is given else [one(video) for video in batch]

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: object) -> None:
        """The stock method would list this class in the config, after which every load asks to trust remote code."""
        self.model.save_pretrained(save_directory, **kwargs)
        self.video_processor.save_pretrained(save_directory)

    def _sanitize_parameters(self, **options: object) -> tuple[dict, dict, dict]:
        return {}, options, {}

    def preprocess(self, video: Video) -> dict[str, Video]:
        return {"video": video}

    def _forward(self, inputs: dict[str, Video], **options: object) -> object:
        return self.run(inputs["video"], **options)

    def postprocess(self, outputs: object) -> object:
        return outputs


def _undecoded(videos: Any) -> Any:
    """A `datasets` column as a list, or a streamed one as an iterator, of files. `datasets` decodes with torchcodec."""
    if not type(videos).__module__.startswith("datasets.") or not hasattr(videos, "column_name"):
        return videos
    source, name = videos.source, videos.column_name
    feature = (source.features or {}).get(name)
    if feature is not None and getattr(feature, "decode", False):
        videos = source.cast_column(name, replace(feature, decode=False))[name]
    return list(videos) if isinstance(videos, Sequence) else iter(videos)
