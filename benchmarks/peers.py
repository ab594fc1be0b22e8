"""Our models beside the peers that are on PyPI, with the same weights."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torchvision.models import video
from transformers import TimesformerConfig, TimesformerForVideoClassification

from hf_video_models import MTVConfig, MTVForVideoClassification, convert_checkpoint, load_model
from hf_video_models.checkpoints.quiet import without_weight_bars


@dataclass
class Pair:
    ours: Any
    processor: Any
    peer: Any  # None where it is not on PyPI
    peer_name: str

    def peer_logits(self, clips: torch.Tensor, peer: Any = None) -> torch.Tensor:
        peer = self.peer if peer is None else peer
        return peer(clips.transpose(1, 2)) if self.peer_name == "torchvision" else peer(clips).logits


@without_weight_bars()
def make_pair(name: str, frames: int = 8, size: int = 224, **settings: Any) -> Pair:
    torch.manual_seed(0)
    if name == "MTV-B":
        model = MTVForVideoClassification(MTVConfig()).eval()
        return Pair(model, model.video_processor_class(), None, "")
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "peer")
        if name == "TimeSformer-B":
            peer, peer_name = (
                TimesformerForVideoClassification(
                    TimesformerConfig(num_frames=frames, image_size=size, num_labels=400, **settings)
                ),
                "transformers",
            )
            peer.save_pretrained(source)
        else:
            peer, peer_name = {"Video Swin-T": video.swin3d_t, "Video Swin-B": video.swin3d_b}[name](), "torchvision"
            torch.save(peer.state_dict(), source)
        model, processor = load_model(
            convert_checkpoint(source, Path(scratch, "ours"), num_frames=frames), device="cpu"
        )
        model.load_state_dict(
            {key: tensor.clone() for key, tensor in model.state_dict().items()}, assign=True
        )  # off the deleted file
    return Pair(model, processor, peer.eval(), peer_name)
