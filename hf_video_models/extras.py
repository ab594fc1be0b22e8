"""Optional dependencies."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

# These libraries report their use to their makers unless they find this when they are imported.
_TELEMETRY_OFF = {"ORT_DISABLE_TELEMETRY": "1", "GRADIO_ANALYTICS_ENABLED": "False"}


def turn_telemetry_off() -> None:
    for name, value in _TELEMETRY_OFF.items():
        os.environ.setdefault(name, value)


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ImportError(
            f'This needs {" and ".join(missing)}. In the project\'s folder, run: pip install ".[{extra}]"'
        )


def import_without_telemetry(name: str) -> ModuleType:
    """OpenVINO and NNCF have no switch. They stay silent if they cannot import the package that sends their reports."""
    require_extra("fast", name)
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return import_module(name)
