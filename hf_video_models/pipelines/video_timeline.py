"""`pipeline("video-timeline")`"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import torch

from ..models.base.base_config import Settings, refuse_idle
from ..models.base.classification import top_labels
from ..models.base.clip_encoder import Head
from ..models.base.clip_settings import ClipSettings
from ..models.base.clip_windows import Window, file_windows, stream_windows
from ..models.base.results import LabelScore, Progress, Segment
from ..models.base.window_encoding import CoarseFirst, encode_windows
from ..video.picture_frames import Picture
from ..video.reader import Video, opened
from .base_pipeline import TEXT_OPTIONS, VideoPipeline

_MULTI_LABEL_THRESHOLD = 0.5
_BRIEF_SHARE = 0.65  # of a clip: one or two windows at the default step


class VideoTimelinePipeline(VideoPipeline):
    """Says what happens when, as `{"start", "end", "label", "score"}` in seconds, window by window.

    Options:
        candidate_labels, hypothesis_template: for a video-text model, as in `zero-shot-video-classification`.
        merge: join neighbouring windows of one label. The few at a change of label go to its two sides.
        coarse: with `merge`, run the model on clips that tile the video, and between them only where the answer
            changes. It is on by default.
        threshold: the least score. A multi-label model lists every label above it, by default 0.5.
        whole_video, top_k: instead, give the best labels of the whole video, from clips that tile it.
        step_seconds: from one window to the next. By default a quarter of a clip.
        batch_size: how many windows the model takes at once. By default it suits the device.
        start_seconds, end_seconds: use only this part of the video.
        source_fps: the frame rate of a folder of frames, an array or a list of pictures.
        progress: called with the clips done and their total.
        frame_stride, num_crops: settings of the processor.

    Example:
        >>> timeline = pipeline("video-timeline", model="my_model")
        >>> [entry["start"] for entry in timeline("clip.mp4", step_seconds=1)]
        [0.0, 1.0]
    """

    def for_all_videos(self, options: Settings) -> Settings:
        return self.with_head(options)

    def run(  # type: ignore[override]
        self,
        video: Video,
        *,
        head: Head,
        merge: bool = False,
        coarse: bool = True,
        threshold: float | None = None,
        whole_video: bool = False,
        top_k: int = 5,
        batch_size: int | None = None,
        progress: Progress = None,
        **settings: Any,
    ) -> list[Segment] | list[LabelScore]:
        if whole_video and (merge or threshold is not None):
            raise ValueError("whole_video gives one ranking, so there is nothing to merge or to hold to a threshold.")
        encoder = self.window_encoder(settings, for_head=True)
        with opened(video, encoder.settings.source_fps) as reader:
            windows = file_windows(reader, encoder.settings, overlapping=not whole_video, progress=progress)
            shortcut = _coarse_first(head, encoder.settings, threshold) if merge and coarse else None
            encoded = encode_windows(encoder, windows, batch_size, shortcut)
            if whole_video:
                return top_labels(head(torch.cat([features for _, features in encoded])), head.labels, top_k)
            entries = [entry for window, features in encoded for entry in _entries(head, window, features, threshold)]
        if not merge or head.is_multi_label:
            return merged(entries) if merge else entries
        return without_transitions(merged(entries), 4 * encoder.settings.fine_step_seconds)

    def stream(
        self, frames: Iterable[Picture], *, fps: float, threshold: float | None = None, **settings: Any
    ) -> Iterator[Segment]:
        """The entries that a file of these frames would give, each as soon as its frames have come."""
        if not fps > 0:
            raise ValueError(f"fps must be positive, got {fps}.")
        refuse_idle(settings, ("start_seconds", "end_seconds", "source_fps"), "a stream")
        built_with = {name: value for name, value in self._forward_params.items() if name in TEXT_OPTIONS}
        settings = self.with_head(built_with | settings)
        head = settings.pop("head")
        encoder = self.window_encoder(settings, for_head=True)
        for window in stream_windows(frames, fps, encoder.settings):
            for _, features in encode_windows(encoder, iter([window])):
                yield from _entries(head, window, features, threshold)


def _coarse_first(head: Head, settings: ClipSettings, threshold: float | None) -> CoarseFirst:
    @lru_cache(maxsize=16)  # a tensor's hash is its identity
    def answer(features: torch.Tensor) -> list[int]:
        return _chosen(head, head(features), threshold)

    spacing = settings.windows_per_clip(settings.fine_step_seconds)
    return CoarseFirst(spacing, lambda features, others: answer(features) == answer(others))


def _chosen(head: Head, scores: torch.Tensor, threshold: float | None) -> list[int]:
    if head.is_multi_label:
        return (scores >= (_MULTI_LABEL_THRESHOLD if threshold is None else threshold)).nonzero()[:, 0].tolist()
    return [int(scores.argmax())] if threshold is None or scores.max() >= threshold else []


def _entries(head: Head, window: Window, features: torch.Tensor, threshold: float | None) -> list[Segment]:
    scores = head(features)
    return [
        Segment(start=window.start, end=window.end, label=head.labels[index], score=float(scores[index]))
        for index in _chosen(head, scores, threshold)
    ]


def merged(entries: list[Segment]) -> list[Segment]:
    """A merged entry's score is the mean over its time."""
    runs: list[Segment] = []
    latest: dict[str, Segment] = {}
    for entry in entries:
        run = latest.get(entry["label"])
        if run is not None and run["end"] == entry["start"]:
            share = (entry["end"] - entry["start"]) / (entry["end"] - run["start"])
            run["end"], run["score"] = entry["end"], run["score"] + share * (entry["score"] - run["score"])
        else:
            latest[entry["label"]] = entry.copy()
            runs.append(latest[entry["label"]])
    return runs


def without_transitions(runs: list[Segment], clip_seconds: float) -> list[Segment]:
    """A clip that straddles a change shows two things at once, and often gets a third label.

    Brief runs between two others that differ are shared between those, if together they last no longer than a clip. A
    brief run between two of one label is an event, and stays.
    """
    kept: list[Segment] = []
    brief: list[Segment] = []
    for run in runs:
        if run["end"] - run["start"] < _BRIEF_SHARE * clip_seconds:
            brief.append(run)
            continue
        is_change = bool(kept and brief) and kept[-1]["label"] != run["label"]
        neighbours = pairwise([*kept[-1:], *brief, run])
        if (
            is_change
            and run["start"] - kept[-1]["end"] <= clip_seconds
            and all(one["end"] == other["start"] for one, other in neighbours)
        ):
            kept[-1]["end"] = run["start"] = (kept[-1]["end"] + run["start"]) / 2
            brief = []
        kept += [*brief, run]
        brief = []
    return kept + brief
