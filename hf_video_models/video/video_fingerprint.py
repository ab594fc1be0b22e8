"""Telling videos apart by their content, whatever their names."""

import os
import uuid
from pathlib import Path

import numpy as np
import torch

from ..files.fingerprints import bytes_fingerprint, file_fingerprint, fingerprint, stream_fingerprint
from ..files.jobs import remembered
from .encoded_file import EncodedFile
from .picture_frames import numbered_pictures
from .reader import Video, VideoReader, named_source, opened


def video_fingerprint(video: Video) -> str:
    """The same for a file, its copies, its bytes and its URL. A video that cannot be read has only its name's."""
    name, source = named_source(video)
    try:
        if isinstance(source, str | Path):
            address = source if isinstance(source, str) else os.path.realpath(source)
            return remembered(address, lambda: _of_content(source))
        return _of_content(source)
    except OSError, ValueError:
        return fingerprint("unreadable", name)


def _of_content(source: object) -> str:
    if isinstance(source, Path) and source.is_dir():
        return fingerprint(*map(file_fingerprint, numbered_pictures(source)))
    if isinstance(source, np.ndarray | torch.Tensor | list | tuple | VideoReader):
        with opened(source) as reader:
            return fingerprint([bytes_fingerprint(frame.contiguous().numpy().data) for frame in reader])
    if _is_pipe(source):
        return fingerprint(uuid.uuid4())  # reading it would use it up, and it never comes again
    encoded = EncodedFile(source)
    with encoded.open() as file:
        return stream_fingerprint(file)


def _is_pipe(source: object) -> bool:
    if isinstance(source, Path):
        return source.exists() and not source.is_file()
    return hasattr(source, "read") and not (hasattr(source, "seekable") and source.seekable())
