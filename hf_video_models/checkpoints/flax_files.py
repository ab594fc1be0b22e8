"""Reading Flax checkpoints, one array at a time."""

from pathlib import Path

import msgpack
import torch

_ARRAY, _SCALAR = 1, 3
# Optimiser moments are as large as the weights; they are passed over without being decoded.
_SKIPPED = ("opt_state", "optimizer/state")
_DTYPES = ("float16", "bfloat16", "float32", "float64")


def starts_map(first_byte: int) -> bool:
    return 0x80 <= first_byte <= 0x8F or first_byte in (0xDE, 0xDF)


def read_flax_file(path: Path) -> dict[str, torch.Tensor]:
    """The floating-point arrays by their `/`-joined paths."""
    tensors: dict[str, torch.Tensor] = {}
    with path.open("rb") as file, path.open("rb") as lookahead:
        unpacker = msgpack.Unpacker(file, max_buffer_size=path.stat().st_size + (1 << 20), strict_map_key=False)

        def walk(name: str) -> None:
            lookahead.seek(unpacker.tell())
            if name in _SKIPPED:
                unpacker.skip()
            elif starts_map(lookahead.read(1)[0]):
                for _ in range(unpacker.read_map_header()):
                    walk(f"{name}/{unpacker.unpack()}".lstrip("/"))
            elif isinstance(value := unpacker.unpack(), msgpack.ExtType) and value.code in (_ARRAY, _SCALAR):
                shape, dtype, data = msgpack.unpackb(value.data)
                if dtype in _DTYPES and data:
                    tensors[name] = torch.frombuffer(bytearray(data), dtype=getattr(torch, dtype)).reshape(shape)

        walk("")
    return tensors
