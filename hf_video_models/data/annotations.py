"""The typed row that every reader yields, and what a reader is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..video.reader import opened
from .tables import AnnotationFile
from .text_files import DataError
from .video_paths import VideoFinder


@dataclass(frozen=True)
class VideoFacts:
    """What annotations say of a video whose features have no times of their own."""

    duration: float | None = None
    fps: float | None = None
    step_seconds: float | None = None


@dataclass(slots=True)
class Annotation:
    """The labels of a video, or of the seconds from `start` to `end`. `labels` is None where none are given."""

    location: str
    name: str  # of the video, as the file has it
    video: str | None  # its path or URL, if it was found
    labels: list[str] | None
    start: float | None = None
    end: float | None = None
    split: str | None = None
    group: str | None = None
    facts: VideoFacts = VideoFacts()


@dataclass
class ReadOptions:
    finder: VideoFinder
    wants_actions: bool | None = None  # as opposed to labelled clips; None takes what the files hold
    columns: dict[str, str] = field(default_factory=dict)
    fps: float | None = None
    fold: int | None = None
    has_given_root: bool = False  # so that the finder is the same for the tables of every split folder
    _timings: dict[str, tuple[float, float]] = field(default_factory=dict)

    def frame_rate(self, name: str, location: str) -> float:
        """For annotations that count frames."""
        video = self.finder.find(name)
        if self.fps is None and video is not None and Path(video).is_dir():
            raise DataError(f"{location} counts frames, but {video} states no frame rate. Give it with --fps.")
        return self.fps or self._timing(name, location)[0]

    def duration(self, name: str, location: str) -> float:
        return self._timing(name, location)[1]

    def _timing(self, name: str, location: str) -> tuple[float, float]:
        if name not in self._timings:
            if (video := self.finder.find(name)) is None:
                raise missing_video(name, location, self.finder)
            with opened(video, self.fps) as reader:
                self._timings[name] = reader.fps, reader.duration_seconds
        return self._timings[name]


@dataclass(frozen=True)
class Layout:
    """A kind of annotation file. A published data set's rows whose videos were not downloaded are left out."""

    recognises: Callable[[AnnotationFile, ReadOptions], bool]
    read: Callable[[AnnotationFile, ReadOptions], Iterable[Annotation]]
    has_actions: Callable[[AnnotationFile, ReadOptions], bool] = lambda file, options: False
    is_published: bool = False


def missing_video(name: str, location: str, finder: VideoFinder) -> DataError:
    return DataError(f"{location}: found no video {name!r} in {finder.root}. If it is elsewhere, give --videos.")
