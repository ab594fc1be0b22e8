"""Loading any supported model, with its processor, from a folder, a Hub id or a catalogue name."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from safetensors import SafetensorError

from ..encoders.adapters import text_model
from ..files.messages import logger
from ..models.auto import TASK_MODELS
from ..models.base.base_config import Settings, require_choice, require_positive
from ..models.base.base_processor import VideoProcessor
from ..models.base.precision import PRECISIONS, use_fast_mode
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.weights import non_finite_weights
from ..models.hub_encoder.modeling_hub_encoder import HubEncoderForVideoClassification
from ..runtimes.calibration import calibrate_int8
from ..runtimes.choice import NEEDS_CALIBRATION, RUNTIMES, use_runtime
from .assembly import require_applied, split_settings
from .cache import resolve_model
from .files import CheckpointError
from .hub_models import read_hub_model, stock_type, unsupported_model, with_settings
from .labels import Labels, candidate_names, has_numbered_labels, label_settings
from .quiet import without_weight_bars
from .renaming import listed
from .repositories import Repository


def load_model(
    model: str | os.PathLike,
    *,
    task: str | None = None,
    labels: Labels | None = None,
    device: str | None = None,
    precision: str = "float32",
    token_merging: float | None = None,
    runtime: str = "torch",
    calibration: str | os.PathLike | Iterable[str | os.PathLike] | None = None,
    batch_size: int | None = None,
    **settings: Any,
) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    """Load one of our models, or a supported stock one, with its processor, ready to run. No code in the folder runs.

    Args:
        model: a folder, a Hub id or a catalogue name.
        task: refuse a model of another task.
        labels: for a video-text model, the labels to choose from: a list, `"a,b,c"`, a file with one on each line,
            or `"kinetics-400"`, which is the default.
        device: by default the best one.
        precision, token_merging: as for `use_fast_mode`.
        runtime: as for `use_runtime`.
        calibration: videos for `calibrate_int8`. With them, int8 runs in OpenVINO.
        batch_size: how many clips our jobs and pipelines give it at once. By default it suits the device.
        settings: replace those of the saved config and processor.

    Example:
        >>> model, processor = load_model("my_model", device="cpu")
        >>> model(**processor("clip.mp4")).logits.shape
        torch.Size([1, 2])
    """
    require_choice("precision", precision, PRECISIONS)
    require_choice("runtime", runtime, RUNTIMES)
    if calibration is not None and (precision != "int8" or runtime == "torch"):
        raise ValueError('calibration is for precision="int8" with runtime="openvino" or "auto".')
    if calibration is None and (precision, runtime) == ("int8", "openvino"):
        raise ValueError(NEEDS_CALIBRATION)
    if device is None and (runtime == "openvino" or calibration is not None):
        device = "cpu"
    names = None if labels is None else candidate_names(labels)
    loaded, processor = read_model(model, settings, task)
    loaded.loaded_processor = processor
    if batch_size is not None:
        require_positive("batch_size", batch_size)
        if (encoder := loaded.encoder_module()) is None:
            raise ValueError("batch_size counts clips, and this model looks at none. Leave it out.")
        encoder.clips_at_once = batch_size
    if names is not None:
        text_model(loaded).config.update(label_settings(names))
    use_fast_mode(
        loaded.to(_device(device)), precision if calibration is None else "float32", token_merging=token_merging
    )
    if calibration is None:
        return use_runtime(loaded, runtime), processor
    logger.warning(calibrate_int8(loaded, processor, calibration))
    return loaded, processor


@without_weight_bars()
def read_model(
    model: str | os.PathLike,
    settings: Settings,
    task: str | None = None,
    *,
    to_train: bool = False,
) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    """In float32 on the CPU. Only a model that is about to be trained may get new weights from its `settings`."""
    source = resolve_model(model)
    model_class = _class_in(source, model, task)
    repository = Repository(source)
    if stock_type(repository.config):
        with _naming(model):
            wrapped, clips = read_hub_model(repository)
        return _finite(wrapped, model), with_settings(wrapped, clips, settings, to_train)
    overrides, processor_settings = split_settings(model_class, settings)
    with _naming(model):
        # A config can name an attention kernel on the Hub, which transformers would fetch and run.
        loaded, report = model_class.from_pretrained(
            source, dtype=torch.float32, attn_implementation="sdpa", output_loading_info=True, **overrides
        )
        processor = model_class.video_processor_class.from_pretrained(source)
    missing = set(report["missing_keys"])
    if missing and to_train:
        with torch.device("meta"):
            missing &= model_class(model_class.config_class.from_pretrained(source)).state_dict().keys()
    if missing:
        raise CheckpointError(f"{model} lacks the weights {listed(missing)}.")
    require_applied(loaded.config, overrides)
    if not Path(source).exists():
        loaded.config.weights_origin = [source]
    # The stock pipeline asks for the model's frame count, whatever the processor says.
    agreed = loaded.config.processor_settings()
    if not overrides.keys() & {"image_size", "template_size", "search_size", "backbone_config"}:
        agreed = {name: value for name, value in agreed.items() if name == "num_frames"}
    return _finite(loaded, model), processor.replace(**agreed | processor_settings)


@contextmanager
def _naming(model: str | os.PathLike) -> Iterator[None]:
    """Damaged files raise every kind of error."""
    try:
        yield
    except (SafetensorError, RuntimeError, TypeError, KeyError, AttributeError, ValueError, OSError) as error:
        is_mismatch = "ignore_mismatched_sizes" in str(error)
        cause = "the weights do not fit the config" if is_mismatch else " ".join(str(error).split())
        raise CheckpointError(f"Cannot load {model}: {cause.rstrip('.')}.") from error


def _finite(loaded: VideoPreTrainedModel, model: str | os.PathLike) -> VideoPreTrainedModel:
    if broken := non_finite_weights(loaded.state_dict()):
        raise CheckpointError(f"{model} has weights that are not finite, such as {broken[0]}. Its training diverged.")
    return loaded


def processor_of(model: VideoPreTrainedModel) -> VideoProcessor:
    if model.loaded_processor is None and not model.name_or_path:
        raise ValueError("This model was not loaded from a folder, so pass its video processor too.")
    return model.loaded_processor or model.video_processor_class.from_pretrained(model.name_or_path)


def model_class_of(model: str | os.PathLike) -> type[VideoPreTrainedModel]:
    return _class_in(resolve_model(model), model, None)


def _class_in(source: str, model: str | os.PathLike, task: str | None) -> type[VideoPreTrainedModel]:
    """`source` is the resolved `model`, whose own name goes into errors."""
    config = Repository(source).config
    model_type = str(config.get("model_type", "foreign"))
    model_class = HubEncoderForVideoClassification if stock_type(config) else TASK_MODELS.get(model_type)
    if model_class is None:
        raise unsupported_model(model, model_type)
    if task not in (None, model_class.task):
        fitting = ", ".join(name for name, other in TASK_MODELS.items() if other.task == task)
        raise ValueError(f"{model} is a {model_type} model, but this needs one of: {fitting}.")
    return model_class


def _device(name: str | None) -> torch.device:
    is_cpu = name == "cpu" or not torch.accelerator.is_available()
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        return PartialState(cpu=is_cpu).device  # joins the other processes, and picks this one's device
    if name is None:
        return torch.device("cpu") if is_cpu else torch.accelerator.current_accelerator() or torch.device("cpu")
    return checked_device(name)


def checked_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(
            f"The device {name!r} is not available here. Use cpu, or cuda or mps if there is one."
        ) from error


def replace_labels(model: VideoPreTrainedModel, names: Sequence[str], known: Mapping[str, int] | None = None) -> None:
    """Give the model a new head, with the old one's rows for the `known` labels: by default, those of the same name."""
    config, old = model.config, model.classifier
    has_two_heads = getattr(config, "head_sizes", None) is not None
    if known is None:
        known = {} if has_numbered_labels(config) else {name: index for index, name in config.id2label.items()}
    model.classifier = new = old.with_outputs(len(names), config.initializer_range)
    with torch.no_grad():
        for index, name in enumerate(names):
            if name in known and not has_two_heads:
                new.weight[index], new.bias[index] = old.weight[known[name]], old.bias[known[name]]
    config.update(label_settings(names) | ({"head_sizes": None} if has_two_heads else {}))
