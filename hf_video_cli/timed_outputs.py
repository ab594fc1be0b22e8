"""`--output` and `--cut`, which `timeline`, `detect` and `search` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from .printing import is_first_process, warn

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Also write .json, .csv, .vtt, .png, .html, or .mp4 with the labels drawn in."),
]
Cut = Annotated[Path | None, typer.Option(metavar="DIR", help="Also write a clip of each segment into this folder.")]


@dataclass
class TimedOutputs:
    output: Path | None
    cut: Path | None
    videos: list[str]
    start: float | None
    end: float | None
    fps: float | None

    def __bool__(self) -> bool:
        return bool(self.output or self.cut)

    def check(self, other_inputs: Sequence[str | Path | None] = ()) -> None:
        from hf_video_models import check_report_file

        if self.output:
            check_report_file(self.output, "segments", self.videos, other_inputs)
        if self.cut:
            check_report_file(self.cut, "cuts")

    def write(self, results: list, query: str = "hit") -> None:
        from hf_video_models import cut_segments, write_segments

        if self.output and is_first_process():
            part = {"start_seconds": self.start, "end_seconds": self.end, "source_fps": self.fps}
            write_segments(results, self.output, self.videos, query=query, **part)
        if self.cut and is_first_process():
            clips = cut_segments(results, self.cut, self.videos, source_fps=self.fps, query=query)
            warn(f"Clips written to {self.cut}: {len(clips)}")
