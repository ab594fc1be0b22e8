"""The fixed tables of cyclic shifting window attention, for the heads that share one window size."""

from dataclasses import dataclass

import numpy as np
import torch

from ..layers.geometry import cached_by_shape


@dataclass(frozen=True)
class CyclicWindows:
    """With r the window size, there are tokens / r² windows and r² shifts of each."""

    tokens: torch.Tensor  # (heads, windows, r²): the tokens of each window, after the head's translation
    slots: torch.Tensor  # the same, as rows among all (token, head) pairs
    unrolled: torch.Tensor  # (windows, r²): the same without translation
    shifted: torch.Tensor  # (shifts, r²): the position in a window that each shift brings to each position
    spatial_mask: torch.Tensor  # (shifts,)
    bias_rows: torch.Tensor  # (windows, windows, shifts)
    to_spectrum: torch.Tensor  # (2 * frequencies, r²): a real DFT, the real parts first
    from_spectrum: torch.Tensor  # (r², 2 * frequencies)


def bias_table_length(num_tokens: int, size: int) -> int:
    return (-(-num_tokens // size**3) + num_tokens // size - 1) * (2 * size - 1)


@cached_by_shape
def cyclic_windows(
    sides: tuple[int, ...], size: int, heads: tuple[int, ...], translations: tuple[int, ...], device: torch.device
) -> CyclicWindows:
    """`heads` are those of this size. Every head of the model has an entry in `translations`."""

    def window_tokens(translation: int) -> np.ndarray:
        starts = np.cumsum([0, *(side * side for side in sides)])
        maps = [
            np.arange(start, start + side * side).reshape(side, side)
            for start, side in zip(starts, sides, strict=False)
        ]
        maps[-1] = np.roll(maps[-1], -translation, axis=(0, 1))
        cut = [grid.reshape(len(grid) // size, size, -1, size).swapaxes(1, 2).reshape(-1, size * size) for grid in maps]
        return np.concatenate(cut)

    rows, columns = np.divmod(np.arange(size * size), size)
    nearness = np.maximum(np.arange(size) / size, 1 - np.arange(size) / size)
    num_tokens = sum(side * side for side in sides)
    # The authors' index is not geometric: it counts queries in windows but keys in shifted samples.
    query, key = np.arange(num_tokens // size**2)[:, None], np.arange(num_tokens)
    bias_rows = (
        (query // size - key // size + num_tokens // size - 1) * (2 * size - 1) + query % size - key % size + size - 1
    )

    vertical, horizontal = np.divmod(np.arange(size * (size // 2 + 1)), size // 2 + 1)
    angles = 2 * np.pi / size * (np.outer(vertical, rows) + np.outer(horizontal, columns))
    to_spectrum = np.concatenate([np.cos(angles), -np.sin(angles)])
    # Half of a real signal's spectrum is left out; the frequencies that have a mirror image count twice.
    counts = np.tile(np.where(2 * horizontal % size == 0, 1, 2), 2)

    def table(values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=device, dtype=torch.float32 if values.dtype.kind == "f" else torch.long)

    tokens = np.stack([window_tokens(translations[head]) for head in heads])
    return CyclicWindows(
        tokens=table(tokens),
        slots=table(tokens * len(translations) + np.array(heads)[:, None, None]),
        unrolled=table(window_tokens(0)),
        shifted=table((rows - rows[:, None]) % size * size + (columns - columns[:, None]) % size),
        spatial_mask=table(nearness[rows] * nearness[columns] - 1),
        bias_rows=table(bias_rows.reshape(len(query), len(query), -1)),
        to_spectrum=table(to_spectrum),
        from_spectrum=table(to_spectrum.T * counts / size**2),
    )
