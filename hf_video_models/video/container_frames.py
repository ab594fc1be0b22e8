"""Frames of an encoded video, decoded with PyAV."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

import av
import numpy as np
import torch

from .decoder import DamageSuspected, Decoder
from .encoded_file import EncodedFile
from .frame_index import FrameIndex, index_frames
from .frame_source import FrameSource, Indices
from .index_cache import cached_index
from .video_error import UnplayableError, VideoError


class ContainerFrames(FrameSource):
    """Each read in progress has a decoder of its own, so threads and forked processes never share one."""

    def __init__(
        self, file: EncodedFile, name: str, fallback_fps: float, allows_damage: bool, is_threaded: bool
    ) -> None:
        super().__init__(name, allows_damage)
        self._is_threaded = is_threaded
        self.file: EncodedFile | None = file
        self._idle: list[Decoder] = []
        try:
            with self._borrowed() as decoder:
                self._index = index = cached_index(file, fallback_fps, lambda: index_frames(decoder, fallback_fps))
            self._note_known_damage()
        except BaseException:
            self.close()
            raise
        self.width, self.height = index.geometry.width, index.geometry.height
        self.timestamps, self.duration_seconds, self.fps = index.timestamps, index.duration_seconds, index.fps

    def _note_known_damage(self) -> None:
        index = self._index
        if index.is_truncated:
            self.note_damage((float(index.timestamps[-1]), index.duration_seconds), "the file is truncated")
        for frame in index.undecodable:
            self.note_damage(index.spoilt_by(frame), "its picture data is damaged")
        # A strict reader fails only if these frames turn out to be wrong.
        self.damage.update(map(index.spoilt_by, index.lost_data))

    def close(self) -> None:
        self.file = None
        while (decoder := self._take_idle()) is not None:
            decoder.close()

    def read(self, indices: Indices) -> Generator[torch.Tensor]:
        done = 0
        while done < len(indices):
            with closing(self._read_until_forked(indices[done:])) as frames:
                for frame in frames:
                    done += 1
                    yield frame

    def _read_until_forked(self, indices: Indices) -> Generator[torch.Tensor]:
        with self._borrowed() as decoder:
            run = None
            for index in indices.tolist():
                try:
                    run = self._run_to(index, run, decoder, indices)
                except DamageSuspected:
                    decoder.slow_down()
                    run = self._run_to(index, None, decoder, indices)
                while run.damaged:
                    self.note_damage(self._index.spoilt_by(run.damaged.pop()), "its picture data is damaged")
                if not run.is_at(index):
                    self.note_damage(self._index.spoilt_by(index), f"frame {index} is damaged or missing")
                yield decoder.display.show(run.on_screen(index), self._index.geometry)
                if decoder.is_inherited:
                    return

    def _run_to(self, index: int, run: _Run | None, decoder: Decoder, wanted: Indices) -> _Run:
        entry = self._index.entry_for(index)
        if run is None or self._index.entry_frames[entry] > run.position + 1:
            run = _Run(decoder, self._index, entry, wanted)
        run.advance(index)
        # After an intra refresh, at an open GOP and in a damaged stretch, a picture needs an earlier start.
        back = 1
        while not run.is_at(index) and run.previous is None and run.entry > 0:
            run, back = _Run(decoder, self._index, max(run.entry - back, 0), wanted), 2 * back
            run.advance(index)
        if not (run.is_at(index) or decoder.is_careful):
            raise DamageSuspected
        return run

    def _take_idle(self) -> Decoder | None:
        try:
            while (decoder := self._idle.pop()).is_inherited:
                continue
        except IndexError:
            return None
        return decoder

    @contextmanager
    def _borrowed(self) -> Iterator[Decoder]:
        decoder, file = self._take_idle(), self.file
        try:
            if file is None:
                raise UnplayableError("its reader is closed")
            decoder = decoder or Decoder(file.open(), self._is_threaded)
            yield decoder
        except UnplayableError as error:
            raise VideoError.of(self.name, error) from error
        except VideoError:
            raise
        except (av.FFmpegError, OSError, ValueError, IndexError, OverflowError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise VideoError.of(self.name, f"it is damaged or not a video ({cause})") from error
        finally:
            if decoder is not None:
                self._idle.append(decoder)
            if self.file is None:
                self.close()


class _Run:
    """Decoding onwards from one entry point. `previous` and `current` are the two latest frames."""

    def __init__(self, decoder: Decoder, index: FrameIndex, entry: int, wanted: Indices) -> None:
        self.entry = entry
        self.damaged: list[int] = []
        self.previous: av.VideoFrame | None = None
        self.current: av.VideoFrame | None = None
        self.position: float = -1
        self._first = int(index.entry_frames[entry])

        def packets() -> Iterator[av.Packet]:
            first = int(index.entry_packets[entry])
            for number, packet in decoder.packets_from(index.packets, first, may_seek=index.may_seek):
                packet.pts = index.frame_of(number, packet)
                yield packet

        def is_wanted(frame: int) -> bool:
            position = np.searchsorted(wanted, frame)
            return not index.may_skip or bool(position < len(wanted) and wanted[position] == frame)

        first_frame, damaged = self._first, self.damaged

        def on_damage(frame: int) -> None:
            if first_frame <= frame < len(index.timestamps):  # earlier ones lack what came before the entry
                damaged.append(frame)

        self._frames = decoder.decode(packets(), is_wanted, on_damage)

    def advance(self, index: int) -> None:
        while self.position < index:
            frame = next(self._frames, None)
            position = math.inf if frame is None else frame.pts or 0
            if position >= self._first and position > self.position:
                self.previous, self.current, self.position = self.current, frame, position

    def is_at(self, index: int) -> bool:
        return self.position == index

    def on_screen(self, index: int) -> av.VideoFrame:
        """In place of a frame that is lost, a player goes on showing the one before."""
        frame = self.current if self.is_at(index) else self.previous or self.current
        if frame is None:
            raise UnplayableError("it has no frame that can be decoded")
        return frame
