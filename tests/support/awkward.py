"""Reading the pictures of the awkward videos, which are (3, height, width)."""

import torch

# By the centre of each patch, as fractions across and down.
PATCHES = {
    (1 / 8, 1 / 8): (255, 0, 0),
    (1 / 2, 1 / 8): (60, 180, 75),
    (7 / 8, 1 / 8): (0, 255, 0),
    (1 / 8, 7 / 8): (0, 0, 255),
    (1 / 2, 7 / 8): (32, 32, 32),
    (7 / 8, 7 / 8): (255, 255, 0),
}


def _colour_at(frame, x, y, reach):
    rows, columns = (
        slice(first := round((centre - reach) * side), max(round((centre + reach) * side), first + 1))
        for centre, side in zip((y, x), frame.shape[1:], strict=True)
    )
    return frame[:, rows, columns].float().mean((1, 2))


def drawn_number(frame):
    """Eight cells across the middle hold it in binary."""
    return int(
        "".join("1" if _colour_at(frame, (cell + 0.5) / 8, 0.5, 0.03).mean() > 128 else "0" for cell in range(8)), 2
    )


def colour_error(frame, greyscale):
    """In grey levels. A turned or mirrored picture is far off too, since all patches differ."""
    wanted = torch.tensor(list(PATCHES.values()), dtype=torch.float32)
    if greyscale:
        wanted = wanted @ torch.tensor([[0.299], [0.587], [0.114]])
    return float((torch.stack([_colour_at(frame, *centre, 0.05) for centre in PATCHES]) - wanted).abs().max())
