"""What our pipelines share."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from transformers import Pipeline, PreTrainedModel

from ..checkpoints.hub_models import wrap_stock_model
from ..checkpoints.labels import candidate_names
from ..checkpoints.loading import processor_of
from ..encoders.adapters import encoder_for_head, encoder_of, head_of
from ..models.base.base_config import Settings, refuse_idle, require_positive
from ..models.base.base_processor import VideoProcessor, as_batch
from ..models.base.clip_encoder import ClipEncoder
from ..models.base.clip_settings import WHOLE_VIDEO_SETTINGS
from ..models.base.pretrained import VideoPreTrainedModel
from ..runtimes.choice import use_runtime
from ..video.reader import Video

TEXT_OPTIONS = ("candidate_labels", "hypothesis_template")


class VideoPipeline(Pipeline):
    """A long video never fits in memory, so reading and the model are interleaved in one step, `run`."""

    _load_video_processor: bool | None = None  # stock image models have none
    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False

    def __init__(self, model: PreTrainedModel, *args: object, **settings: Any) -> None:
        # The stock constructor keeps these two for a loader that we do not use. Here they are options like any other.
        own = {name: value for name in ("batch_size", "num_workers") if (value := settings.pop(name, None)) is not None}
        model, processor = _ours(model, settings)
        if (runtime := settings.pop("runtime", None)) == "openvino" and settings.get("device") is None:
            settings["device"] = "cpu"
        super().__init__(model, *args, video_processor=processor, **settings)
        if runtime is not None:
            use_runtime(self.model, runtime)
        self._forward_params |= self._checked(own)

    def run(self, video: Video, **settings: Any) -> object:
        raise NotImplementedError

    def for_all_videos(self, options: Settings) -> Settings:
        """The options of `run`, with whatever one call's videos can share."""
        return options

    def with_head(self, options: Settings) -> Settings:
        """With a `head` in place of `candidate_labels` and `hypothesis_template`, so that texts are encoded once."""
        others = dict(options)
        labels, template = (others.pop(name, None) for name in TEXT_OPTIONS)
        return others | {"head": head_of(self.model, None if labels is None else candidate_names(labels), template)}

    def _checked(self, options: Settings) -> Settings:
        refuse_idle(options, ("num_workers",), "this pipeline, which decodes ahead of the model by itself")
        if options.get("batch_size") is not None:
            require_positive("batch_size", options["batch_size"])
        return options

    def window_encoder(self, settings: Settings, *, for_head: bool = False) -> ClipEncoder:
        refuse_idle(settings, WHOLE_VIDEO_SETTINGS, "sliding windows")
        return (encoder_for_head if for_head else encoder_of)(self.model, self.video_processor, **settings)

    def __call__(self, videos: Video | Iterable[Video], **settings: Any) -> object:
        """One video gives its result. A list or a `datasets` column gives a list of results, and a generator or a
        PyTorch data set an iterator of them. The pipeline's class lists the options."""
        options = self.for_all_videos(self._forward_params | self._checked(settings))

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
        return self.run(inputs["video"], **self.for_all_videos(options))

    def postprocess(self, outputs: object) -> object:
        return outputs


def _ours(model: PreTrainedModel, parts: Settings) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    """Wraps a stock model. Its processors and its tokenizer are taken out of `parts`."""
    given, image_processor, tokenizer = (
        parts.pop(name, None) for name in ("video_processor", "image_processor", "tokenizer")
    )
    if not isinstance(model, VideoPreTrainedModel):
        stock_processor = None if isinstance(given, VideoProcessor) else image_processor or given
        model = wrap_stock_model(model, stock_processor, tokenizer)[0]
    return model, given if isinstance(given, VideoProcessor) else processor_of(model)


def _undecoded(videos: Any) -> Any:
    """A `datasets` column as a list, or a streamed one as an iterator, of files. `datasets` decodes with torchcodec."""
    if not type(videos).__module__.startswith("datasets.") or not hasattr(videos, "column_name"):
        return videos
    source, name = videos.source, videos.column_name
    feature = (source.features or {}).get(name)
    if feature is not None and getattr(feature, "decode", False):
        videos = source.cast_column(name, replace(feature, decode=False))[name]
    return list(videos) if isinstance(videos, Sequence) else iter(videos)
