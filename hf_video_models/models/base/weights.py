"""Checks and fingerprints of a whole model's weights."""

import hashlib
import json
from collections.abc import Mapping

import torch
from transformers import PreTrainedModel

from ...files.fingerprints import fingerprint

NOT_FINITE = "The model's output is not finite. Use float32 if you chose float16; otherwise its training diverged."

# Where a config came from, which changes no output.
_PROVENANCE = {
    "_name_or_path",
    "transformers_version",
    "auto_map",
    "architectures",
    "weights_license",
    "weights_origin",
}
HEAD_SETTINGS = {"id2label", "label2id", "problem_type", "head_sizes", "target_mean", "target_std", "label_smoothing"}


def weights_identity(model: PreTrainedModel, salt: object = None) -> str:
    """Changes with the weights and with any approximate mode. Feature files store it, so it must stay as it is."""
    modes = getattr(model.config, "token_merging", 0.0)
    if approximation := getattr(getattr(model, "runtime", None), "approximation", None):
        modes = [modes, approximation]
    digest = hashlib.sha256(json.dumps([salt, modes], sort_keys=True).encode())
    for _, tensor in sorted(model.state_dict().items()):
        whole = tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor  # of a sharded model
        digest.update(whole.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return f"{model.config.model_type}-{digest.hexdigest()[:16]}"


def model_fingerprint(model: PreTrainedModel) -> str:
    """Of the weights and the whole config. A base model's leaves out the labels, which it never sees."""
    ignored = _PROVENANCE | (HEAD_SETTINGS if model.base_model is model else set())
    return fingerprint(weights_identity(model), config_settings(model.config.to_dict(), ignored))


def config_settings(config: Mapping, ignored: set[str] = _PROVENANCE) -> dict[str, object]:
    return {
        str(name): config_settings(value, ignored) if str(name).endswith("_config") and value else value
        for name, value in config.items()
        if name not in ignored
    }


def non_finite_weights(weights: Mapping[str, torch.Tensor]) -> list[str]:
    local = {name: getattr(tensor, "to_local", tensor.detach)() for name, tensor in weights.items()}
    # A sum is the fastest pass over a tensor, but can itself overflow.
    return [
        name
        for name, tensor in local.items()
        if tensor.is_floating_point() and not (tensor.is_meta or tensor.sum().isfinite() or tensor.isfinite().all())
    ]
