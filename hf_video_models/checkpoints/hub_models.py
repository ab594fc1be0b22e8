"""Loading a stock transformers model, and wrapping it as one of our classifiers."""

import copy
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ..models.base.base_config import Settings, refuse_idle
from ..models.base.training_record import TrainingRecord
from ..models.hub_encoder.configuration_hub_encoder import HubEncoderConfig
from ..models.hub_encoder.modeling_hub_encoder import HubEncoderForVideoClassification
from ..models.hub_encoder.towers import (
    TOWERS,
    VIDEO_TYPES,
    ClassifierTower,
    ImageTextTower,
    TimmTower,
    Tower,
    stock_config_of,
    tower_class,
)
from ..models.hub_encoder.video_processing_hub_encoder import PIXEL_SETTINGS, HubEncoderVideoProcessor
from ..models.layers.linear import Linear
from ..video.sampling import usual_stride
from .assembly import split_settings
from .files import CheckpointError
from .labels import label_names, label_settings
from .quiet import without_load_reports
from .renaming import listed
from .repositories import Repository
from .stock_processors import StockProcessor, our_clip_settings, pixel_settings, read_stock_processor, stock_files

Wrapped = tuple[HubEncoderForVideoClassification, HubEncoderVideoProcessor]

_IMAGE_MODEL_FRAMES = 8
_FREE_SETTINGS = {"num_frames", "image_size", "classifier_dropout", "label_smoothing", "view_merging", "problem_type"}
_ANY_PICTURE_SIZE = ("dinov2", "dinov2_with_registers", "swin", "resnet", "convnext", "vjepa2")


def stock_type(config: Settings) -> str | None:
    """The model type in a repository's config, if it is one that can be wrapped."""
    model_type = config.get("model_type") or ("timm_wrapper" if "pretrained_cfg" in config else None)
    return model_type if model_type in TOWERS else None


def unsupported_model(name: object, model_type: object) -> CheckpointError:
    return CheckpointError(
        f"{name} is a {model_type} model. Supported are our own five, the video models TimeSformer, VideoMAE, ViViT, "
        "V-JEPA 2 and VideoPrism, the video-text and image-text models X-CLIP, CLIP and SigLIP, and the image models "
        "DINOv2, ViT, Swin, ResNet, ConvNeXt and those of timm."
    )


def read_hub_model(repository: Repository) -> Wrapped:
    """In float32 on the CPU."""
    saved = AutoConfig.from_pretrained(repository.source, trust_remote_code=False, **repository.hub_options)
    config = stock_config_of(saved.to_dict())
    tower = tower_class(config.model_type, config.architectures)
    with without_load_reports():  # they would list the heads that an encoder leaves behind
        stock, report = getattr(transformers, tower.auto_class).from_pretrained(
            repository.source,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
            **tower.options(config) | repository.hub_options,
        )
    if missing := report["missing_keys"]:
        raise CheckpointError(f"it lacks the weights {listed(missing)}.")
    return _wrapped(stock, repository, None, None)


def wrap_stock_model(
    stock: PreTrainedModel, processor: StockProcessor | None, tokenizer: PreTrainedTokenizerBase | None
) -> Wrapped:
    """The result shares the weights of the caller's model, which stays as it is."""
    if stock.config.model_type not in TOWERS:
        raise unsupported_model(stock.name_or_path or "This", stock.config.model_type)
    shared = {id(tensor): tensor for tensor in (*stock.parameters(), *stock.buffers())}
    own = copy.deepcopy(stock, shared)
    own.config.architectures = [type(stock).__name__]
    tower = tower_class(own.config.model_type, own.config.architectures)
    if not issubclass(tower, ClassifierTower | ImageTextTower | TimmTower):
        own = own.base_model
    if tower.options(own.config):
        own.pooler = None
    if processor is None and not stock.name_or_path:
        raise ValueError("Pass this model's own processor too, as video_processor or image_processor.")
    return _wrapped(own, Repository(stock.name_or_path) if stock.name_or_path else None, processor, tokenizer)


