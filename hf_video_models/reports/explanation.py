"""Where in a clip a classifier found its answer."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms

from ..encoders.adapters import encoder_for_head, head_of
from ..files.outputs import output_file
from ..models.base.base_processor import VideoProcessor
from ..models.base.classification import label_scores, top_labels
from ..models.base.clip_processor import ClipProcessor, crop_regions
from ..models.base.pretrained import VideoPreTrainedModel
from ..models.base.results import LabelScore
from ..models.mtv.mtv_rollout import mtv_rollout
from ..models.timesformer.timesformer_rollout import timesformer_rollout
from ..video.reader import Video, VideoReader, opened
from ..video.writing import WRITABLE_SUFFIXES, write_video
from .heat_pictures import Region, heat_overlays, panel_size, sheet

_ROLLOUTS: dict[str, Callable[..., list[torch.Tensor]]] = {"time_sformer": timesformer_rollout, "mtv": mtv_rollout}
_STRIP_SUFFIXES = (".png", ".jpg")
_STRIP_FRAMES = 4
_OVERLAY_SECONDS = 3
_CELLS_PER_SIDE = 14


@dataclass(frozen=True)
class Explanation:
    """`frames` are the uint8 clip that the model saw, and `heat` (frames, height, width) sums to 1.

    `pictures` are the whole frames at the `times`, made small, and the clip is their `region`.
    """

    predictions: list[LabelScore]
    frames: torch.Tensor
    heat: torch.Tensor
    pictures: torch.Tensor
    times: list[float]
    region: Region

    def save(self, path: str | os.PathLike) -> None:
        """As a video of the frames beside their overlays, or as a strip of frames above them."""
        check_explanation_file(path)
        overlays, best = heat_overlays(self.pictures, self.heat, self.region), self.predictions[0]
        plain, title = list(zip(self.pictures, self.times, strict=True)), f"{best['label']}  {best['score']:.2f}"
        with output_file(path) as staged:
            if staged.suffix.lower() in WRITABLE_SUFFIXES:
                sheets = (sheet([[one, (overlay, None)]], title) for one, overlay in zip(plain, overlays, strict=True))
                write_video(staged, map(transforms.pil_to_tensor, sheets), max(len(plain) / _OVERLAY_SECONDS, 1))
            else:
                shown = torch.linspace(0, len(plain) - 1, min(_STRIP_FRAMES, len(plain))).round().long().tolist()
                sheet([[plain[index] for index in shown], [(overlays[index], None) for index in shown]], title).save(
                    staged
                )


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
    processor = processor.replace(**settings)
    with opened(video, processor.source_fps) as reader:
        return _explained(model, cast(ClipProcessor, processor), reader, top_k)


def _explained(model: VideoPreTrainedModel, processor: ClipProcessor, reader: VideoReader, top_k: int) -> Explanation:
    config, labels = model.config, head_of(model).labels
    pixel_values = processor([reader])["pixel_values"].to(model.device)
    views, verdict = pixel_values.reshape(-1, *pixel_values.shape[-4:]), None
    view = 0
    if len(views) > 1:
        with torch.no_grad():
            pooled = encoder_for_head(model, processor)(views)
            verdict = model(features=pooled[None], return_dict=True).logits[0]
            by_view = label_scores(model(features=pooled[:, None], return_dict=True).logits, config)
        view = int(by_view[:, verdict.argmax()].argmax())
    clip = views[view]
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
    settings, picture_size = processor.settings(), (reader.height, reader.width)
    indices = processor.frame_indices(reader)[view // settings.crops_per_clip]
    pictures = reader.frames_at(indices, partial(transforms.resize, size=panel_size(*picture_size)))
    region = crop_regions(picture_size, settings)[view % settings.crops_per_clip]
    predictions = top_labels(label_scores(verdict, config), labels, top_k)
    return Explanation(predictions, frames, heat.cpu(), pictures, reader.timestamps_at(indices).tolist(), region)


def _sensitivity(pixels: torch.Tensor) -> torch.Tensor:
    """How strongly the answer depends on each cell of a frame. It needs nothing from inside the model."""
    assert pixels.grad is not None
    return functional.adaptive_avg_pool2d(pixels.grad[0].float().abs().mean(1), _CELLS_PER_SIDE)


def _evidence(stage: torch.Tensor) -> torch.Tensor:
    """To first order, how far the answer would move if each token were an average one."""
    assert stage.grad is not None
    tokens = stage.detach().float()
    return ((tokens - tokens.mean((1, 2, 3), keepdim=True)) * stage.grad).sum(-1)[0].abs()
