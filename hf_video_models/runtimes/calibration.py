"""int8 in OpenVINO, with ranges from the user's own footage."""

import json
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ..encoders.adapters import encoder_for_head, encoder_of, gives_labels, head_of
from ..files.fingerprints import bytes_fingerprint
from ..files.outputs import staged_file
from ..models.base.base_processor import VideoProcessor
from ..models.base.clip_processor import random_clip
from ..models.base.clip_settings import ClipSettings
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.weights import model_fingerprint
from ..video.reader import opened
from ..video.video_collections import Collected, find_videos
from ..video.video_error import VideoError
from .choice import attached, require_openvino
from .graph_store import graph_folder
from .openvino_runtime import OpenVinoRuntime

_CLIPS = 32  # half to calibrate on, and half to check


class Agreement(NamedTuple):
    """Of int8 with float32, on clips that it was not calibrated on. `labels` is None for a model without any."""

    clips: int
    cosine: float
    labels: float | None

    def __str__(self) -> str:
        labels = "" if self.labels is None else f"keeps {self.labels:.0%} of float32's labels, and "
        return f"On {self.clips} other clips, int8 {labels}has a mean cosine of {self.cosine:.3f} with its features."


def calibrate_int8(model: VideoPreTrainedModel, processor: VideoProcessor, videos: Collected) -> Agreement:
    """Make a model run in int8 in OpenVINO, in place, and say how well that agrees with float32.

    The same videos give the same calibration, which a second start finds in the cache.

    Args:
        model: a float32 classifier or encoder, or a detector with a backbone.
        videos: files, URLs, or folders to search, with footage like that which the model will see.

    Example:
        >>> model, processor = load_model("my_model", device="cpu")
        >>> calibrate_int8(model, processor, "my_videos").cosine > 0.9
        True
    """
    require_openvino(model)
    if model.encoder_module() is None:
        raise ValueError("Calibrated int8 is for models that look at clips. For this one, use bfloat16 in OpenVINO.")
    encoder_for = encoder_for_head if gives_labels(model) else encoder_of
    exact = encoder_for(attached(model.float(), None), processor)
    clips = _spread_clips(videos, exact.settings)
    runtime, others = OpenVinoRuntime(list(clips[::2])), clips[1::2]
    note = graph_folder(model_fingerprint(model), bytes_fingerprint(clips.numpy().data)) / "note.json"
    with suppress(OSError, ValueError):
        agreement = Agreement(*json.loads(note.read_bytes()))
        attached(model, runtime)
        return agreement
    expected = exact(others)
    agreement = _agreement(model, expected, encoder_for(attached(model, runtime), processor)(others))
    with suppress(OSError), staged_file(note) as staged:
        staged.write_text(json.dumps(agreement))
    return agreement


def _spread_clips(sources: Collected, settings: ClipSettings) -> torch.Tensor:
    """Random but repeatable. Neighbours come from different videos, and a bad file is left to the job to report."""
    videos, random = list(find_videos(sources)), np.random.default_rng(0)
    clips: list[torch.Tensor] = []
    failure = ValueError("There are no videos to calibrate on.")
    waiting = [videos[index] for index in random.permutation(len(videos))]
    while waiting and len(clips) < _CLIPS:
        video = waiting.pop(0)
        try:
            with opened(video, settings.source_fps) as reader:
                clips.append(random_clip(reader, settings, random))
            waiting.append(video)
        except VideoError as error:
            failure = error
    if len(clips) < 2:
        raise failure
    return torch.stack(clips)


def _agreement(model: VideoPreTrainedModel, expected: torch.Tensor, found: torch.Tensor) -> Agreement:
    cosine = float(functional.cosine_similarity(expected, found).mean())
    if not gives_labels(model) or model.config.problem_type == "regression":
        return Agreement(len(found), cosine, None)
    head = head_of(model)
    pairs = zip(expected.split(1), found.split(1), strict=True)
    return Agreement(len(found), cosine, float(np.mean([head(a).argmax() == head(b).argmax() for a, b in pairs])))
