"""Models that are ready to be fine-tuned, made from image models or from other video models."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, cast

from transformers import set_seed

from ..files.model_folders import check_model_folder
from ..models.base.base_config import ClassifierConfig, Settings, refuse_idle
from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import VideoClassifier
from ..models.base.clip_settings import ClipSettings
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.weights import HEAD_SETTINGS
from ..models.self_detr.configuration_self_detr import TRANSFORMER_SETTINGS
from ..video.sampling import usual_stride
from .assembly import check_tensors, model_class_for, require_applied, split_settings
from .cache import resolve_model
from .catalogue import is_non_commercial
from .image_models import ImageModel
from .inflation import Inflated, inflate_cswintt, inflate_mtv, inflate_timesformer, inflate_video_swin
from .labels import Labels, label_names, label_settings
from .loading import read_model, replace_labels
from .model_card import save_model_folder
from .renaming import Conversion
from .repositories import Repository

Source = str | os.PathLike

_INFLATIONS: dict[str, Callable[..., Inflated]] = {
    "time_sformer": inflate_timesformer,
    "video_swin": inflate_video_swin,
    "mtv": inflate_mtv,
    "cswintt": inflate_cswintt,
}
_DENSE_DETECTOR = {
    "dense_proposals": True,
    "hidden_size": 128,
    "num_queries": 100,
    "voting": True,
    "nms": "soft",
    "nms_threshold": 0.1,
    "nms_sigma": 0.2,
}


def from_image_model(
    architecture: str, image_models: Source | Sequence[Source], *, labels: Labels | None = None, **settings: Any
) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    """Make a video model and its processor from an image model's weights, to fine-tune it.

    Args:
        architecture: a model type.
        image_models: Hub ids, folders or files, in transformers' or timm's form. A video model of the same
            architecture works too: it is resized to the given settings. `self_detr` takes any clip encoder as
            its backbone, or nothing if it is to read feature files.
        labels: names for a new head. Without them, or `num_labels` or `id2label`, the image model's head is kept.
        settings: settings of the config or of the processor, and `patch_init` (`"inflate"` or `"center"`)
            and `bias_init` (`"duplicate"` or `"center"`) where the architecture has them.

    Example:
        >>> name = "microsoft/swin-tiny-patch4-window7-224"
        >>> model, processor = from_image_model("video_swin", name, labels=["walk", "run"], num_frames=8)
        >>> model.config.id2label, processor.num_frames
        ({0: 'walk', 1: 'run'}, 8)
    """
    model_class = model_class_for(architecture)
    model_type = model_class.config_class.model_type
    sources = [image_models] if isinstance(image_models, str | os.PathLike) else list(image_models)
    sources = [os.path.expanduser(source) for source in sources]  # noqa: PTH111
    sources = [source if Path(source).is_file() else resolve_model(source) for source in sources]
    if labels is not None:
        settings |= label_settings(label_names(labels))
    if sources and not Path(sources[0]).is_file() and Repository(sources[0]).config.get("model_type") == model_type:
        return _from_video_model(sources[0], settings)

    if model_type == "self_detr":
        return _detector(model_class, sources, settings)
    if model_type not in _INFLATIONS:
        return _untrained(model_class, sources, settings)
    if not sources:
        raise ValueError(f"{architecture} needs an image model to start from.")

    inflate = _INFLATIONS[model_type]
    choices = list(inspect.signature(inflate).parameters)[2:]
    chosen = {name: settings.pop(name) for name in choices if name in settings}
    config_settings, processor_settings = split_settings(model_class, settings)
    images = [ImageModel.read(source) for source in sources]
    if (
        any(image.normalisation != images[0].normalisation for image in images)
        and "image_mean" not in processor_settings
    ):
        raise ValueError("The image models expect differently normalised pixels. Choose with image_mean and image_std.")
    usual_config, usual_processor = split_settings(model_class, images[-1].usual)
    config, tensors = inflate(images, _provenance(images) | usual_config | config_settings, **chosen)
    if config_settings.keys() & {"num_labels", "id2label", "label2id"}:
        tensors = {name: tensor for name, tensor in tensors.items() if not name.startswith("classifier.")}

    require_applied(config, config_settings)
    model = model_class(config)
    check_tensors(model, Conversion(model_type, tensors, {}), allow_missing=True)
    model.load_state_dict(tensors, strict=False)
    defaults: Settings = (
        {"frame_stride": usual_stride(config.num_frames)} if isinstance(config, ClassifierConfig) else {}
    )
    defaults |= images[0].normalisation | usual_processor | config.processor_settings()
    return model.eval(), model_class.video_processor_class(**defaults | processor_settings)


def init_model(
    architecture: str,
    output_dir: Source,
    image_models: Source | Sequence[Source] = (),
    *,
    overwrite: bool = False,
    seed: int = 42,
    **settings: Any,
) -> Path:
    """Write a model folder that is ready to be fine-tuned, as `hf-video init` does.

    Args:
        architecture, image_models, settings: as for `from_image_model`.
        overwrite: replace a model that is already there.
        seed: of the weights that no image model gives.

    Example:
        >>> init_model("self_detr", "new_detector", "my_model", hidden_size=32).name
        'new_detector'
    """
    sources = [image_models] if isinstance(image_models, str | os.PathLike) else list(image_models)
    check_model_folder(output_dir, overwrite, sources)
    set_seed(seed)
    save_model_folder(*from_image_model(architecture, sources, **settings), output_dir)
    return Path(output_dir).expanduser()


def _untrained(
    model_class: type[VideoPreTrainedModel], sources: Sequence[Source], settings: Settings
) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    if sources:
        raise ValueError(f"A {model_class.config_class.model_type} model cannot take an image model's weights.")
    config_settings, processor_settings = split_settings(model_class, settings)
    config = model_class.config_class(**config_settings)
    processor = model_class.video_processor_class(**config.processor_settings() | processor_settings)
    return model_class(config).eval(), processor


def _detector(
    model_class: type[VideoPreTrainedModel], sources: Sequence[Source], overrides: Settings
) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    if overrides.get("dense_proposals", overrides.keys().isdisjoint(TRANSFORMER_SETTINGS)):
        refuse_idle(overrides, TRANSFORMER_SETTINGS, "dense proposals")
        overrides = _DENSE_DETECTOR | overrides
    if not sources:
        return _untrained(model_class, sources, overrides)
    settings, processor_settings = split_settings(model_class, overrides)
    if len(sources) > 1:
        raise ValueError(f"A detector has one backbone, got {len(sources)}.")
    classifier, clip_processor = read_model(sources[0], {}, "video-classification")
    cast(VideoClassifier, classifier).prepare_to_learn_labels()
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
    # Training chooses the step of dense proposals.
    step = {"step_seconds": None if model.config.dense_proposals else clips.fine_step_seconds}
    shared = {setting.name: getattr(clips, setting.name) for setting in fields(ClipSettings)}
    return model.eval(), model_class.video_processor_class(
        **shared | model.config.processor_settings() | step | processor_settings
    )


def _provenance(images: list[ImageModel]) -> Settings:
    licenses = [license_id for image in images if (license_id := image.provenance.get("weights_license"))]
    origins = [origin for image in images for origin in image.provenance.get("weights_origin") or []]
    return {"weights_license": max(licenses, key=is_non_commercial, default=None), "weights_origin": origins or None}


def _from_video_model(source: Source, overrides: Settings) -> tuple[VideoPreTrainedModel, VideoProcessor]:
    settings = dict(overrides)
    count, numbered = settings.pop("num_labels", 0), settings.pop("id2label", None)
    settings.pop("label2id", None)
    model, processor = read_model(source, settings, to_train=True)
    if count or numbered:
        replace_labels(model, list(numbered.values()) if numbered else [f"LABEL_{index}" for index in range(count)])
    return model, processor
