"""`pipeline("video-timeline")`: what happens when, by a classifier over sliding windows."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from ..models.base.base_config import refuse_idle
from ..models.base.classification import label_scores, top_labels
from ..models.base.clip_windows import Progress, Window, file_windows, stream_windows
from ..models.base.feature_extraction import encode_windows
from ..video.reader import opened
from .base_pipeline import VideoPipeline

Entry = dict[str, Any]


class VideoTimelinePipeline(VideoPipeline):
    def run(
        self,
        video: Any,
        *,
        merge: bool = False,
        threshold: float | None = None,
        whole_video: bool = False,
        top_k: int = 5,
        progress: Progress = None,
        **overrides: Any,
    ) -> list[Entry]:
        """`{"start", "end", "label", "score"}` in seconds, window by window.

        Args:
            merge: join neighbouring windows of one label.
            threshold: the least score. A multi-label model lists every label above it, by default 0.5.
            whole_video: instead, the `top_k` labels of the whole video, from clips that tile it.
        """
        if whole_video and (merge or threshold is not None):
            raise ValueError("whole_video gives one ranking, so there is nothing to merge or to hold to a threshold.")
        settings = self.window_settings(overrides)
        with opened(video, settings.source_fps) as reader:
            windows = file_windows(reader, settings, overlapping=not whole_video, progress=progress)
            encoded = encode_windows(self.model.base_model, windows)
            if whole_video:
                pooled = torch.cat([features for _, features in encoded])
                return top_labels(self._logits(pooled), self.model.config, top_k)
            entries = [entry for window, pooled in encoded for entry in self._entries(window, pooled, threshold)]
        return merged(entries) if merge else entries

    def stream(
        self, frames: Iterable[Any], *, fps: float, threshold: float | None = None, **overrides: Any
    ) -> Iterator[Entry]:
        """The entries that a file of these frames would give, each as soon as its frames have come."""
        if not fps > 0:
            raise ValueError(f"fps must be positive, got {fps}.")
        refuse_idle(overrides, ("start_seconds", "end_seconds", "source_fps"), "a stream")
        for window in stream_windows(frames, fps, self.window_settings(overrides)):
            for _, pooled in encode_windows(self.model.base_model, iter([window])):
                yield from self._entries(window, pooled, threshold)

    @torch.no_grad()
    def _logits(self, pooled: torch.Tensor) -> torch.Tensor:
        return self.model(features=pooled[None], return_dict=True).logits[0]

    def _entries(self, window: Window, pooled: torch.Tensor, threshold: float | None) -> list[Entry]:
        config = self.model.config
        scores = label_scores(self._logits(pooled), config)
        if config.problem_type == "multi_label_classification":
            chosen = (scores >= (0.5 if threshold is None else threshold)).nonzero()[:, 0].tolist()
        else:
            chosen = [int(scores.argmax())] if threshold is None or scores.max() >= threshold else []
        return [
            {"start": window.start, "end": window.end, "label": config.id2label[index], "score": float(scores[index])}
            for index in chosen
        ]


def merged(entries: list[Entry]) -> list[Entry]:
    """A merged entry's score is the mean over its time."""
    runs: list[Entry] = []
    latest: dict[str, Entry] = {}
    for entry in entries:
        run = latest.get(entry["label"])
        if run is not None and run["end"] == entry["start"]:
            share = (entry["end"] - entry["start"]) / (entry["end"] - run["start"])
            run.update(end=entry["end"], score=run["score"] + share * (entry["score"] - run["score"]))
        else:
            latest[entry["label"]] = dict(entry)
            runs.append(latest[entry["label"]])
    return runs
