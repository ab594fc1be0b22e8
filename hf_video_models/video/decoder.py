"""One open container with its codec: it starts at any packet, and gives frames that carry their index."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import av
import numpy as np
from av.format import Flags

from ..files.forks import NativeThreads
from .demuxing import open_container, packets_of
from .display import Display
from .packet_table import NO_TIME, PacketTable

NO_FRAME = -1
NumberedPackets = Iterator[tuple[int, av.Packet]]

_PACKETS_TO_GET_BEARINGS = 1000


class DamageSuspected(Exception):
    """Raised by a fast decoder, whose threads report errors late and hide damage in ways that vary."""


class Decoder(NativeThreads):
    """For one thread at a time. After `slow_down` it decodes every frame on one thread, and so can locate damage."""

    def __init__(self, file: IO[bytes], is_threaded: bool = True) -> None:
        super().__init__()
        self.file, self._is_threaded = file, is_threaded
        self.is_careful = False
        self.display = Display()
        try:
            self._open()
        except BaseException:
            file.close()
            raise

    def _open(self) -> None:
        self.container, self.stream = open_container(self.file)
        self.stream.codec_context.thread_type = "AUTO" if self._is_threaded and not self.is_careful else "NONE"
        self._is_at_start = True

    def reopen(self) -> None:
        self.container.close()
        self._open()

    def slow_down(self) -> None:
        self.is_careful = True
        self.reopen()

    def mark_as_read(self) -> None:
        self._is_at_start = False

    def close(self) -> None:
        if not self.is_inherited:
            self.container.close()
            self.file.close()

    def packets_from(self, table: PacketTable, first: int, *, may_seek: bool = True) -> NumberedPackets:
        """Seeking can land anywhere, so ever earlier positions are tried. The last resort is the start of the file."""
        is_nearby = self._is_at_start and first == 0
        found = self._after_seeking(table, first) if may_seek and not is_nearby else None
        if found is None:
            if not self._is_at_start:
                self.reopen()
            found = enumerate(self._packets())
        self._is_at_start = False
        for number, packet in found:
            if number == first and (earlier := [position for position in table.palettes if position <= first]):
                packet.set_sidedata(table.palettes[earlier[-1]])
            if first <= number < len(table):
                yield number, packet

    def _packets(self) -> Iterator[av.Packet]:
        return (packet for packet in packets_of(self.container, self.stream) if packet is not None)

    def _after_seeking(self, table: PacketTable, first: int) -> NumberedPackets | None:
        self._is_at_start = False
        by_position = bool(Flags(self.container.format.flags) & (Flags.ts_discont | Flags.no_timestamps))
        if by_position:
            positions = table.position[: first + 1]
            targets = positions[positions >= 0][::-1][:9:4].tolist()
        else:
            earlier = np.flatnonzero(table.is_keyframe[:first])[-1:]
            targets = [table.pts[first], table.dts[first], *table.dts[earlier]]
        for target in (int(target) for target in targets if target != NO_TIME):
            with suppress(av.FFmpegError):
                self.container.seek(target, stream=self.stream, unsupported_byte_offset=by_position)
                packets = self._packets()
                for packet in islice(packets, _PACKETS_TO_GET_BEARINGS):
                    if (number := table.number_of(packet)) is not None:
                        if number <= first:
                            return enumerate(chain([packet], packets), number)
                        break
        return None

    def decode(
        self, packets: Iterator[av.Packet], is_wanted: Callable[[int], bool], on_damage: Callable[[int], None]
    ) -> Iterator[av.VideoFrame]:
        """Each frame has the `pts` of its packet. That is also what `is_wanted` and `on_damage` are given."""
        for packet in chain(packets, [None]):
            codec = self.stream.codec_context  # getting the first packet may have reopened the file
            stamp = NO_FRAME if packet is None or packet.pts is None else packet.pts
            # dav1d keeps the setting that it was opened with.
            may_skip = codec.is_open and packet is not None and not (self.is_careful or is_wanted(stamp))
            codec.skip_frame = "NONREF" if may_skip else "DEFAULT"
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                frames = []
                self._report(stamp, on_damage)
            for frame in frames:
                frame.pts = NO_FRAME if frame.pts is None else frame.pts
                if frame.is_corrupt:  # the decoder hides damage by copying from earlier pictures
                    self._report(frame.pts, on_damage)
                yield frame

    def _report(self, stamp: int, on_damage: Callable[[int], None]) -> None:
        if not self.is_careful:
            raise DamageSuspected
        on_damage(stamp)
