"""From a video, or its features, to timed actions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature

from ...files.messages import logger
from ...video.reader import Video, opened
from ...video.video_collections import VIDEO_SUFFIXES
from ..base.base_processor import VideoProcessor, as_batch
from ..base.clip_encoder import ClipEncoder, ModelEncoder
from ..base.clip_processor import normalise
from ..base.clip_windows import file_windows
from ..base.feature_extraction import extract_features
from ..base.feature_files import Features, as_features, is_features
from ..base.pretrained import VideoPreTrainedModel
from ..base.results import Progress, Segment
from .candidates import candidates
from .detector_settings import DetectorSettings
from .feature_windows import FeatureTrack
from .window_merging import END, SCORE, START, suppress

_VIDEO_LABELS_USED = 2


class SelfDetrVideoProcessor(VideoProcessor[DetectorSettings]):
    """Takes a detector from a video, or from its features, to timed actions.

    Args:
        settings: such as `threshold`, `nms` and `step_seconds`. `DetectorSettings` lists them, and a call can
            override any.

    Example:
        >>> model, processor = load_model("my_detector")
        >>> sorted(processor.detect(model, "clip.mp4", threshold=0)[0])
        ['end', 'label', 'score', 'start']
    """

    task = "temporal-action-detection"
    settings_class = DetectorSettings
    model_input_names = ["features"]

    def preprocess(
        self, videos: Video | Sequence[Video], *, return_tensors: str | None = "pt", **settings: Any
    ) -> BatchFeature:
        """The model's input for short videos: `features` padded to one length, or a clip for each step."""
        chosen, batch = self.settings(**settings), as_batch(videos)
        if is_features(batch[0]):
            name, steps = "features", [as_features(source).values.float() for source in batch]
        else:
            name, steps = "pixel_values", []
            for video in batch:
                with opened(video, chosen.source_fps) as reader:
                    pixels = torch.stack([window.pixels[0] for window in file_windows(reader, chosen)])
                steps.append(normalise(pixels, chosen))
        padded = torch.nn.utils.rnn.pad_sequence(steps, batch_first=True)
        mask = torch.arange(padded.shape[1]) < torch.tensor([len(part) for part in steps])[:, None]
        return BatchFeature({name: padded, "attention_mask": mask.long()}, tensor_type=return_tensors)

    def encoder(self, model: VideoPreTrainedModel, **settings: Any) -> ClipEncoder | None:
        """The model's backbone, if it has one."""
        backbone = model.encoder_module()
        return None if backbone is None else ModelEncoder(backbone, self.settings(**settings))

    def features(
        self,
        model: VideoPreTrainedModel,
        video: Video | Features,
        progress: Progress = None,
        batch_size: int | None = None,
        **settings: Any,
    ) -> Features:
        """A video's features by the model's backbone, or given ones, checked and with their times."""
        chosen, encoder = self.settings(**settings), self.encoder(model, **settings)
        if isinstance(video, Features) or is_features(video):
            features = timed(as_features(video), chosen)
            self.check_features(model, features, encoder)
            return features.between(chosen.start_seconds, chosen.end_seconds)
        if encoder is None:
            raise ValueError(
                "This detector has no backbone, so it takes feature files (.npy, .npz, .pt, .safetensors)."
            )
        return extract_features(encoder, video, batch_size=batch_size, progress=progress)

    @staticmethod
    def check_features(model: VideoPreTrainedModel, features: Features, encoder: ClipEncoder | None) -> None:
        if features.values.shape[1] != model.config.feature_size:
            raise ValueError(
                f"{features.name} is {tuple(features.values.shape)}, "
                f"but the detector takes (time, {model.config.feature_size})."
            )
        if encoder is not None and features.extractor is not None and features.extractor != encoder.extractor:
            raise ValueError(
                f"{features.name} was made by another extractor than this detector's. Pass the video itself."
            )

    def detect(
        self,
        model: VideoPreTrainedModel,
        video: Video | Features,
        *,
        video_labels: Mapping[str, float] | None = None,
        batch_size: int | None = None,
        progress: Progress = None,
        **settings: Any,
    ) -> list[Segment]:
        """The actions in a video or in its features, by their start.

        Args:
            video_labels: scores of the whole video's labels. Each segment then gets the best two of them.
            batch_size: how many clips the backbone, and how many windows the detector, takes at once.
        """
        features = self.features(model, video, progress, batch_size, **settings)
        return self.detect_or_explain(model, features, self.settings(**settings), video_labels, batch_size)

    def detect_or_explain(
        self,
        model: VideoPreTrainedModel,
        features: Features,
        settings: DetectorSettings,
        video_labels: Mapping[str, float] | None = None,
        batch_size: int | None = None,
    ) -> list[Segment]:
        """Where nothing passes the threshold, a warning says what came closest."""
        table = _candidates_in_seconds(model, features, settings, video_labels, batch_size)
        found = _segments(table, model.config.id2label, settings, video_labels)
        if not found and len(table):
            surest = table[table[:, SCORE].argmax(), None]
            weak = _segments(surest, model.config.id2label, replace(settings, threshold=0), video_labels)
            best = max(weak, key=lambda segment: segment["score"])
            logger.warning(
                f"Nothing in {features.name} reaches the threshold of {settings.threshold:g}. The best score is "
                f"{best['score']:.3f}, for {best['label']} from {best['start']:.1f} to {best['end']:.1f} s."
            )
        return found

    def detect_in(
        self,
        model: VideoPreTrainedModel,
        features: Features,
        settings: DetectorSettings,
        video_labels: Mapping[str, float] | None = None,
        batch_size: int | None = None,
    ) -> list[Segment]:
        table = _candidates_in_seconds(model, features, settings, video_labels, batch_size)
        return _segments(table, model.config.id2label, settings, video_labels)


