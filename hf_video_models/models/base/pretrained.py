"""The base class of all our models."""

import copy
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.utils import CONFIG_NAME, ModelOutput

from .adapters import adapter_head_size, base_and_adapter
from .base_config import Settings, VideoConfig
from .base_processor import VideoProcessor
from .runtime_steps import Runtime
from .saved_code import SavesOwnCode, code_reference, copy_code, is_checkpoint_folder, saving_folder
from .training_record import TrainingRecord
from .weights import non_finite_weights

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "revision", "subfolder", "token")


# What a card's example writes for the model's own name.
MODEL_PLACEHOLDER = "path/to/this/model"


class Paper(NamedTuple):
    architecture: str
    title: str
    arxiv_id: str


def processor_example(call: str) -> str:
    """A card's example for a model that has no stock pipeline."""
    return f"""from transformers import AutoModel, AutoVideoProcessor

model = AutoModel.from_pretrained("{MODEL_PLACEHOLDER}", trust_remote_code=True)
processor = AutoVideoProcessor.from_pretrained("{MODEL_PLACEHOLDER}", trust_remote_code=True)
print(processor.{call})"""


class VideoPreTrainedModel(SavesOwnCode, PreTrainedModel):
    """The base class of every model here. Whatever other code needs to know of an architecture, it asks the model."""

    main_input_name = "pixel_values"
    input_modalities = ("video",)
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False  # our losses are plain means, which Trainer must scale for accumulation
    _supports_sdpa = True

    task: ClassVar[str]
    # Naming the processor here makes its file part of the model's saved code: pipelines save only the model's.
    video_processor_class: ClassVar[type[VideoProcessor]]
    # By the name of a transformers Auto class, the name of the class in the same file that it loads.
    auto_classes: ClassVar[dict[str, str]] = {}
    # Config settings whose weights `from_pretrained` resizes, through `resized_weights`.
    resizable_settings: ClassVar[tuple[str, ...]] = ()
    # Patterns of parameter names. A parameter learns at the rate of the first role that the recipe has one for.
    parameter_roles: ClassVar[dict[str, str]] = {}
    has_labels: ClassVar[bool] = True
    has_stock_weights: ClassVar[bool] = False
    # For the model card.
    paper: ClassVar[Paper | None] = None
    hub_tag: ClassVar[str] = "other"
    limits: ClassVar[str] = ""

    def __init__(self, config: VideoConfig) -> None:
        config.check()
        super().__init__(config)
        self.trained_on = TrainingRecord()
        # The one that it was loaded with, for callers that are given the model alone.
        self.loaded_processor: VideoProcessor | None = None
        self.runtime: Runtime | None = None
        # For a clip encoder. By default it suits the device.
        self.clips_at_once: int | None = None

    @property
    def dtype(self) -> torch.dtype:
        return self._first_weight().dtype

    @property
    def device(self) -> torch.device:
        return self._first_weight().device

    @property
    def architecture_name(self) -> str:
        return self.paper.architecture if self.paper else self.config.model_type

    @property
    def has_attention_statistics(self) -> bool:
        return False

    @property
    def is_quantised(self) -> bool:
        return any(getattr(module, "is_int8", False) for module in self.modules())

    @property
    def is_replica(self) -> bool:
        """Whether this is one of `DataParallel`'s copies, which hold their weights as plain attributes."""
        return getattr(self, "_is_replica", False)

    def _first_weight(self) -> torch.Tensor:
        if self.is_replica:
            return next(module.weight for module in self.modules() if isinstance(module, nn.LayerNorm | nn.BatchNorm2d))
        return next(parameter for parameter in self.parameters() if parameter.is_floating_point())

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        # transformers skips modules without parameters of their own, so every rule sits on a leaf.
        if hasattr(module, "init_parameters"):
            module.init_parameters(self.config.initializer_range)  # type: ignore[operator]
        else:
            super()._init_weights(module)

    def enable_input_require_grads(self) -> None:
        """Lets gradients pass a frozen embedding, which reentrant activation checkpointing needs."""
        self._require_grads_hooks = [layer.register_forward_hook(_require_grad) for layer in self.input_layers()]

    def input_layers(self) -> list[nn.Module]:
        """The layers that first touch the input."""
        raise NotImplementedError

    def encoder_module(self) -> VideoPreTrainedModel | None:
        """The part that pools a clip into features, if there is one."""
        return None

    def adapt_image_weights(self, time_asymmetry: float, reset_last_stage: bool) -> None:
        """Called with a recipe's settings before fine-tuning. Weights that have learned from video stay as they are."""

    def usage_example(self) -> str | None:
        """Python for the card, which runs without the package."""
        return None

    def attention_statistics(self, output: ModelOutput) -> dict[str, float]:
        """Figures for the training log, from an output with attention maps."""
        return {}

    def carried_classes(self) -> list[type]:
        """Those of other architectures whose code must be saved too."""
        return []

    def get_input_embeddings(self) -> nn.Module:
        return self.input_layers()[-1]

    def resized_weights(self, config: VideoConfig) -> dict[str, torch.Tensor]:
        """The base model's parameters that have another shape under `config`, by name."""
        raise NotImplementedError

    @classmethod
    def foreign_key_mapping(cls, saved_config: Mapping[str, object]) -> dict[str, str] | None:
        """Renames for checkpoints of another library's class."""
        return None

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike | None, *args: object, **settings: Any
    ) -> Self:
        """As in transformers, but another clip length or picture size resizes the weights that depend on it."""
        path = pretrained_model_name_or_path
        saved: Settings = {}
        adapter = None
        if path is not None:
            hub_options = {name: settings[name] for name in HUB_OPTIONS if name in settings}
            base, adapter = base_and_adapter(path, settings.get("adapter_kwargs"), **hub_options)
            saved, _ = cls.config_class.get_config_dict(base, **hub_options)
            if adapter is not None:
                _fit_head_to_adapter(adapter, saved, settings)
        if renames := cls.foreign_key_mapping(saved):
            settings["key_mapping"] = renames

        # Auto classes apply the caller's settings to a config and pass that.
        given_config = settings.get("config")
        asked = vars(given_config) if hasattr(given_config, "to_dict") else settings
        changes = {name: asked[name] for name in cls.resizable_settings if name in saved.keys() & asked.keys()}
        changes = {name: value for name, value in changes.items() if value != saved[name]}
        as_saved = {name: saved[name] for name in changes}
        if asked is settings:
            settings.update(as_saved)
        else:
            settings["config"] = _updated(settings["config"], as_saved)

        # A head for new labels starts the same every time, since an adapter stores only its change to the head.
        with _fixed_seed():
            loaded = super().from_pretrained(path, *args, **settings)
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

    def save_pretrained(self, save_directory: str | os.PathLike, is_main_process: bool = True, **settings: Any) -> None:
        """As in transformers, plus the code that loads the folder with `trust_remote_code=True`."""
        if self.is_quantised:
            raise ValueError("An int8 model cannot be saved. Save the float model, and choose int8 after loading it.")
        if Path(save_directory, CONFIG_NAME).exists() and non_finite_weights(self.state_dict()):
            raise ValueError(f"These weights are not finite, so they do not replace the model in {save_directory}.")
        self.write_folder(save_directory, is_main_process, **settings)

    def write_folder(self, save_directory: str | os.PathLike, is_main_process: bool, **settings: Any) -> None:
        saved_class = self.class_to_save(save_directory)
        self.config.__dict__.pop("auto_map", None)
        if saved_class is not None:
            module = vars(sys.modules[saved_class.__module__])
            names = {"AutoConfig": self.config_class.__name__} | self.auto_classes
            self.config.auto_map = {auto_class: code_reference(module[name]) for auto_class, name in names.items()}
        # transformers renames stock models' weights from time to time, and keeps reading only their original names.
        # Trainer's resume maps no names, so its checkpoints and our own models get those that are in memory.
        has_stock_weights = any(getattr(module, "has_stock_weights", False) for module in self.modules())
        settings["save_original_format"] = has_stock_weights and not is_checkpoint_folder(save_directory)
        with saving_folder(save_directory, settings.get("push_to_hub", False)) as folder:
            if is_main_process and saved_class is not None:
                copy_code(saved_class, folder, {self.config_class: self.carried_classes()})
            if is_main_process:
                self.trained_on.save(folder)
            super().save_pretrained(folder, is_main_process, **settings)

    @classmethod
    def is_whole_architecture(cls) -> bool:
        return hasattr(cls, "video_processor_class")


def _fit_head_to_adapter(adapter: str | os.PathLike, saved: Settings, loading_options: Settings) -> None:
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


def _require_grad(layer: nn.Module, inputs: object, output: torch.Tensor) -> None:
    output.requires_grad_(output.requires_grad or torch.is_grad_enabled())


def _updated(config: VideoConfig, settings: Mapping[str, object]) -> VideoConfig:
    config = copy.deepcopy(config)
    config.update(settings)
    return config
