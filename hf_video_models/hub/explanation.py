"""Where in a clip a classifier found its answer."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from torchvision.transforms.v2 import functional as transforms
from torchvision.utils import make_grid

from ..models.common.classification import top_labels
from ..video.drawing import draw_heat
from ..video.outputs import staged_file
from ..video.writing import WRITABLE_SUFFIXES, write_video
from .attention_rollout import mtv_rollout, timesformer_rollout

_ROLLOUTS = {"time_sformer": timesformer_rollout, "mtv": mtv_rollout}
_STRIP_SUFFIXES = (".png", ".jpg")
_STRIP_FRAMES = 8
_OVERLAY_SECONDS = 3


@dataclass(frozen=True)
class Explanation:
    """`frames` are the uint8 clip that the model saw, and `heat` (frames, height, width) sums to 1."""

    predictions: list[dict[str, Any]]
    frames: torch.Tensor
    heat: torch.Tensor

    def save(self, path: str | os.PathLike) -> None:
        """As an overlay video, or as a strip of frames above their overlays."""
        check_explanation_file(path)
        overlay = draw_heat(self.frames, self.heat)
        with staged_file(path) as staged:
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


def explain(model: Any, processor: Any, video: Any, *, top_k: int = 5, **settings: Any) -> Explanation:
    """For the best label: attention rollout for TimeSformer and MTV, and gradients for Video Swin."""
    config = model.config
    one_view = {"protocol": "single", "num_clips": 1, "num_crops": 1, "num_frames": config.num_frames}
    clip = processor([video], **settings | one_view)["pixel_values"][0].to(model.device)
    rollout = _ROLLOUTS.get(config.model_type)
    with torch.enable_grad():
        output = model(
            clip[None].requires_grad_(),
            output_attentions=bool(rollout),
            output_hidden_states=not rollout,
            return_dict=True,
        )
        watched = [*output.attentions, *(output.temporal_attentions or ())] if rollout else output.hidden_states[1:]
        logits = output.logits[0]
        (logits.max() - (logits.mean() if len(logits) > 1 else 0)).backward(inputs=watched)
    heats = rollout(config, output, clip) if rollout else [_evidence(stage) for stage in watched]

    size = (len(clip), *clip.shape[2:])
    resized = [functional.interpolate(heat[None, None], size, mode="trilinear")[0, 0] for heat in heats]
    heat = torch.stack([part / part.sum().clamp(min=1e-30) for part in resized]).mean(0)
    mean, std = torch.tensor([processor.image_mean, processor.image_std])[..., None, None]
    frames = ((clip.cpu() * std + mean) * 255).round().clamp(0, 255).to(torch.uint8)
    frames = frames.flip(1) if processor.channel_order == "bgr" else frames
    return Explanation(top_labels(output.logits[0].detach(), config, top_k), frames, heat.cpu())


def _evidence(stage: torch.Tensor) -> torch.Tensor:
    """To first order, how far the answer would move if each token were an average one."""
    assert stage.grad is not None
    tokens = stage.detach().float()
    return ((tokens - tokens.mean((1, 2, 3), keepdim=True)) * stage.grad).sum(-1)[0].abs()
