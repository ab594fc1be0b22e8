"""From a decoded frame to the picture that a player shows: colour, pixel aspect, rotation and mirroring."""

from fractions import Fraction

import numpy as np
import torch
from av import VideoFrame
from av.video.reformatter import VideoReformatter


class Display:
    """Every frame gets the size and orientation of the first one, since size can change within a stream."""

    def __init__(self, first_frame: VideoFrame, pixel_aspect: Fraction | None) -> None:
        self._reformatter = VideoReformatter()
        self._stored_width = max(1, round(first_frame.width * (pixel_aspect or 1)))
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
        # The conversion follows the frame's own colour matrix and range.
        rgb = self._reformatter.reformat(frame, self._stored_width, self._stored_height, "rgb24")
        picture = torch.from_numpy(rgb.to_ndarray())
        if rgb is frame:
            picture = picture.clone()  # the decoder may still refer to this buffer
        if self._transposed:
            picture = picture.transpose(0, 1)
        if self._flipped_axes:
            picture = picture.flip(self._flipped_axes)
        return picture.permute(2, 0, 1)