@torch.no_grad()
def _candidates_in_seconds(
    model: VideoPreTrainedModel,
    features: Features,
    settings: DetectorSettings,
    video_labels: Mapping[str, float] | None,
    batch_size: int | None,
) -> np.ndarray:
    track = FeatureTrack(features, settings)
    table = candidates(model, track, settings, batch_size, any_label=bool(video_labels))
    table[:, :2] = track.to_seconds(table[:, :2]).clip(settings.start_seconds or 0, settings.end_seconds or np.inf)
    return table[table[:, END] > table[:, START]]


def _segments(
    table: np.ndarray, names: Mapping[int, str], settings: DetectorSettings, video_labels: Mapping[str, float] | None
) -> list[Segment]:
    least_score = 0 if video_labels else settings.threshold
    sigma = settings.nms_sigma if settings.nms == "soft" else None
    table = suppress(table, settings.nms_threshold, least_score, sigma=sigma, voting=settings.voting)
    found = [(start, end, names[int(label)], score) for start, end, label, score in table.tolist()]
    if video_labels:
        best = sorted(video_labels.items(), key=lambda pair: -pair[1])[:_VIDEO_LABELS_USED]
        found = [(start, end, name, (score * weight) ** 0.5) for start, end, _, score in found for name, weight in best]
    return [
        Segment(start=start, end=end, label=label, score=score)
        for start, end, label, score in sorted(found)
        if score >= settings.threshold
    ]


def timed(features: Features, settings: DetectorSettings, facts: Mapping | None = None) -> Features:
    """Give times to features that have none. `facts` are what annotations say of the video."""
    facts, count = facts or {}, len(features.values)
    duration = features.duration_seconds or facts.get("duration") or settings.duration_seconds
    timestamps = features.timestamps
    if timestamps is None:
        if facts.get("step_seconds"):
            step, first = facts["step_seconds"], facts["step_seconds"] / 2
        elif settings.feature_stride:
            fps = facts.get("fps") or settings.feature_fps
            step, first = settings.feature_stride / fps, settings.feature_offset / fps
        else:
            step = duration / count if duration else settings.step_seconds or _duration_of_video(features) / count
            first = step / 2
        timestamps = first + step * torch.arange(count, dtype=torch.float64)
    half_step = (timestamps[-1] - timestamps[-2]) / 2 if count > 1 else timestamps[0]
    return replace(features, timestamps=timestamps, duration_seconds=duration or float(timestamps[-1] + half_step))


def _duration_of_video(features: Features) -> float:
    """Of the video that lies beside a feature file and has its name."""
    for suffix in sorted(VIDEO_SUFFIXES):
        for video in (Path(features.name).with_suffix(ending) for ending in (suffix, suffix.upper())):
            if video.is_file():
                with opened(video) as reader:
                    return reader.duration_seconds
    raise ValueError(
        f"{features.name} has no timestamps. Put its video beside it under the same name, or give duration_seconds, "
        "the video's length, or step_seconds, the time from one feature to the next."
    )
