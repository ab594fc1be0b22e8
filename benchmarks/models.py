"""Each model's own forward pass and training step."""

import copy
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain

import torch
from transformers import Trainer, TrainingArguments

from benchmarks.measuring import Cells, Job, floor_seconds, peak_tensor_mib, print_table, side_by_side
from benchmarks.peers import Peer, in_onnxruntime, in_openvino, in_pytorch, make_pair, precisions
from hf_video_models import (
    CSWinTTConfig,
    CSWinTTForObjectTracking,
    SelfDetrConfig,
    SelfDetrForTemporalActionDetection,
    use_fast_mode,
    use_runtime,
)
from hf_video_models.models.base.feature_files import Features
from hf_video_models.models.base.pretrained import VideoPreTrainedModel

# Model, batch, frames, size, and the published G multiply-adds of one clip.
Case = tuple[str, int, int, int, float | None]
USUAL: list[Case] = [
    ("Video Swin-T", 1, 32, 224, 87.9),
    ("Video Swin-B", 1, 32, 224, 281.6),
    ("TimeSformer-B", 1, 8, 224, 196),
    ("MTV-B", 1, 32, 224, 375),
]
# Shapes that the code was not tuned on: padded windows, a batch, a long clip and a large picture.
LARGE: list[Case] = [
    ("Video Swin-T", 1, 16, 288, None),
    ("Video Swin-B", 4, 8, 160, None),
    ("TimeSformer-B", 1, 24, 160, None),
    ("TimeSformer-B", 1, 4, 384, None),
]
# For the slower sections: model, frames and size.
USUAL_CLIPS = [("Video Swin-T", 32, 224), ("TimeSformer-B", 8, 224)]
OTHER_CLIPS = [("Video Swin-T", 16, 288), ("TimeSformer-B", 12, 160)]
_TRACKER_WORK = 18.5
_RUNTIMES = ("openvino", "torch")
# Of the logits, against ours in PyTorch's float32.
TOLERANCES = {"float32": 1e-4, "bfloat16": 0.1}


def ours_in(model: VideoPreTrainedModel, precision: str, runtime: str) -> VideoPreTrainedModel:
    return use_runtime(use_fast_mode(copy.deepcopy(model), precision), runtime)


@torch.no_grad()
def inference_rows(case: Case, all_peers: bool, rounds: int) -> Iterator[Cells]:
    name, batch, frames, size, work = case
    pair, clips = make_pair(name, frames, size), torch.randn(batch, frames, 3, size, size)
    expected, converted = pair.ours(clips).logits, in_openvino(pair.peer, clips) if pair.peer else {}
    for precision in precisions():
        models = [ours_in(pair.ours, precision, runtime) for runtime in _RUNTIMES]
        peers = {"OpenVINO": converted[precision], "PyTorch": in_pytorch(pair.peer, precision)} if pair.peer else {}
        if pair.peer and all_peers:
            peers["compiled"] = in_pytorch(pair.peer, precision, compiled=True)
            peers |= {"onnxruntime": in_onnxruntime(pair.peer, clips)} if precision == "float32" else {}
        jobs: list[Job] = [partial(lambda model: model(clips).logits, model) for model in models]
        jobs += [partial(peer, clips) for peer in peers.values()]
        for job in jobs:
            torch.testing.assert_close(torch.as_tensor(job()).float(), expected, atol=TOLERANCES[precision], rtol=0)
        fast, plain, *theirs = side_by_side(*jobs, rounds=rounds, warm_up=False)
        listed = ", ".join(f"{runtime} {seconds:.2f}" for runtime, seconds in zip(peers, theirs, strict=True))
        floor = floor_seconds(work * batch) if work and precision == "float32" else ""
        lead = min(theirs) / min(fast, plain) if theirs else ""
        yield [name, f"{batch} x {frames} x {size}", precision, fast, plain, listed, lead, floor]


@torch.no_grad()
def other_rows() -> Iterator[Cells]:
    tracker, frame = CSWinTTForObjectTracking(CSWinTTConfig()).eval(), torch.randint(256, (360, 640, 3)).byte()
    processor = tracker.video_processor_class()
    state = processor.start(tracker, frame, (300, 150, 60, 60))
    steps = [partial(processor.step, ours_in(tracker, "float32", runtime), state, frame) for runtime in _RUNTIMES]
    yield ["CSWinTT", "one frame", "float32", *side_by_side(*steps, rounds=15), "", "", floor_seconds(_TRACKER_WORK)]

    detector = SelfDetrForTemporalActionDetection(SelfDetrConfig()).eval()
    detect = partial(detector.video_processor_class().detect, video=Features(torch.randn(1600, 2048)), step_seconds=1.0)
    runs = [partial(detect, ours_in(detector, "float32", runtime), threshold=0) for runtime in _RUNTIMES]
    yield ["Self-DETR", "1,600 steps", "float32", *side_by_side(*runs, rounds=5), "", "", ""]


def inference(large: bool, all_peers: bool) -> None:
    rows = chain.from_iterable(
        inference_rows(case, all_peers, 3 if large else 5) for case in (LARGE if large else USUAL)
    )
    columns = ("model", "input", "precision", "OpenVINO (s)", "PyTorch (s)", "peer (s)", "speed-up", "floor (s)")
    print_table("Forward pass", columns, rows if large else chain(rows, other_rows()))


class _PeerForTrainer(torch.nn.Module):
    def __init__(self, peer: Peer) -> None:
        super().__init__()
        self.peer = peer

    def forward(self, pixel_values: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"loss": torch.nn.functional.cross_entropy(self.peer(pixel_values), labels)}


def training_row(name: str, frames: int, size: int = 224, with_peer: bool = True, **settings: str) -> Cells:
    """A Trainer's step with AdamW. Activation memory is what the forward pass holds for the backward pass."""
    pair, batch = (
        make_pair(name, frames, size, **settings),
        {"pixel_values": torch.randn(1, frames, 3, size, size), "labels": torch.tensor([1])},
    )
    models = [pair.ours.train(), *([_PeerForTrainer(pair.peer).train()] if with_peer and pair.peer else [])]

    def step(trainer: Trainer) -> None:
        trainer.current_gradient_accumulation_steps = 1
        trainer.training_step(trainer.model, dict(batch))
        trainer.create_optimizer().step()
        trainer.model.zero_grad()

    with tempfile.TemporaryDirectory() as scratch:
        trainers = [Trainer(model, TrainingArguments(scratch, use_cpu=True, report_to="none")) for model in models]
        seconds = side_by_side(
            *(partial(step, trainer) for trainer in trainers), rounds=2 if with_peer else 1, warm_up=with_peer
        )
    memory = " / ".join(f"{peak_tensor_mib(partial(model, **batch)) / 1024:.2f}" for model in models)
    against = [seconds[1], seconds[1] / seconds[0]] if with_peer else ["", ""]
    return [", ".join([name, *settings.values()]), f"{frames} x {size}", seconds[0], *against, memory]


def training(large: bool, all_peers: bool) -> None:
    def rows() -> Iterator[Cells]:
        if large:
            yield from (training_row(*case) for case in OTHER_CLIPS)
            yield training_row("TimeSformer-B", 96, with_peer=False)
            yield from (
                training_row("TimeSformer-B", frames, with_peer=False, attention_type="joint_space_time")
                for frames in (8, 16)
            )
        else:
            yield from (training_row(*case) for case in USUAL_CLIPS)

    print_table(
        "Training step",
        ("model", "input", "ours (s)", "peer (s)", "speed-up", "activations, ours / peer (GiB)"),
        rows(),
    )
