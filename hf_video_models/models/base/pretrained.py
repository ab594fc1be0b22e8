"""The base class of all our models."""

import copy
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.utils import CONFIG_NAME

from .adapters import adapter_head_size, base_and_adapter
from .base_config import VideoConfig
from .saved_code import SavesOwnCode, code_reference, copy_code, saving_place
from .training_record import TrainingRecord
from .weights import non_finite_weights

_HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")


class VideoPreTrainedModel(SavesOwnCode, PreTrainedModel):
    main_input_name = "pixel_values"
    input_modalities = ("video",)
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False  # our losses are plain means, which Trainer must scale for accumulation
    _supports_sdpa = True

    # Naming the processor here makes its file part of the model's saved code: pipelines save only the model's.
    video_processor_class: ClassVar[Any]
    auto_classes: ClassVar[dict[str, str]]
    # Config settings whose weights `from_pretrained` resizes, through `resized_weights`.
    resizable_settings: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: VideoConfig) -> None:
        config.check()
        super().__init__(config)
        self.trained_on = TrainingRecord()

    @property
    def dtype(self) -> torch.dtype:
        return self._first_weight().dtype

    @property
    def device(self) -> torch.device:
        return self._first_weight().device

    @property
    def is_replica(self) -> bool:
        """Whether this is one of `DataParallel`'s copies, which hold their weights as plain attributes."""
        return getattr(self, "_is_replica", False)

    def _first_weight(self) -> torch.Tensor:
        if self.is_replica:
            return next(module.weight for module in self.modules() if isinstance(module, nn.LayerNorm))
        return next(parameter for parameter in self.parameters() if parameter.is_floating_point())

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        # transformers skips modules without parameters of their own, so every rule sits on a leaf.
        if hasattr(module, "start_weights"):
            module.start_weights(self.config.initializer_range)  # type: ignore[operator]
        else:
            super()._init_weights(module)

    def enable_input_require_grads(self) -> None:
        """Lets gradients pass a frozen embedding, which reentrant activation checkpointing needs."""
        self._require_grads_hooks = [layer.register_forward_hook(_require_grad) for layer in self.input_layers()]

    def input_layers(self) -> list[nn.Module]:
        """The layers that first touch the input."""
        raise NotImplementedError

    def get_input_embeddings(self) -> nn.Module:
        return self.input_layers()[-1]

    def resized_weights(self, config: Any) -> dict[str, torch.Tensor]:
        """The base model's parameters that have another shape under `config`, by name."""
        raise NotImplementedError

    @classmethod
    def foreign_key_mapping(cls, saved_config: dict[str, Any]) -> dict[str, str] | None:
        """Renames for checkpoints of another library's class."""
        return None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, but another clip length or picture size resizes the weights that depend on it."""
        path = pretrained_model_name_or_path
        saved: dict[str, Any] = {}
        adapter = None
        if path is not None:
            hub_options = {name: kwargs[name] for name in _HUB_OPTIONS if name in kwargs}
            base, adapter = base_and_adapter(path, kwargs.get("adapter_kwargs"), **hub_options)
            saved, _ = cls.config_class.get_config_dict(base, **hub_options)
            if adapter is not None:
                _fit_head_to_adapter(adapter, saved, kwargs)
        if renames := cls.foreign_key_mapping(saved):
            kwargs["key_mapping"] = renames

        # Auto classes apply the caller's settings to a config and pass that.
        given_config = kwargs.get("config")
        asked = vars(given_config) if hasattr(given_config, "to_dict") else kwargs
        changes = {name: asked[name] for name in cls.resizable_settings if name in saved.keys() & asked.keys()}
        changes = {name: value for name, value in changes.items() if value != saved[name]}
        as_saved = {name: saved[name] for name in changes}
        if asked is kwargs:
            kwargs.update(as_saved)
        else:
            kwargs["config"] = _updated(given_config, as_saved)

        # A head for new labels starts the same every time, since an adapter stores only its change to the head.
        with _fixed_seed():
            loaded = super().from_pretrained(path, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        model.config.label2id = {label: index for index, label in model.config.id2label.items()}
        if path is not None:
            model.trained_on = TrainingRecord.load(path, **hub_options)
        if adapter is not None:
            model.trained_on |= TrainingRecord.load(base, **hub_options)
        if changes:
            model.resize(**changes)
        return loaded

    @torch.no_grad()
    def resize(self, **settings: Any) -> Self:
        """Change `resizable_settings` in place. Make optimisers afterwards: the parameters are new ones."""
        config = _updated(self.config, settings)
        config.check()
        for name, weight in self.base_model.resized_weights(config).items():
            owner, _, leaf = name.rpartition(".")
            setattr(self.base_model.get_submodule(owner), leaf, nn.Parameter(weight.contiguous().clone()))
        self.config.update(settings)
        return self

    def save_pretrained(self, save_directory: str | os.PathLike, is_main_process: bool = True, **kwargs: Any) -> None:
        """As in transformers, plus the code that loads the folder with `trust_remote_code=True`."""
        if any(getattr(module, "is_int8", False) for module in self.modules()):
            raise ValueError("An int8 model cannot be saved. Save the float model, and choose int8 after loading it.")
        if Path(save_directory, CONFIG_NAME).exists() and non_finite_weights(self.state_dict()):
            raise ValueError(f"These weights are not finite, so they do not replace the model in {save_directory}.")
        library_class = self.library_class()
        module = sys.modules[library_class.__module__]
        self.config.auto_map = {"AutoConfig": code_reference(module.__dict__[self.config_class.__name__])} | {
            auto_class: code_reference(module.__dict__[name]) for auto_class, name in self.auto_classes.items()
        }
        # Reversing a load-time renaming would store names that Trainer's resume does not map back.
        kwargs["save_original_format"] = False
        with saving_place(save_directory, kwargs.get("push_to_hub", False)) as folder:
            if is_main_process:
                copy_code(library_class, folder)
                self.trained_on.save(folder)
            super().save_pretrained(folder, is_main_process, **kwargs)


def _fit_head_to_adapter(adapter: Any, saved: dict[str, Any], loading_options: dict[str, Any]) -> None:
    """An adapter that was trained for other labels brings a head of another size than its base model's."""
    size = adapter_head_size(adapter)
    if size is None or size in (len(saved.get("id2label", ())), sum(saved.get("head_sizes") or ())):
        return
    loading_options["ignore_mismatched_sizes"] = True
    if isinstance(config := loading_options.get("config"), VideoConfig):
        config.num_labels = size
    elif "id2label" not in loading_options:
        loading_options["num_labels"] = size


@contextmanager
def _fixed_seed() -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _require_grad(layer: nn.Module, inputs: Any, output: torch.Tensor) -> None:
    output.requires_grad_(output.requires_grad or torch.is_grad_enabled())


def _updated(config: Any, settings: dict[str, Any]) -> Any:
    config = copy.deepcopy(config)
    config.update(settings)
    return config
