"""The classification head, the merging of test views, and the losses."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.nn import functional
from transformers.utils import ModelOutput, can_return_tuple

from ..layers.linear import Linear
from .base_config import ClassifierConfig
from .encoder_output import Tensors, pooled_features
from .pretrained import MODEL_PLACEHOLDER, VideoPreTrainedModel
from .results import LabelScore
from .view_batches import real_views


@dataclass
class VideoClassifierOutput(ModelOutput):
    """With several views, hidden states and maps have one row for each view of each video."""

    loss: torch.Tensor | None = None
    logits: torch.Tensor | None = None
    head_logits: torch.Tensor | None = None
    hidden_states: Tensors | None = None
    attentions: Tensors | None = None
    temporal_attentions: Tensors | None = None
    cross_attentions: Tensors | None = None


class VideoClassifier(VideoPreTrainedModel):
    """A clip encoder, which is the base model, under a linear layer called `classifier`."""

    task = hub_tag = "video-classification"
    parameter_roles = {"backbone": r"^(?!.*classifier\.)"}
    limits = (
        "It always answers with its own labels, also for footage that shows none of them. By default it sees a "
        "short clip for about each 10 seconds of a video, and at most 16 clips."
    )
    classifier: Linear

    def encoder_module(self) -> VideoPreTrainedModel:
        return self.base_model

    @property
    def has_strong_features(self) -> bool:
        """Whether its features are so good that fine-tuning at the usual rates would spoil them."""
        return False

    @property
    def head_blocks(self) -> list[int]:
        """The widths of the parts of `head_features`. Any after the first may be only noise for the labels at hand."""
        return [self.config.pooled_size]

    def head_features(self, clips: torch.Tensor) -> torch.Tensor:
        """What the head reads of each clip."""
        return pooled_features(self.base_model, clips)

    def require_head(self) -> None:
        """Raise if it can give no labels yet."""

    def prepare_to_learn_labels(self) -> None:
        """Called before it gets a head for a data set's labels."""

    def usage_example(self) -> str:
        return f"""from transformers import pipeline

classify = pipeline("video-classification", model="{MODEL_PLACEHOLDER}", trust_remote_code=True)
print(classify("video.mp4"))"""

    @can_return_tuple
    def forward(
        self,
        pixel_values: torch.Tensor | None = None,
        labels: torch.Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        features: torch.Tensor | None = None,
        view_counts: torch.Tensor | None = None,
        **text_inputs: None,
    ) -> VideoClassifierOutput:
        """
        Args:
            pixel_values: (batch, frames, channels, height, width), or (batch, views, frames, ...).
            labels: class indices (batch,); or (batch, labels), as probabilities or, for a multi-label model, flags.
            features: instead of pixels, their `head_features`: (batch, views, width).
            view_counts: (batch,), where videos have different numbers of views. Further views are padding. Without
                an axis for views, `pixel_values` then holds the views of all videos, one video after another.
            text_inputs: peft's classification wrapper passes `input_ids` and the like, all None.
        """
        if unknown := [name for name, value in text_inputs.items() if value is not None]:
            raise TypeError(f"A video classifier takes no {unknown[0]}.")
        if pixel_values is None:
            if features is None:
                raise ValueError("Pass pixel_values, as the model's video processor makes them.")
            is_real = None if view_counts is None else real_views(view_counts, features.shape[1])
            return VideoClassifierOutput(**self.classify(features.to(self.dtype), labels, is_real))
        has_views = pixel_values.ndim == 6
        is_real = None if view_counts is None else real_views(view_counts, pixel_values.shape[1] if has_views else None)
        clips = pixel_values
        if has_views:
            clips = pixel_values.flatten(0, 1) if is_real is None else pixel_values[is_real]
        wishes = (
            output_hidden_states,
            output_attentions,
            self.config.output_hidden_states,
            self.config.output_attentions,
        )
        if any(wishes):
            encoded = self.base_model(clips, output_hidden_states, output_attentions, return_dict=True)
            pooled = encoded.pooler_output
            extras: dict = {name: value for name, value in encoded.items() if isinstance(value, tuple)}
        else:
            pooled, extras = self.head_features(clips).to(self.dtype), {}  # a runtime gives float32
        if is_real is None:
            by_video = pooled.unflatten(0, (pixel_values.shape[0], -1))
        else:
            by_video = pooled.new_zeros(*is_real.shape, pooled.shape[-1]).index_put((is_real,), pooled)
        return VideoClassifierOutput(**self.classify(by_video, labels, is_real), **extras)

    def classify(
        self, pooled: torch.Tensor, labels: torch.Tensor | None = None, is_real: torch.Tensor | None = None
    ) -> dict:
        """The output's `logits` and `loss`, from pooled features (batch, views, width)."""
        logits = self.classifier(functional.dropout(pooled, self.config.classifier_dropout, self.training))
        return self.score(logits, labels, is_real)

    def score(self, view_logits: torch.Tensor, labels: torch.Tensor | None, is_real: torch.Tensor | None) -> dict:
        logits = merge_views(view_logits, self.config, is_real)
        if _is_regression(self.config):
            logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
            logits = logits * self.config.target_std + self.config.target_mean
        return {"logits": logits, "loss": None if labels is None else classification_loss(logits, labels, self.config)}


