"""Our models beside the peers that are on PyPI, with the same weights, in each runtime that a user could set up."""

import copy
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torchvision.models import video
from transformers import TimesformerConfig, TimesformerForVideoClassification

from hf_video_models import MTVConfig, MTVForVideoClassification, convert_checkpoint, load_model
from hf_video_models.checkpoints.quiet import without_weight_bars
from hf_video_models.extras import import_without_telemetry
from hf_video_models.models.base.base_processor import VideoProcessor
from hf_video_models.models.base.pretrained import VideoPreTrainedModel
from hf_video_models.runtimes.graphs import core

# From clips to logits.
Classifier = Callable[[torch.Tensor], torch.Tensor]

_OPENVINO_TYPES = {"float32": "f32", "bfloat16": "bf16"}


def precisions() -> list[str]:
    """A processor without bfloat16 would only emulate it, for minutes."""
    return list(_OPENVINO_TYPES) if "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else ["float32"]


class Peer(nn.Module):
    """torchvision's or transformers' model, on our layout of clips."""

    def __init__(self, model: nn.Module, library: str) -> None:
        super().__init__()
        self.model, self.library = model, library

    def forward(self, clips: torch.Tensor) -> torch.Tensor:
        return self.model(clips.transpose(1, 2)) if self.library == "torchvision" else self.model(clips).logits


@dataclass
class Pair:
    ours: VideoPreTrainedModel
    processor: VideoProcessor
    peer: Peer | None  # None where it is not on PyPI


@without_weight_bars()
def make_pair(name: str, frames: int = 8, size: int = 224, **settings: str) -> Pair:
    torch.manual_seed(0)
    if name == "MTV-B":
        model = MTVForVideoClassification(MTVConfig()).eval()
        return Pair(_as_if_trained(model), model.video_processor_class(), None)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "peer")
        if name == "TimeSformer-B":
            config = TimesformerConfig(num_frames=frames, image_size=size, num_labels=400, **settings)
            stock = _as_if_trained(TimesformerForVideoClassification(config))
            stock.save_pretrained(source)
            peer = Peer(stock, "transformers")
        else:
            make = {"Video Swin-T": video.swin3d_t, "Video Swin-B": video.swin3d_b}[name]
            peer = Peer(_as_if_trained(make()), "torchvision")
            torch.save(peer.model.state_dict(), source)
        ours, processor = load_model(convert_checkpoint(source, Path(scratch, "ours"), num_frames=frames), device="cpu")
        # Off the file that is about to be deleted.
        ours.load_state_dict({key: tensor.clone() for key, tensor in ours.state_dict().items()}, assign=True)
    return Pair(ours, processor, peer.eval())


@torch.no_grad()
def _as_if_trained[Model: nn.Module](model: Model) -> Model:
    """A runtime would drop a new model's biases of zero and gains of one."""
    for parameter in model.parameters():
        if parameter.min() == parameter.max():
            parameter.add_(0.02 * torch.randn_like(parameter))
    return model


def in_openvino(peer: Peer, clips: torch.Tensor) -> dict[str, Classifier]:
    """By precision. It is converted with a static shape, which is the fastest way that we found."""
    with warnings.catch_warnings(action="ignore"):
        graph = import_without_telemetry("openvino").convert_model(torch.export.export(peer, (clips,)))
    graph.reshape(list(clips.shape))

    def compiled(hint: str) -> Classifier:
        options = {"INFERENCE_PRECISION_HINT": hint, "INFERENCE_NUM_THREADS": torch.get_num_threads()}
        model = core().compile_model(graph, "CPU", options)
        return lambda clips: torch.from_numpy(model(clips.numpy())[0])

    return {precision: compiled(_OPENVINO_TYPES[precision]) for precision in precisions()}


def in_onnxruntime(peer: Peer, clips: torch.Tensor) -> Classifier:
    """In float32: its CPU kernels have no bfloat16."""
    import onnxruntime

    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(peer, (clips,), path := Path(scratch, "peer.onnx"), input_names=["clips"], verbose=False)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # which would slow whoever is next
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda clips: torch.from_numpy(session.run(None, {"clips": clips.numpy()})[0])


def in_pytorch(peer: Peer, precision: str, *, compiled: bool = False) -> Classifier:
    dtype = getattr(torch, precision)
    model = peer if dtype == torch.float32 else copy.deepcopy(peer).to(dtype)
    run = torch.compile(model, dynamic=False) if compiled else model
    return lambda clips: run(clips.to(dtype)).float()
