"""From a loaded model to the `ClipEncoder` and the `Head` that other code works with."""

from collections.abc import Sequence

import torch

from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import VideoClassifier, label_scores
from ..models.base.clip_encoder import ClipEncoder, Head, ModelEncoder
from ..models.base.clip_settings import ClipSettings
from ..models.base.pretrained import VideoPreTrainedModel


def encoder_of(model: VideoPreTrainedModel, processor: VideoProcessor[ClipSettings], **settings: object) -> ClipEncoder:
    """`settings` override the processor's."""
    if (module := model.encoder_module()) is None:
        raise ValueError("Features come from a classifier, or from a detector with a backbone.")
    return ModelEncoder(module, processor.settings(**settings))


def head_of(model: VideoPreTrainedModel) -> Head:
    if not isinstance(model, VideoClassifier):
        raise ValueError(f"Labels for a clip come from a classifier, not from a {model.config.model_type} model.")
    return _ClassifierHead(model)


class _ClassifierHead:
    def __init__(self, model: VideoClassifier) -> None:
        self._model, config = model, model.config
        self.labels: Sequence[str] = [config.id2label[index] for index in range(config.num_labels)]
        self.is_multi_label = config.problem_type == "multi_label_classification"

    @torch.no_grad()
    def __call__(self, features: torch.Tensor) -> torch.Tensor:
        logits = self._model(features=features[None].to(self._model.device), return_dict=True).logits[0]
        return label_scores(logits, self._model.config).cpu()
