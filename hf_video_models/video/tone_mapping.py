"""From HDR video (HLG or PQ, in BT.2020) to the ordinary pictures that models were trained on."""

from functools import cache

import numpy as np

PQ, HLG = 16, 18  # FFmpeg's numbers for these transfer functions

_WHITE_NITS = 203  # where HDR puts a white sheet of paper (ITU-R BT.2408)
_KNEE = 0.8
_GAMMA = 2.4
_BRIGHTEST = 2
_LEVELS = 1 << 16
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], dtype=np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], dtype=np.float32
)


def tone_mapped(signal: np.ndarray, transfer: int) -> np.ndarray:
    """From 16-bit R'G'B' (height, width, 3) to uint8. Light above the knee is squeezed in below white."""
    light = _light_table(transfer)[signal]
    if transfer == HLG:  # it stores the scene's light, which a display of 1000 nits shows with a gamma of 1.2
        light *= 1000 / _WHITE_NITS * (light @ _BT2020_LUMINANCE)[..., None] ** 0.2
    light = light @ _BT2020_TO_BT709.T
    return _display_table()[(light * ((_LEVELS - 1) / _BRIGHTEST)).clip(0, _LEVELS - 1).astype(np.uint16)]


@cache
def _light_table(transfer: int) -> np.ndarray:
    """By ITU-R BT.2100: for PQ in units of white, and for HLG as a share of the brightest."""
    signal = np.linspace(0, 1, _LEVELS)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
        return (nits / _WHITE_NITS).astype(np.float32)
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return scene.astype(np.float32)


@cache
def _display_table() -> np.ndarray:
    light = np.linspace(0, _BRIGHTEST, _LEVELS)
    squeezed = np.where(light < _KNEE, light, _KNEE + (1 - _KNEE) * np.tanh((light - _KNEE) / (1 - _KNEE)))
    return (255 * squeezed ** (1 / _GAMMA)).round().astype(np.uint8)
