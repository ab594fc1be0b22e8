"""Where in a clip a classifier found its answer."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms
from torchvision.utils import make_grid

from ..encoders.adapters import encoder_for_head, head_of
from ..files.outputs import output_file
from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import label_scores, top_labels
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import LabelScore
from ..models.mtv.mtv_rollout import mtv_rollout
from ..models.timesformer.timesformer_rollout import timesformer_rollout
from ..video.drawing import draw_heat
from ..video.reader import Video
from ..video.writing import WRITABLE_SUFFIXES, write_video

_ROLLOUTS: dict[str, Callable[..., list[torch.Tensor]]] = {"time_sformer": timesformer_rollout, "mtv": mtv_rollout}
_STRIP_SUFFIXES = (".png", ".jpg")
_STRIP_FRAMES = 8
_OVERLAY_SECONDS = 3
_CELLS_PER_SIDE = 14


@dataclass(frozen=True)
class Explanation:
    """`frames` are the uint8 clip that the model saw, and `heat` (frames, height, width) sums to 1."""

    predictions: list[LabelScore]
    frames: torch.Tensor
    heat: torch.Tensor

    def save(self, path: str | os.PathLike) -> None:
        """As an overlay video, or as a strip of frames above their overlays."""
        check_explanation_file(path)
        overlay = draw_heat(self.frames, self.heat)
        with output_file(path) as staged:
            if staged.suffix.lower() in WRITABLE_SUFFIXES:
                write_video(staged, overlay, max(len(overlay) / _OVERLAY_SECONDS, 1))
            else:
                shown = torch.linspace(0, len(overlay) - 1, min(_STRIP_FRAMES, len(overlay))).round().long()
                plain = transforms.resize(self.frames[shown], list(overlay.shape[-2:]))
                transforms.to_pil_image(make_grid(torch.cat([plain, overlay[shown]]), len(shown))).save(staged)


def check_explanation_file(path: str | os.PathLike) -> None:
    if Path(path).suffix.lower() not in (*WRITABLE_SUFFIXES, *_STRIP_SUFFIXES):
        raise ValueError(
            f"The output's name ends in one of {', '.join(WRITABLE_SUFFIXES + _STRIP_SUFFIXES)}, unlike {path}."
        )


def explain(
    model: VideoPreTrainedModel, processor: VideoProcessor, video: Video, *, top_k: int = 5, **settings: Any
) -> Explanation:
    """Show where in a clip a classifier found the video's best label, as `hf-video explain` does.

    Of several views, the one that speaks most for the label is explained. TimeSformer and MTV are explained by
    attention rollout, and other classifiers by gradients.

    Args:
        top_k: how many labels the result's `predictions` has.
        settings: those of the processor, such as `start_seconds`.

    Example:
        >>> model, processor = load_model("my_model")
        >>> explanation = explain(model, processor, "clip.mp4")
        >>> explanation.save("why.png")
        >>> round(float(explanation.heat.sum()), 3)
        1.0
    """
    config, labels = model.config, head_of(model).labels
    pixel_values = processor([video], **settings)["pixel_values"].to(model.device)
    views, verdict = pixel_values.reshape(-1, *pixel_values.shape[-4:]), None
    clip = views[0]
    if len(views) > 1:
        with torch.no_grad():
            pooled = encoder_for_head(model, processor)(views)
            verdict = model(features=pooled[None], return_dict=True).logits[0]
            by_view = label_scores(model(features=pooled[:, None], return_dict=True).logits, config)
        clip = views[by_view[:, verdict.argmax()].argmax()]
    rollout, has_stages = _ROLLOUTS.get(config.model_type), config.model_type == "video_swin"
    with torch.enable_grad():
        pixels = clip[None].clone().requires_grad_()
        output = model(pixels, output_attentions=bool(rollout), output_hidden_states=has_stages, return_dict=True)
        watched = output.hidden_states[1:] if has_stages else [pixels]
        if rollout:
            watched = [*output.attentions, *(output.temporal_attentions or ())]
        logits = output.logits[0]
        verdict = logits.detach() if verdict is None else verdict
        (logits[verdict.argmax()] - (logits.mean() if len(logits) > 1 else 0)).backward(inputs=watched)
    heats = rollout(config, output, clip) if rollout else list(map(_evidence if has_stages else _sensitivity, watched))

    size = (len(clip), *clip.shape[2:])
    resized = [functional.interpolate(heat[None, None], size, mode="trilinear")[0, 0] for heat in heats]
    heat = torch.stack([part / part.sum().clamp(min=1e-30) for part in resized]).mean(0)
    mean, std = torch.tensor([processor.image_mean, processor.image_std])[..., None, None]
    frames = ((clip.cpu() * std + mean) * 255).round().clamp(0, 255).to(torch.uint8)
    frames = frames.flip(1) if processor.channel_order == "bgr" else frames
    return Explanation(top_labels(label_scores(verdict, config), labels, top_k), frames, heat.cpu())


def _sensitivity(pixels: torch.Tensor) -> torch.Tensor:
    """How strongly the answer depends on each cell of a frame. It needs nothing from inside the model."""
    assert pixels.grad is not None
    return functional.adaptive_avg_pool2d(pixels.grad[0].float().abs().mean(1), _CELLS_PER_SIDE)


def _evidence(stage: torch.Tensor) -> torch.Tensor:
    """To first order, how far the answer would move if each token were an average one."""
    assert stage.grad is not None
    tokens = stage.detach().float()
    return ((tokens - tokens.mean((1, 2, 3), keepdim=True)) * stage.grad).sum(-1)[0].abs()
