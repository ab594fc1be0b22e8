"""From a decoded frame to the picture that a player shows: colour, fields, pixel aspect, rotation and mirroring."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import torch
from av import VideoFrame
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from .tone_mapping import HLG, PQ, tone_mapped

# FFmpeg's scaler records the rounding of a side as a pixel aspect, such as 226:225. Boxes refer to the stored pixels.
_SQUARE_TOLERANCE = 0.01
# FFmpeg's numbers for colour matrices. Its scaler refuses the rare ones, which players show with the nearest.
_UNSPECIFIED, _BT2020, _BT2020_CONSTANT_LUMINANCE = 2, 9, 10
_SUPPORTED_MATRICES = (1, 2, 4, 5, 6, 7, 9)


@dataclass(frozen=True)
class Geometry:
    """Every frame gets the size and orientation of the first one, since size can change within a stream."""

    stored_width: int
    stored_height: int
    is_transposed: bool
    flipped_axes: list[int]

    @classmethod
    def of(cls, frame: VideoFrame, pixel_aspect: float) -> Geometry:
        is_square = abs(pixel_aspect - 1) < _SQUARE_TOLERANCE
        width = frame.width if is_square else max(1, round(frame.width * pixel_aspect))
        # The display matrix sends (x, y) to (a x + c y, b x + d y).
        matrix = frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        is_transposed = abs(b) > abs(a)
        signs = (b, c) if is_transposed else (d, a)
        return cls(width, frame.height, is_transposed, [axis for axis, sign in enumerate(signs) if sign < 0])

    @property
    def width(self) -> int:
        return self.stored_height if self.is_transposed else self.stored_width

    @property
    def height(self) -> int:
        return self.stored_width if self.is_transposed else self.stored_height


class Display:
    """It holds FFmpeg's scaler and filters, which serve one thread at a time."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._field_filters: dict[tuple[int, int, str], Graph] = {}

    def show(self, frame: VideoFrame, geometry: Geometry) -> torch.Tensor:
        is_hdr, transfer = frame.color_trc in (PQ, HLG), frame.color_trc
        if frame.colorspace not in _SUPPORTED_MATRICES and not frame.format.is_rgb:
            frame.colorspace = _BT2020 if frame.colorspace == _BT2020_CONSTANT_LUMINANCE else _UNSPECIFIED
        if frame.interlaced_frame and frame.height > 1:
            frame = self._top_field(frame)
        # The conversion follows the frame's own colour matrix and range.
        rgb = self._reformatter.reformat(
            frame, geometry.stored_width, geometry.stored_height, "rgb48le" if is_hdr else "rgb24"
        )
        pixels = tone_mapped(rgb.to_ndarray(), transfer) if is_hdr else rgb.to_ndarray()
        picture = torch.from_numpy(pixels.copy() if rgb is frame else pixels)  # the decoder may still use its buffer
        if geometry.is_transposed:
            picture = picture.transpose(0, 1)
        if geometry.flipped_axes:
            picture = picture.flip(geometry.flipped_axes)
        return picture.permute(2, 0, 1)

    def _top_field(self, frame: VideoFrame) -> VideoFrame:
        """The two fields show different moments, so moving edges would look combed."""
        layout = (frame.width, frame.height, frame.format.name)
        if layout not in self._field_filters:
            graph = self._field_filters[layout] = Graph()
            graph.threads = 1  # with threads, collecting it after a fork would hang
            source = graph.add_buffer(
                width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
            )
            graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
        self._field_filters[layout].vpush(frame)
        return self._field_filters[layout].vpull()
