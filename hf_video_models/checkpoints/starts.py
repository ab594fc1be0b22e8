"""Models that are ready to be fine-tuned, made from image models or from other video models."""

import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..models.base.weights import HEAD_SETTINGS
from ..models.classifiers import CLASSIFIERS
from .assembly import check_tensors, model_class_for, require_applied, shared_settings, split_settings
from .cache import resolve_model
from .catalogue import is_non_commercial
from .image_models import ImageModel
from .inflation import Start, start_cswintt, start_mtv, start_timesformer, start_video_swin
from .labels import Labels, label_names, label_settings
from .loading import read_model, replace_labels
from .renaming import Conversion
from .repositories import Repository

Source = str | os.PathLike

_STARTS: dict[str, Callable[..., Start]] = {
    "time_sformer": start_timesformer,
    "video_swin": start_video_swin,
    "mtv": start_mtv,
    "cswintt": start_cswintt,
}
_CLIP_SPAN_FRAMES = 64  # about two seconds


def from_image_model(
    architecture: str, image_models: Source | Sequence[Source], *, labels: Labels | None = None, **config_overrides: Any
) -> tuple[Any, Any]:
    """A model and its processor, started from image weights.

    Args:
        architecture: a model type.
        image_models: Hub ids, folders or files, in transformers' or timm's form. A video model of the same
            architecture works too: it is resized to the given settings. `self_detr` takes one of our classifiers as
            its backbone, or nothing if it is to read feature files.
        labels: names for a new head. Without them, or `num_labels` or `id2label`, the image model's head is kept.
        config_overrides: settings of the config or of the processor, and `patch_init` (`"inflate"` or `"center"`)
            and `bias_init` (`"duplicate"` or `"center"`) where the architecture has them.
    """
    model_class = model_class_for(architecture)
    model_type = model_class.config_class.model_type
    sources = [image_models] if isinstance(image_models, str | os.PathLike) else list(image_models)
    sources = [os.path.expanduser(source) for source in sources]  # noqa: PTH111
    sources = [source if Path(source).is_file() else resolve_model(source) for source in sources]
    if labels is not None:
        config_overrides |= label_settings(label_names(labels))
    if sources and not Path(sources[0]).is_file() and Repository(sources[0]).config.get("model_type") == model_type:
        return _from_video_model(sources[0], config_overrides)

    if model_type == "self_detr":
        return _detector(model_class, sources, config_overrides)
    if not sources:
        raise ValueError(f"{architecture} needs an image model to start from.")

    start = _STARTS[model_type]
    choices = list(inspect.signature(start).parameters)[2:]
    chosen = {name: config_overrides.pop(name) for name in choices if name in config_overrides}
    settings, processor_settings = split_settings(model_class, config_overrides)
    images = [ImageModel.read(source) for source in sources]
    if (
        any(image.normalisation != images[0].normalisation for image in images)
        and "image_mean" not in processor_settings
    ):
        raise ValueError("The image models expect differently normalised pixels. Choose with image_mean and image_std.")
    config, tensors = start(images, _provenance(images) | settings, **chosen)
    if settings.keys() & {"num_labels", "id2label", "label2id"}:
        tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("classifier.")}

    require_applied(config, settings)
    model = model_class(config)
    check_tensors(model, Conversion(model_type, tensors, {}), allow_missing=True)
    model.load_state_dict(tensors, strict=False)
    defaults = {"frame_stride": max(1, _CLIP_SPAN_FRAMES // config.num_frames)} if model_type in CLASSIFIERS else {}
    defaults |= images[0].normalisation | shared_settings(config)
    return model.eval(), model_class.video_processor_class(**defaults | processor_settings)


def _detector(model_class: Any, sources: list[Source], overrides: dict[str, Any]) -> tuple[Any, Any]:
    settings, processor_settings = split_settings(model_class, overrides)
    if not sources:
        return model_class(model_class.config_class(**settings)).eval(), model_class.video_processor_class(
            **processor_settings
        )
    if len(sources) > 1:
        raise ValueError(f"A detector has one backbone, got {len(sources)}.")
    classifier, clip_processor = read_model(sources[0], {}, CLASSIFIERS)
    backbone = classifier.config.to_diff_dict()
    provenance = {name: backbone.pop(name, None) for name in ("weights_license", "weights_origin")}
    for name in (*HEAD_SETTINGS, "auto_map", "architectures"):
        backbone.pop(name, None)
    model = model_class(
        model_class.config_class(**provenance | {"backbone_config": backbone | {"num_labels": 2}} | settings)
    )
    require_applied(model.config, settings)
    model.base_model.backbone.load_state_dict(classifier.base_model.state_dict())
    model.trained_on = classifier.trained_on
    clips = clip_processor.settings(protocol="spread")
    return model.eval(), model_class.video_processor_class(
        **vars(clips) | {"step_seconds": clips.fine_step_seconds} | processor_settings
    )


def _provenance(images: list[ImageModel]) -> dict[str, Any]:
    licenses = [license_id for image in images if (license_id := image.provenance.get("weights_license"))]
    origins = [origin for image in images for origin in image.provenance.get("weights_origin") or []]
    return {"weights_license": max(licenses, key=is_non_commercial, default=None), "weights_origin": origins or None}


def _from_video_model(source: Source, overrides: dict[str, Any]) -> tuple[Any, Any]:
    settings = dict(overrides)
    count, numbered = settings.pop("num_labels", 0), settings.pop("id2label", None)
    settings.pop("label2id", None)
    model, processor = read_model(source, settings, to_train=True)
    if count or numbered:
        replace_labels(model, list(numbered.values()) if numbered else [f"LABEL_{index}" for index in range(count)])
    return model, processor
