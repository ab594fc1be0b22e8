"""Each model's own forward pass and training step, in float32."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import torch
from transformers import Trainer, TrainingArguments

from benchmarks.measuring import floor_seconds, peak_tensor_mib, print_table, side_by_side
from benchmarks.peers import Pair, make_pair
from hf_video_models import CSWinTTConfig, CSWinTTForObjectTracking, SelfDetrConfig, SelfDetrForTemporalActionDetection

# Model, batch, frames, size, and the published G multiply-adds of one clip.
Case = tuple[str, int, int, int, float | None]
USUAL: list[Case] = [
    ("Video Swin-T", 1, 32, 224, 87.9),
    ("Video Swin-B", 1, 32, 224, 281.6),
    ("TimeSformer-B", 1, 8, 224, 196),
    ("MTV-B", 1, 32, 224, 375),
]
LARGE: list[Case] = [
    ("Video Swin-T", 8, 8, 224, None),
    ("Video Swin-T", 1, 16, 448, None),
    ("TimeSformer-B", 8, 8, 224, 196),
    ("TimeSformer-B", 1, 16, 448, None),
    ("TimeSformer-B", 1, 96, 224, None),
]
_TRACKER_WORK = 18.5


@torch.no_grad()
def inference_row(
    name: str, batch: int, frames: int, size: int, work: float | None, compiled: bool, rounds: int
) -> list[Any]:
    pair, clips = make_pair(name, frames, size), torch.randn(batch, frames, 3, size, size)
    jobs = [lambda: pair.ours(clips).logits]
    if pair.peer is not None:
        jobs += [partial(pair.peer_logits, clips, peer) for peer in (pair.peer, *[torch.compile(pair.peer)] * compiled)]
    outputs = [job() for job in jobs]
    for output in outputs[1:]:
        torch.testing.assert_close(output, outputs[0], atol=1e-4, rtol=0)
    ours, *peers = side_by_side(*jobs, rounds=rounds, warm_up=False)
    against = (
        [f"{pair.peer_name} " + ", compiled ".join(f"{one:.2f}" for one in peers), min(peers) / ours]
        if peers
        else ["", ""]
    )
    memory = " / ".join(f"{peak_tensor_mib(job):.0f}" for job in jobs[: 2 if rounds > 1 else 1])
    return [name, f"{batch} x {frames} x {size}", ours, *against, floor_seconds(work * batch) if work else "", memory]


@torch.no_grad()
def other_rows() -> Iterator[list[Any]]:
    tracker, frame = (
        CSWinTTForObjectTracking(CSWinTTConfig()).eval(),
        torch.randint(256, (360, 640, 3), dtype=torch.uint8),
    )
    processor = tracker.video_processor_class()
    step = partial(processor.step, tracker, processor.start(tracker, frame, (300, 150, 60, 60)), frame)
    yield [
        "CSWinTT",
        "one frame",
        *side_by_side(step, rounds=15),
        "",
        "",
        floor_seconds(_TRACKER_WORK),
        f"{peak_tensor_mib(step):.0f}",
    ]
    detect = partial(SelfDetrForTemporalActionDetection(SelfDetrConfig()).eval(), torch.randn(16, 128, 2048))
    yield ["Self-DETR", "16 windows", *side_by_side(detect, rounds=9), "", "", "", f"{peak_tensor_mib(detect):.0f}"]


def inference(large: bool, compiled: bool) -> None:
    rows = (
        inference_row(*case, compiled=compiled and not large, rounds=1 if large else 3)
        for case in (LARGE if large else USUAL)
    )
    columns = (
        "model",
        "batch x frames x size",
        "ours (s)",
        "peer (s)",
        "speed-up",
        "floor (s)",
        "peak tensors, ours / peer (MiB)",
    )
    print_table("Forward pass", columns, rows if large else chain(rows, other_rows()))


class _PeerForTrainer(torch.nn.Module):
    def __init__(self, pair: Pair) -> None:
        super().__init__()
        self.peer, self._logits = pair.peer, pair.peer_logits

    def forward(self, pixel_values: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"loss": torch.nn.functional.cross_entropy(self._logits(pixel_values), labels)}


def training_row(name: str, frames: int, with_peer: bool = True, **settings: Any) -> list[Any]:
    """A Trainer's step with AdamW. Activation memory is what the forward pass holds for the backward pass."""
    pair, batch = (
        make_pair(name, frames, **settings),
        {"pixel_values": torch.randn(1, frames, 3, 224, 224), "labels": torch.tensor([1])},
    )
    models = [pair.ours.train(), *[_PeerForTrainer(pair).train()] * with_peer]

    def step(trainer: Any) -> None:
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
    return [", ".join([name, *settings.values()]), frames, seconds[0], *against, memory]


def training(large: bool, compiled: bool) -> None:
    def rows() -> Iterator[list[Any]]:
        if large:
            yield training_row("TimeSformer-B", 96, with_peer=False)
            yield from (
                training_row("TimeSformer-B", frames, False, attention_type="joint_space_time") for frames in (8, 16)
            )
        else:
            yield from (training_row(name, frames) for name, frames in (("Video Swin-T", 32), ("TimeSformer-B", 8)))

    print_table(
        "Training step",
        ("model", "frames", "ours (s)", "peer (s)", "speed-up", "activations, ours / peer (GiB)"),
        rows(),
    )