def _wrapped(
    stock: PreTrainedModel,
    repository: Repository | None,
    stock_processor: StockProcessor | None,
    tokenizer: PreTrainedTokenizerBase | None,
) -> Wrapped:
    head = getattr(stock, "classifier", None)  # which the tower takes out
    tower = tower_class(stock.config.model_type, stock.config.architectures)(stock)
    files_from = repository if stock_processor is None else None
    if stock_processor is None:
        assert repository is not None
        stock_processor = read_stock_processor(repository, is_for_video=stock.config.model_type in VIDEO_TYPES)
    pixels = pixel_settings(stock_processor)

    config = _config_for(tower, pixels["crop_size"], repository)
    with torch.device("meta"):
        model = HubEncoderForVideoClassification(config)
    model.hub_encoder.tower = tower
    if isinstance(head, Linear):
        model.classifier = head
    if repository is not None:
        model.trained_on = TrainingRecord.load(repository.source, **repository.hub_options)
    if isinstance(tower, ImageTextTower):
        model.tokenizer = tokenizer or _read_tokenizer(repository)

    clips: Settings = {"frame_stride": usual_stride(config.num_frames)} | our_clip_settings(stock_processor)
    if isinstance(tower, ClassifierTower):
        clips["stock_files"] = stock_files(stock_processor, files_from)
    model.loaded_processor = processor = HubEncoderVideoProcessor(**clips | pixels | {"num_frames": config.num_frames})
    return model.eval(), processor


def _config_for(tower: Tower, image_size: int | list[int], repository: Repository | None) -> HubEncoderConfig:
    stock = tower.stock.config
    settings: dict[str, Any] = {"head": "none"}
    if isinstance(tower, ClassifierTower):
        names = [stock.id2label[index] for index in range(stock.num_labels)]
        settings = {"head": "linear", "problem_type": stock.problem_type} | label_settings(names)
    elif isinstance(tower, ImageTextTower):
        settings = {"head": "text"} | label_settings(label_names("kinetics-400"))
    provenance = repository.provenance() if repository else {}
    settings |= {
        name: provenance.get(name) or getattr(stock, name, None) for name in ("weights_license", "weights_origin")
    }
    private = ("_name_or_path", "id2label", "label2id", "label_names", "auto_map")
    vision = getattr(stock, "vision_config", stock)
    return HubEncoderConfig(
        stock_config={name: value for name, value in stock.to_dict().items() if name not in private},
        hidden_size=tower.width,
        num_frames=getattr(vision, "num_frames", None) or getattr(vision, "frames_per_clip", _IMAGE_MODEL_FRAMES),
        image_size=image_size,
        **settings,
    )


def _read_tokenizer(repository: Repository | None) -> PreTrainedTokenizerBase | None:
    """None where there is none, since features and training need none."""
    if repository is None or repository.file("tokenizer_config.json") is None:
        return None
    return AutoTokenizer.from_pretrained(repository.source, trust_remote_code=False, **repository.hub_options)


def with_settings(
    model: HubEncoderForVideoClassification, processor: HubEncoderVideoProcessor, settings: Settings, to_train: bool
) -> HubEncoderVideoProcessor:
    """Changes the model's config in place, and gives the processor that goes with it."""
    config, model_type = model.config, model.config.stock_settings["model_type"]
    overrides, clips = split_settings(type(model), settings)
    overrides = {name: value for name, value in overrides.items() if value != getattr(config, name)}
    refuse_idle(overrides, sorted(overrides.keys() - _FREE_SETTINGS), "a stock model")
    is_fixed = {
        "num_frames": model_type != "vjepa2" and (model_type in VIDEO_TYPES or model_type.startswith("xclip")),
        "image_size": model_type not in _ANY_PICTURE_SIZE,
    }
    for name in overrides.keys() & is_fixed.keys():
        if is_fixed[name]:
            raise ValueError(f"This {model.architecture_name} model takes only {name}={getattr(config, name)}.")
    if to_train and config.is_stock_classifier and (changed := settings.keys() & {"image_size", *PIXEL_SETTINGS}):
        raise ValueError(f"A stock classifier is saved with its own processor, so {min(changed)} cannot change.")
    margin = processor.shortest_edge / min(config.picture_size)
    config.update(overrides)
    config.check()
    resized = {"shortest_edge": round(margin * min(config.picture_size))}
    return processor.replace(**config.processor_settings() | resized | clips)
