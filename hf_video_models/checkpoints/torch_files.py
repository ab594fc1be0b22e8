"""Reading PyTorch checkpoints without running anything that they name."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import torch

_LONGEST_PICKLED_VALUE = 1 << 28  # tensors lie outside the pickle


class _Skipped:
    """Stands in for any foreign class, function or object, and absorbs whatever the pickle does with it."""

    def __new__(cls, *args: Any, **kwargs: Any) -> _Skipped:
        return super().__new__(cls)

    def _absorb(self, *args: Any, **kwargs: Any) -> _Skipped:
        return self

    def _ignore(self, *args: Any, **kwargs: Any) -> None:
        pass

    __call__ = _absorb
    __init__ = __setstate__ = __setitem__ = append = extend = add = _ignore


class _TensorUnpickler(pickle._Unpickler):
    """`weights_only=True` refuses training checkpoints that hold foreign objects; this skips those objects.

    A pickle can only call what `find_class` returns. The stand-ins are made anew, since it can also alter them.
    It is the Python unpickler, because the C one allocates whatever size a damaged file names.
    """

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        bounded: Any = SimpleNamespace(
            read=lambda size: file.read(min(size, _LONGEST_PICKLED_VALUE)), readline=file.readline
        )
        super().__init__(bounded, **options)

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, size, stride, *_: torch._utils._rebuild_tensor(storage, offset, size, stride)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        return type("Skipped", (_Skipped,), {})


def _load_pickle(file: IO[bytes], **options: Any) -> Any:
    return _TensorUnpickler(file, **options).load()


def read_torch_file(path: Path, mapped: bool) -> Any:
    with path.open("rb") as file:
        is_archive = file.read(4) == b"PK\x03\x04"
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            if any(name.lower().endswith("constants.pkl") for name in archive.namelist()):
                raise ValueError("it is a TorchScript program")  # which torch.load would hand to the JIT
            if damaged := archive.testzip():  # torch.load checks no checksums
                raise ValueError(f"its part {damaged} is corrupted")
    restricted_pickle = SimpleNamespace(__name__="pickle", Unpickler=_TensorUnpickler, load=_load_pickle)
    return torch.load(path, "cpu", restricted_pickle, weights_only=False, mmap=mapped and is_archive)
