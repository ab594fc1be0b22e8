"""From a decoded frame to the picture that a player shows: colour, fields, pixel aspect, rotation and mirroring."""

from fractions import Fraction

import numpy as np
import torch
from av import VideoFrame
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from .tone_mapping import HLG, PQ, tone_mapped

# FFmpeg's scaler records the rounding of a side as a pixel aspect, such as 226:225. Boxes refer to the stored pixels.
_SQUARE_TOLERANCE = 0.01


class Display:
    """Every frame gets the size and orientation of the first one, since size can change within a stream."""

    def __init__(self, first_frame: VideoFrame, pixel_aspect: Fraction | None) -> None:
        self._reformatter = VideoReformatter()
        self._field_filters: dict[tuple[int, int, str], Graph] = {}
        is_square = not pixel_aspect or abs(pixel_aspect - 1) < _SQUARE_TOLERANCE
        self._stored_width = first_frame.width if is_square else max(1, round(first_frame.width * (pixel_aspect or 1)))
        self._stored_height = first_frame.height
        # The display matrix sends (x, y) to (a x + c y, b x + d y).
        matrix = first_frame.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        vertical, horizontal = (b, c) if self._transposed else (d, a)
        self._flipped_axes = [axis for axis, sign in enumerate((vertical, horizontal)) if sign < 0]
        size = (self._stored_height, self._stored_width)
        self.height, self.width = size[::-1] if self._transposed else size

    def show(self, frame: VideoFrame) -> torch.Tensor:
        if frame.interlaced_frame and frame.height > 1:
            frame = self._top_field(frame)
        # The conversion follows the frame's own colour matrix and range.
        is_hdr = frame.color_trc in (PQ, HLG)
        rgb = self._reformatter.reformat(
            frame, self._stored_width, self._stored_height, "rgb48le" if is_hdr else "rgb24"
        )
        picture = torch.from_numpy(tone_mapped(rgb.to_ndarray(), frame.color_trc) if is_hdr else rgb.to_ndarray())
        if rgb is frame:
            picture = picture.clone()  # the decoder may still refer to this buffer
        if self._transposed:
            picture = picture.transpose(0, 1)
        if self._flipped_axes:
            picture = picture.flip(self._flipped_axes)
        return picture.permute(2, 0, 1)

    def _top_field(self, frame: VideoFrame) -> VideoFrame:
        """The two fields show different moments, so moving edges would look combed."""
        layout = (frame.width, frame.height, frame.format.name)
        if layout not in self._field_filters:
            graph = self._field_filters[layout] = Graph()
            source = graph.add_buffer(
                width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
            )
            graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
        self._field_filters[layout].vpush(frame)
        return self._field_filters[layout].vpull()
