"""`pipeline("video-timeline")`"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch

from ..models.base.base_config import Settings, refuse_idle
from ..models.base.classification import top_labels
from ..models.base.clip_encoder import Head, encode_pixels
from ..models.base.clip_settings import ClipSettings
from ..models.base.clip_windows import Window, file_windows, stream_windows
from ..models.base.results import LabelScore, Progress, Segment, TrackResult
from ..models.base.window_encoding import CoarseFirst, encode_windows
from ..video.live import LiveVideo, opened_live
from ..video.live_sources import is_live
from ..video.picture_frames import Picture
from ..video.reader import Video, opened
from .base_pipeline import TEXT_OPTIONS, VideoPipeline
from .merging import merged, merged_as_they_come, without_transitions
from .track_crops import object_windows

_MULTI_LABEL_THRESHOLD = 0.5
_OF_FILES = ("start_seconds", "end_seconds", "source_fps")


class VideoTimelinePipeline(VideoPipeline):
    """Says what happens when, as `{"start", "end", "label", "score"}` in seconds, window by window.

    A camera, a stream or a `LiveVideo` gives an iterator, whose entries come while it runs.

    Options:
        tracks: a tracker's results for this video. Each object then gets entries of its own, with its `object_id`.
        candidate_labels, hypothesis_template: for a video-text model, as in `zero-shot-video-classification`.
        merge: join neighbouring windows of one label. The few at a change of label go to its two sides.
        coarse: with `merge`, run the model on clips that tile the video, and between them only where the answer
            changes. It is on by default. A live source skips windows only when the model is behind.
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
        tracks: Iterable[TrackResult] | None = None,
        merge: bool = False,
        coarse: bool = True,
        threshold: float | None = None,
        whole_video: bool = False,
        top_k: int = 5,
        batch_size: int | None = None,
        progress: Progress = None,
        **settings: Any,
    ) -> Iterable[Segment] | list[LabelScore]:
        if whole_video and (merge or threshold is not None):
            raise ValueError("whole_video gives one ranking, so there is nothing to merge or to hold to a threshold.")
        if isinstance(video, LiveVideo) or is_live(video):
            if whole_video or tracks is not None:
                raise ValueError("whole_video and tracks need a file, not a live source.")
            if batch_size is not None or progress is not None:
                raise ValueError(
                    "A live source has no end and gives one window at a time. Leave out batch_size and progress."
                )
            entries = self._live(video, head, threshold, settings)
            return merged_as_they_come(entries) if merge else entries
        if whole_video and tracks is not None:
            raise ValueError("whole_video gives one ranking, so it cannot follow tracks.")
        encoder = self.window_encoder(settings, for_head=True)
        shortcut = _coarse_first(head, encoder.settings, threshold) if merge and coarse else None

        def timeline(windows: Iterator[Window]) -> list[Segment]:
            encoded = encode_windows(encoder, windows, batch_size, shortcut)
            entries = [entry for window, features in encoded for entry in _entries(head, window, features, threshold)]
            if not merge or head.is_multi_label:
                return merged(entries) if merge else entries
            return without_transitions(merged(entries), 4 * encoder.settings.fine_step_seconds)

        with opened(video, encoder.settings.source_fps) as reader:
            if tracks is not None:
                parts = object_windows(tracks, reader, encoder.settings, progress)
                return [entry | {"object_id": number} for number, windows in parts for entry in timeline(windows)]
            windows = file_windows(reader, encoder.settings, overlapping=not whole_video, progress=progress)
            if not whole_video:
                return timeline(windows)
            features = torch.cat([own for _, own in encode_windows(encoder, windows, batch_size)])
            return top_labels(head(features), head.labels, top_k)

    def _live(self, video: object, head: Head, threshold: float | None, settings: Settings) -> Iterator[Segment]:
        """Late windows are left out whole, because a clip needs all its frames."""
        part = {name: settings.pop(name) for name in ("start_seconds", "end_seconds") if name in settings}
        refuse_idle(settings, _OF_FILES, "a live source")
        encoder = self.window_encoder(settings, for_head=True)
        with opened_live(video, **part) as live:
            for offset, frames in live.stretches():
                end = offset
                for window in stream_windows(frames, live.fps, encoder.settings):
                    if live.is_behind:
                        continue
                    # It also stands for the windows that were left out, as far back as its clip reaches.
                    reach = min(window.start, window.timestamp - 2 * encoder.settings.fine_step_seconds)
                    window = replace(window, start=max(end, offset + reach), end=offset + window.end)
                    yield from _entries(head, window, encode_pixels(encoder, [window.pixels])[0], threshold)
                    end = window.end

    def stream(
        self, frames: Iterable[Picture], *, fps: float, threshold: float | None = None, **settings: Any
    ) -> Iterator[Segment]:
        """The entries that a file of these frames would give, each as soon as its frames have come."""
        if not fps > 0:
            raise ValueError(f"fps must be positive, got {fps}.")
        refuse_idle(settings, _OF_FILES, "a stream")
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
