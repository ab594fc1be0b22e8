"""Optional dependencies."""

from importlib.util import find_spec


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ImportError(
            f'This needs {" and ".join(missing)}. In the project\'s folder, run: pip install ".[{extra}]"'
        )
