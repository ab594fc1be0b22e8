"""Which frames make a clip. Samplers return (clips, frames); the authors' can run past a short video's end."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .frame_source import Indices

REFERENCE_FPS = 30
SECONDS_PER_CLIP = 10
_USUAL_SPAN_FRAMES = 64


@dataclass(frozen=True)
class ClipRequest:
    video_length: int
    fps: float
    num_frames: int
    stride: int
    num_clips: int = 1


Sampler = Callable[[ClipRequest], Indices]


def centred_clips(request: ClipRequest) -> Indices:
    """A clip in the middle, or several spread evenly, with the stride scaled up for fast frame rates."""
    stride = stride_at_rate(request.stride, request.fps)
    slack = _slack(request, stride)
    return _fitted(slack * (np.arange(request.num_clips) + 0.5) // request.num_clips, request, stride)


def random_clips(request: ClipRequest, random: np.random.Generator) -> Indices:
    stride = stride_at_rate(request.stride, request.fps)
    return _fitted(random.integers(_slack(request, stride) + 1, size=request.num_clips), request, stride)


def spread_frames(video_length: int, num_frames: int) -> Indices:
    """The clip of a video that is shorter than a clip: from its first frame to its last, in equal steps."""
    return np.linspace(0, video_length - 1, num_frames).round().astype(np.int64)


def segment_centres(request: ClipRequest) -> Indices:
    """One frame from each of equal segments of the video: the middle one, or evenly spread ones for several clips."""
    first, last = _segment_bounds(request)
    fractions = (np.arange(request.num_clips)[:, None] + 0.5) / request.num_clips
    return first + np.floor((last - first) * fractions).astype(np.int64)


def random_segment_frames(request: ClipRequest, random: np.random.Generator) -> Indices:
    first, last = _segment_bounds(request)
    return random.integers(first, last + 1, size=(request.num_clips, request.num_frames))


def spanning_clips(request: ClipRequest) -> Indices:
    """Each clip spans its own share of the video, or the middle 10 seconds of a longer share."""
    share = request.video_length / request.num_clips
    span = min(share, SECONDS_PER_CLIP * request.fps)
    starts = share * np.arange(request.num_clips) + (share - span) / 2
    return _within_spans(starts, span, np.full(request.num_frames, 0.5))


def random_spanning_clips(request: ClipRequest, random: np.random.Generator) -> Indices:
    span = min(request.video_length, SECONDS_PER_CLIP * request.fps)
    starts = random.uniform(0, request.video_length - span, request.num_clips)
    return _within_spans(starts, span, random.random(request.num_frames))


def _within_spans(starts: np.ndarray, span: float, fractions: np.ndarray) -> Indices:
    """One frame from each of equal parts of a span, at these fractions of the parts."""
    return (starts[:, None] + (np.arange(len(fractions)) + fractions) * span / len(fractions)).astype(np.int64)


# By the name of a way of sampling: its fixed clips, and its random ones for training.
SAMPLERS = {
    "strided": (centred_clips, random_clips),
    "segments": (segment_centres, random_segment_frames),
    "spanning": (spanning_clips, random_spanning_clips),
}


def timesformer_clips(request: ClipRequest) -> Indices:
    """The stride only sets the span. A single clip starts at frame 0, although the paper says the middle."""
    span = request.num_frames * request.stride * request.fps / REFERENCE_FPS
    starts = max(request.video_length - span, 0) * np.arange(request.num_clips) / request.num_clips
    offsets = np.linspace(0, max(span - 1, 0), request.num_frames)
    return starts.astype(np.int64)[:, None] + offsets.astype(np.int64)


def video_swin_clips(request: ClipRequest) -> Indices:
    positions = max(request.video_length - request.num_frames * request.stride + 1, 0)
    return _strided(positions * (np.arange(request.num_clips) + 0.5) // request.num_clips, request, request.stride)


def mmaction2_clips(request: ClipRequest) -> Indices:
    starts = _end_to_end(_slack(request, request.stride), request.num_clips)
    return _strided(np.round(starts), request, request.stride)


def mtv_clips(request: ClipRequest) -> Indices:
    slack = max(request.video_length - request.num_frames * request.stride, 0)
    return _strided(_end_to_end(slack, request.num_clips), request, request.stride)


def torchvision_clips(request: ClipRequest) -> Indices:
    """Consecutive frames of the video resampled to 30 / stride frames a second."""
    step = request.fps * request.stride / REFERENCE_FPS
    slack = max(int(request.video_length / step) - request.num_frames, 0)
    resampled = _strided(np.linspace(0, slack, request.num_clips), request, 1)
    return (resampled.astype(np.float32) * np.float32(step)).astype(np.int64)


def usual_stride(num_frames: int) -> int:
    """For a model that states none: its clip then spans about two seconds."""
    return max(1, _USUAL_SPAN_FRAMES // num_frames)


def stride_at_rate(stride: int, fps: float) -> int:
    return stride * max(1, round(fps / REFERENCE_FPS))


def _slack(request: ClipRequest, stride: int) -> int:
    return max(request.video_length - (request.num_frames - 1) * stride - 1, 0)


def _end_to_end(slack: int, num_clips: int) -> np.ndarray:
    return np.linspace(0, slack, num_clips) if num_clips > 1 else np.array([slack // 2])


def _fitted(starts: np.ndarray, request: ClipRequest, stride: int) -> Indices:
    if request.video_length <= (request.num_frames - 1) * stride:
        return np.tile(spread_frames(request.video_length, request.num_frames), (len(starts), 1))
    return _strided(starts, request, stride)


def _strided(starts: np.ndarray, request: ClipRequest, stride: int) -> Indices:
    return starts.astype(np.int64)[:, None] + stride * np.arange(request.num_frames)


def _segment_bounds(request: ClipRequest) -> tuple[Indices, Indices]:
    segment = (request.video_length - 1) / request.num_frames
    bounds = np.round(segment * np.arange(request.num_frames + 1)).astype(np.int64)
    return bounds[:-1], bounds[1:]
