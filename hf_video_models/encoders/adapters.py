"""From a loaded model to the `ClipEncoder` and the `Head` that other code works with."""

from collections.abc import Sequence
from functools import cached_property

import torch

from ..files.fingerprints import fingerprint
from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import VideoClassifier, label_scores
from ..models.base.clip_encoder import ClipEncoder, Head, ModelEncoder
from ..models.base.clip_settings import ClipSettings
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.hub_encoder.modeling_hub_encoder import HubEncoderForVideoClassification


def encoder_of(model: VideoPreTrainedModel, processor: VideoProcessor[ClipSettings], **settings: object) -> ClipEncoder:
    """`settings` override the processor's."""
    if (module := model.encoder_module()) is None:
        raise ValueError("Features come from a classifier, or from a detector with a backbone.")
    return ModelEncoder(module, processor.settings(**settings))


def encoder_for_head(
    model: VideoPreTrainedModel, processor: VideoProcessor[ClipSettings], **settings: object
) -> ClipEncoder:
    """The one whose features `head_of(model)` takes. They can hold more than the pooled ones."""
    return _HeadEncoder(_classifier(model), processor.settings(**settings))


def head_of(model: VideoPreTrainedModel, labels: Sequence[str] | None = None, template: str | None = None) -> Head:
    """A video-text model can score any `labels`, each put into the `template`."""
    classifier = _classifier(model)
    if labels is not None or template is not None or reads_words(model):
        return _TextHead(text_model(model), labels, template or "{}")
    classifier.require_head()
    return _ClassifierHead(classifier)


def gives_labels(model: VideoPreTrainedModel) -> bool:
    """Whether `head_of` has a head for it."""
    return isinstance(model, VideoClassifier) and getattr(model.config, "head", None) != "none"


def reads_words(model: VideoPreTrainedModel) -> bool:
    return isinstance(model, HubEncoderForVideoClassification) and model.config.head == "text"


def text_model(model: VideoPreTrainedModel) -> HubEncoderForVideoClassification:
    if not (isinstance(model, HubEncoderForVideoClassification) and reads_words(model)):
        raise ValueError(
            f"This {model.architecture_name} model cannot read words. Your own labels and search need a video-text "
            "model, such as microsoft/xclip-base-patch32."
        )
    return model


def _classifier(model: VideoPreTrainedModel) -> VideoClassifier:
    if not isinstance(model, VideoClassifier):
        raise ValueError(f"Labels for a clip come from a classifier, not from a {model.config.model_type} model.")
    return model


def _own_labels(model: VideoClassifier) -> list[str]:
    return [model.config.id2label[index] for index in range(model.config.num_labels)]


class _HeadEncoder(ModelEncoder):
    def __init__(self, model: VideoClassifier, settings: ClipSettings) -> None:
        super().__init__(model.base_model, settings)
        self._model, self.width = model, sum(model.head_blocks)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(super().fingerprint, self.width)

    def _encode(self, clips: torch.Tensor) -> torch.Tensor:
        return self._model.head_features(clips)


class _ClassifierHead:
    def __init__(self, model: VideoClassifier) -> None:
        self._model = model
        self.labels: Sequence[str] = _own_labels(model)
        self.is_multi_label = model.config.problem_type == "multi_label_classification"

    @torch.no_grad()
    def __call__(self, features: torch.Tensor) -> torch.Tensor:
        logits = self._model(features=features[None].to(self._model.device), return_dict=True).logits[0]
        return label_scores(logits, self._model.config).cpu()


class _TextHead:
    """It encodes its labels once."""

    is_multi_label = False

    @torch.no_grad()
    def __init__(self, model: HubEncoderForVideoClassification, labels: Sequence[str] | None, template: str) -> None:
        if "{}" not in template:
            raise ValueError(f"The template needs {{}} where the label goes, got {template!r}.")
        self._model = model
        self.labels: Sequence[str] = _own_labels(model) if labels is None else labels
        self._texts = model.text_features(self.labels, template)

    @torch.no_grad()
    def __call__(self, features: torch.Tensor) -> torch.Tensor:
        logits = self._model.text_logits(features[None].to(self._texts), self._texts)[0]
        return logits.float().mean(0).softmax(-1).cpu()
