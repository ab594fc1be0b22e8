"""From a video, or its features, to timed actions."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from transformers import BatchFeature

from ...video.reader import opened
from ..base.base_processor import VideoProcessor, as_batch
from ..base.clip_windows import Progress, file_windows
from ..base.feature_extraction import extract_features, extractor_identity
from ..base.feature_files import Features, as_features, is_features
from .detector_settings import DetectorSettings
from .feature_windows import FeatureTrack
from .window_merging import END, SCORE, START, stitch, suppress

_WINDOWS_AT_ONCE = 16
_VIDEO_LABELS_USED = 2


class SelfDetrVideoProcessor(VideoProcessor):
    """`detect` does it all. `DetectorSettings` lists the settings; a call can override any."""

    settings_class = DetectorSettings
    model_input_names = ["features"]

    def preprocess(self, videos: Any, *, return_tensors: str | None = "pt", **overrides: Any) -> BatchFeature:
        """The model's input for short videos: `features` padded to one length, or a clip for each step."""
        settings, batch = self.settings(**overrides), as_batch(videos)
        if is_features(batch[0]):
            name, steps = "features", [as_features(source).values.float() for source in batch]
        else:
            name, steps = "pixel_values", []
            for video in batch:
                with opened(video, settings.source_fps) as reader:
                    steps.append(torch.stack([window.views[0] for window in file_windows(reader, settings)]))
        padded = torch.nn.utils.rnn.pad_sequence(steps, batch_first=True)
        mask = torch.arange(padded.shape[1]) < torch.tensor([len(part) for part in steps])[:, None]
        return BatchFeature({name: padded, "attention_mask": mask.long()}, tensor_type=return_tensors)

    def features(self, model: Any, video: Any, progress: Progress = None, **overrides: Any) -> Features:
        """A video's features by the model's backbone, or given ones, checked and with their times."""
        settings, backbone = self.settings(**overrides), model.base_model.backbone
        if not is_features(video):
            if backbone is None:
                raise ValueError(
                    "This detector has no backbone, so it takes feature files (.npy, .npz, .pt, .safetensors)."
                )
            return extract_features(backbone, video, settings, progress=progress)
        features = timed(as_features(video), settings)
        self.check_features(model, features, backbone and features.extractor and extractor_identity(backbone, settings))
        return features.between(settings.start_seconds, settings.end_seconds)

    @staticmethod
    def check_features(model: Any, features: Features, own_extractor: str | None) -> None:
        if features.values.shape[1] != model.config.feature_size:
            raise ValueError(
                f"{features.name} is {tuple(features.values.shape)}, "
                f"but the detector takes (time, {model.config.feature_size})."
            )
        if own_extractor and features.extractor not in (None, own_extractor):
            raise ValueError(
                f"{features.name} was made by another extractor than this detector's. Pass the video itself."
            )

    def detect(
        self,
        model: Any,
        video: Any,
        *,
        video_labels: Mapping[str, float] | None = None,
        progress: Progress = None,
        **overrides: Any,
    ) -> list[dict[str, Any]]:
        """`{"start", "end", "label", "score"}` in seconds, by start.

        Args:
            video_labels: scores of the whole video's labels. Each segment then gets the best two of them.
        """
        features = self.features(model, video, progress, **overrides)
        return self.detect_in(model, features, self.settings(**overrides), video_labels)

    @torch.no_grad()
    def detect_in(
        self,
        model: Any,
        features: Features,
        settings: DetectorSettings,
        video_labels: Mapping[str, float] | None = None,
    ) -> list[dict[str, Any]]:
        track = FeatureTrack(features, settings)
        starts = track.window_starts(settings.window_overlap)
        windows = []
        for first, stop in pairwise([*range(0, len(starts), _WINDOWS_AT_ONCE), len(starts)]):
            output = model(
                torch.stack([track.window(start) for start in starts[first:stop]]).to(model.device), return_dict=True
            )
            scores = output.logits.float().sigmoid()
            if video_labels:
                scores = scores.amax(-1, keepdim=True)
            for start, window_scores, segments in zip(starts[first:stop], scores, output.pred_segments, strict=True):
                table = best_pairs(window_scores, segments, settings.top_k)
                table[:, :2] = (table[:, :2].clip(0, 1) * track.window_steps + start).clip(max=len(track))
                windows.append(table[table[:, END] > table[:, START]])
        table = stitch(windows, starts, track.window_steps)
        table[:, :2] = track.to_seconds(table[:, :2]).clip(settings.start_seconds or 0, settings.end_seconds or np.inf)
        is_candidate = (table[:, END] > table[:, START]) & (
            table[:, SCORE] >= (0 if video_labels else settings.threshold)
        )
        table = suppress(table[is_candidate], settings.nms_threshold, soft=settings.nms == "soft")

        found = [(start, end, model.config.id2label[int(label)], score) for start, end, label, score in table.tolist()]
        if video_labels:
            best = sorted(video_labels.items(), key=lambda pair: -pair[1])[:_VIDEO_LABELS_USED]
            found = [
                (start, end, name, (score * weight) ** 0.5) for start, end, _, score in found for name, weight in best
            ]
        keys = ("start", "end", "label", "score")
        return [dict(zip(keys, row, strict=True)) for row in sorted(found) if row[SCORE] >= settings.threshold]


def best_pairs(scores: torch.Tensor, segments: torch.Tensor, count: int) -> np.ndarray:
    """One window's best (query, label) pairs, as a table whose bounds are fractions of the window."""
    best, pairs = scores.flatten().topk(min(count, scores.numel()))
    centres, widths = segments[pairs // scores.shape[1]].float().unbind(-1)
    return (
        torch.stack([centres - widths / 2, centres + widths / 2, pairs % scores.shape[1], best], dim=1)
        .cpu()
        .double()
        .numpy()
    )


def timed(features: Features, settings: DetectorSettings, facts: Mapping[str, Any] | None = None) -> Features:
    """Give times to features that have none. `facts` are what annotations say of the video."""
    facts, count = facts or {}, len(features.values)
    duration = features.duration_seconds or facts.get("duration")
    timestamps = features.timestamps
    if timestamps is None:
        if facts.get("step_seconds"):
            step, first = facts["step_seconds"], facts["step_seconds"] / 2
        elif settings.feature_stride:
            fps = facts.get("fps") or settings.feature_fps
            step, first = settings.feature_stride / fps, settings.feature_offset / fps
        elif step := duration / count if duration else settings.step_seconds:
            first = step / 2
        else:
            raise ValueError(
                f"{features.name} has no timestamps. Give step_seconds, the time from one feature to the next."
            )
        timestamps = first + step * torch.arange(count, dtype=torch.float64)
    half_step = (timestamps[-1] - timestamps[-2]) / 2 if count > 1 else timestamps[0]
    return replace(features, timestamps=timestamps, duration_seconds=duration or float(timestamps[-1] + half_step))
