"""The indices of the latest files, so that many clips of one long video scan it once."""

from collections.abc import Callable

from .encoded_file import EncodedFile
from .frame_index import FrameIndex

_FILES_KEPT = 512
_PACKETS_KEPT = 4_000_000  # 37 hours at 30 frames a second, in about 300 MB

# No lock: each step below is atomic, and a lock could be inherited in its held state by a forked worker.
_latest: dict[object, FrameIndex] = {}


def cached_index(file: EncodedFile, fallback_fps: float, make: Callable[[], FrameIndex]) -> FrameIndex:
    if file.version is None:
        return make()
    key = file.version, fallback_fps
    if (index := _latest.pop(key, None)) is None:
        index, packets = make(), 0
        for count, (other, kept) in enumerate(reversed(_latest.copy().items()), 1):
            packets += len(kept.packets)
            if count >= _FILES_KEPT or packets > _PACKETS_KEPT:
                _latest.pop(other, None)
    _latest[key] = index
    return index
