"""From a conversion and the user's settings to a model and its processor."""

import torch

from ..models.auto import TASK_MODELS
from ..models.base.base_config import Settings, VideoConfig, refuse_unknown
from ..models.base.base_processor import VideoProcessor
from ..models.base.pretrained import VideoPreTrainedModel
from .files import CheckpointError
from .labels import Labels, label_names, label_settings, pair_names
from .renaming import Conversion, listed


def model_class_for(architecture: str) -> type[VideoPreTrainedModel]:
    """`timesformer` and `Video-Swin` are accepted beside the model types."""

    def letters(name: str) -> str:
        return name.lower().replace("_", "").replace("-", "")

    model_type = next((known for known in TASK_MODELS if letters(known) == letters(architecture)), architecture)
    refuse_unknown([model_type], TASK_MODELS, "architecture")
    return TASK_MODELS[model_type]


def split_settings(model_class: type[VideoPreTrainedModel], settings: Settings) -> tuple[Settings, Settings]:
    """Those of the config, and those of the processor."""
    config_names = model_class.config_class.setting_names()
    refuse_unknown(settings, config_names | set(model_class.video_processor_class.setting_names()), "setting")
    if settings.get("num_channels", 3) != 3:
        raise ValueError("num_channels must be 3: the processors give RGB pictures, also for greyscale video.")
    config = {name: value for name, value in settings.items() if name in config_names}
    return config, {name: value for name, value in settings.items() if name not in config_names}


def require_applied(config: VideoConfig, settings: Settings) -> None:
    """A config derives some settings from others, such as a detector's `feature_size` from its backbone."""
    for name, value in settings.items():
        actual = getattr(config, name)
        if isinstance(value, int | float | str) and actual != value:
            raise ValueError(f"{name} cannot be {value!r}: this model's other settings make it {actual!r}.")


def assemble(
    conversion: Conversion, labels: Labels | None, overrides: Settings
) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    """Every tensor must be used and none may be missing. Another clip or picture size resizes the weights."""
    model_class = model_class_for(conversion.model_type)
    config_overrides, processor_overrides = split_settings(model_class, overrides)
    resizable = conversion.config.keys() & model_class.resizable_settings
    resizes = {name: config_overrides.pop(name) for name in resizable & config_overrides.keys()}
    config = model_class.config_class(**conversion.config | config_overrides)
    _name_labels(config, labels)
    require_applied(config, config_overrides)

    with torch.device("meta"):
        model = model_class(config)
    check_tensors(model, conversion)
    tensors = conversion.tensors
    for name, tensor in tensors.items():
        # A view would be saved as a tied tensor, or not at all.
        is_whole = tensor.is_contiguous() and tensor.untyped_storage().nbytes() == tensor.nbytes
        tensor = tensor if is_whole else tensor.clone(memory_format=torch.contiguous_format)
        tensors[name] = tensor.float() if tensor.is_floating_point() else tensor
    model.load_state_dict(tensors, assign=True)
    if resizes:
        model.resize(**resizes)
    settings = conversion.processor | model.config.processor_settings() | processor_overrides
    return model.eval(), model_class.video_processor_class(**settings)


def check_tensors(model: VideoPreTrainedModel, conversion: Conversion, *, allow_missing: bool = False) -> None:
    expected, given = model.state_dict(), conversion.tensors

    def in_file(name: str) -> str:
        return conversion.old_names.get(name, name)

    problems = {
        "has unexpected tensors": [in_file(name) for name in given.keys() - expected.keys()],
        "lacks the tensors for": [] if allow_missing else expected.keys() - given.keys(),
        "has tensors of the wrong shape": [
            f"{in_file(name)} is {tuple(given[name].shape)}, not {tuple(expected[name].shape)}"
            for name in given.keys() & expected.keys()
            if given[name].shape != expected[name].shape
        ],
    }
    if found := [f"{problem}: {listed(names)}" for problem, names in problems.items() if names]:
        raise CheckpointError(f"The checkpoint {'; it '.join(found)}.")


def _name_labels(config: VideoConfig, labels: Labels | None) -> None:
    head_sizes = getattr(config, "head_sizes", None) or []
    if labels is None and not head_sizes:
        return
    if labels is None:
        names = [
            f"{kind}_{index}" for kind, size in zip(("noun", "verb"), head_sizes, strict=True) for index in range(size)
        ]
    else:
        names = label_names(labels)
    if head_sizes and len(names) == sum(head_sizes):
        names = pair_names(names, head_sizes[0])
    if len(names) != config.num_labels:
        expected = (
            f"{head_sizes[0]} nouns and then {head_sizes[1]} verbs" if head_sizes else f"{config.num_labels} classes"
        )
        raise ValueError(f"The checkpoint has {expected}, but {len(names)} labels were given.")
    config.update(label_settings(names))
