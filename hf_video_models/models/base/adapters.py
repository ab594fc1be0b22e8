"""What peft's adapters need from our models: default targets, and a head that survives saving and reloading."""

import json
import os
import sys
from pathlib import Path

from safetensors import safe_open
from transformers.utils import CONFIG_NAME, cached_file, find_adapter_config_file, is_peft_available

Source = str | os.PathLike


def offer_lora_targets(model_type: str, targets: tuple[str, ...]) -> None:
    """peft keeps default targets in a table by model type. Importing peft to fill it would slow every start."""
    table = getattr(sys.modules.get("peft.utils.constants"), "TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING", {})
    table.setdefault(model_type, list(targets))


def base_and_adapter(
    path: Source, adapter_options: dict[str, Source] | None, **hub_options: object
) -> tuple[Source, Source | None]:
    """The folder that holds the config, and that of the adapter on top of it, if there is one."""
    if adapter := (adapter_options or {}).get("_adapter_model_path"):  # an Auto class has found it
        return path, adapter
    file = (
        is_peft_available() and not Path(path, CONFIG_NAME).exists() and find_adapter_config_file(path, **hub_options)
    )
    return (json.loads(Path(file).read_bytes())["base_model_name_or_path"], path) if file else (path, None)


def adapter_head_size(adapter: Source) -> int | None:
    """How many labels the adapter was trained for, if it holds the head or a part of it."""
    file = cached_file(adapter, "adapter_model.safetensors", _raise_exceptions_for_missing_entries=False)
    if file is None:
        return None
    with safe_open(file, "pt") as weights:
        heads = [name for name in weights.keys() if name.endswith((".classifier.weight", ".classifier.lora_B.weight"))]  # noqa: SIM118
        return weights.get_slice(heads[0]).get_shape()[0] if heads else None
