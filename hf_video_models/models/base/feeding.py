"""How much work a device gets at once, and how many cores prepare it."""

import os

import torch

_PIXELS_ON_A_CPU = 1 << 22
_PIXELS_ON_AN_ACCELERATOR = 1 << 26
# A clip's activations take 20 to 50 bytes for each of its pixel values.
_BYTES_PER_PIXEL = 256
_MOST_PIXELS = 1 << 28
_MOST_READERS = 16
_CORES_PER_READER_ON_A_CPU = 4


def clips_at_once(device: torch.device, pixels_per_clip: int) -> int:
    budget = _PIXELS_ON_A_CPU if device.type == "cpu" else _PIXELS_ON_AN_ACCELERATOR
    if device.type == "cuda":
        budget = min(torch.cuda.get_device_properties(device).total_memory // _BYTES_PER_PIXEL, _MOST_PIXELS)
    return max(budget // pixels_per_clip, 1)


def _own_cores() -> int:
    """The processes of a machine share its cores."""
    return max((os.process_cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", "1")), 1)


def spare_cores(has_accelerator: bool) -> int:
    """For a loader's workers. On a CPU the model needs most of the cores."""
    cores = _own_cores()
    return min(cores - 1 if has_accelerator else cores // _CORES_PER_READER_ON_A_CPU, _MOST_READERS)


def reading_threads(device: torch.device) -> int:
    """For videos that are each decoded on one thread. They wait whenever the model is the slower side."""
    return min(_own_cores() if device.type == "cpu" else _own_cores() - 1, _MOST_READERS) or 1


def ready_to_send(pixels: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Called on a reading thread. From pinned memory, the copy to a GPU overlaps its work."""
    return pixels.pin_memory() if device.type == "cuda" else pixels