def merge_views(logits: torch.Tensor, config: ClassifierConfig, is_real: torch.Tensor | None = None) -> torch.Tensor:
    """From (batch, views, labels) to logits whose softmax, or sigmoid, is the merged score of the real views."""
    if logits.shape[1] == 1:
        return logits[:, 0]
    shares = torch.ones_like(logits[..., :1]) if is_real is None else is_real[..., None].to(logits)
    shares = shares / shares.sum(1, keepdim=True)

    def log_mean(log_scores: torch.Tensor) -> torch.Tensor:
        return (log_scores + shares.log()).logsumexp(1)

    if config.view_merging == "logits" or _is_regression(config):
        return (logits * shares).sum(1)
    if config.problem_type == "multi_label_classification":
        return log_mean(functional.logsigmoid(logits)) - log_mean(functional.logsigmoid(-logits))
    return log_mean(logits.log_softmax(-1))


def classification_loss(
    logits: torch.Tensor, labels: torch.Tensor, config: ClassifierConfig, class_weights: torch.Tensor | None = None
) -> torch.Tensor:
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    labels = labels.to(logits.device)
    class_weights = None if class_weights is None else class_weights.to(logits.device)
    if _is_regression(config):
        if config.label_smoothing:
            raise ValueError("label_smoothing is for classes, but this model does regression.")
        return functional.mse_loss(logits, labels.to(logits.dtype).reshape_as(logits)) / config.target_std**2
    if labels.shape == logits.shape:
        labels = labels.to(logits.dtype)
        # Rows that sum to one are soft labels, as from mixup. Stock models would take them for multi-label.
        if config.problem_type is None and not torch.allclose(labels.sum(-1), labels.new_ones(()), atol=1e-2):
            config.problem_type = "multi_label_classification"
    elif labels.is_floating_point() or labels.numel() != len(logits):
        raise ValueError(
            f"labels must be integers of shape ({len(logits)},) or have shape {tuple(logits.shape)}, "
            f"got {labels.dtype} {tuple(labels.shape)}."
        )
    elif config.problem_type == "multi_label_classification":
        labels = functional.one_hot(labels.flatten().long(), logits.shape[-1]).to(logits.dtype)
    else:
        labels = labels.flatten().long()
    if config.problem_type == "multi_label_classification":
        smoothed = labels + config.label_smoothing * (0.5 - labels)
        return functional.binary_cross_entropy_with_logits(logits, smoothed, pos_weight=class_weights)
    if class_weights is None:
        return functional.cross_entropy(logits, labels, label_smoothing=config.label_smoothing)
    # PyTorch's own weighting divides by the batch's weights, which cancels them in small batches. It would also weight
    # the smoothing, and so pull every video towards the rare classes.
    shares = labels if labels.is_floating_point() else functional.one_hot(labels, logits.shape[-1])
    targets = shares * class_weights
    return functional.cross_entropy(logits, targets.lerp(targets.mean(-1, keepdim=True), config.label_smoothing))


def _is_regression(config: ClassifierConfig) -> bool:
    return config.problem_type == "regression" or (config.problem_type is None and config.num_labels == 1)


def label_scores(logits: torch.Tensor, config: ClassifierConfig) -> torch.Tensor:
    """What the stock pipeline reports for these logits."""
    if config.problem_type == "regression":
        return logits.float()
    return (
        logits.float().sigmoid() if config.problem_type == "multi_label_classification" else logits.float().softmax(-1)
    )


def top_labels(scores: torch.Tensor, labels: Sequence[str], count: int) -> list[LabelScore]:
    best, indices = scores.topk(min(count, len(scores)))
    return [
        {"label": labels[index], "score": score} for score, index in zip(best.tolist(), indices.tolist(), strict=True)
    ]
