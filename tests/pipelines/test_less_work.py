"""What the model is spared on long video, and how a device is fed."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import pipeline

from hf_video_models import VideoTrainer, classify_videos, load_model, load_video_dataset, recipe_for, search_videos
from hf_video_models.encoders.adapters import _HeadEncoder
from hf_video_models.jobs import video_scores
from hf_video_models.models.base import feeding
from hf_video_models.models.base.clip_encoder import ModelEncoder
from tests.support.commands import hf_video
from tests.support.tiny import save_colour_judge
from tests.support.videos import COLOURS, coloured_frames, write_encoded


@pytest.fixture
def batches(monkeypatch):
    """The sizes of the batches that reach a model."""
    sizes = []
    for encoder in (ModelEncoder, _HeadEncoder):
        monkeypatch.setattr(
            encoder, "_encode", lambda self, clips, run=encoder._encode: sizes.append(len(clips)) or run(self, clips)
        )
    return sizes


@pytest.mark.parametrize("batch_size", [None, 1, 3])
@pytest.mark.parametrize("lengths", [(150, 11, 97, 143), (3,), (9, 12), (201,)], ids=str)
def test_a_merged_timeline_looks_closely_only_at_changes(lengths, batch_size, batches):
    labels = list(COLOURS) * 2
    frames = np.concatenate([coloured_frames(labels[index], index, count) for index, count in enumerate(lengths)])
    timeline = pipeline("video-timeline", model=save_colour_judge("judge"), batch_size=batch_size)
    dense, dense_calls = timeline(frames, merge=True, coarse=False), sum(batches)
    coarse, coarse_calls = timeline(frames, merge=True), sum(batches) - dense_calls
    assert [one | {"score": None} for one in coarse] == [one | {"score": None} for one in dense]
    for estimate, exact in zip(coarse, dense, strict=True):
        if exact["end"] - exact["start"] > 3:  # a brief entry's score rests on a clip or two
            assert estimate["score"] == pytest.approx(exact["score"], abs=0.02)
    assert coarse_calls <= dense_calls / 4 + 2 * len(lengths)


@pytest.mark.parametrize("length", [5, 6, 8])
def test_a_merged_timeline_finds_a_brief_event_wherever_it_falls(length):
    timeline, found = pipeline("video-timeline", model=save_colour_judge("judge")), 0
    for before in range(40, 49):
        parts = ("red", before), ("blue", length), ("red", 40)
        frames = np.concatenate([coloured_frames(label, 0, count) for label, count in parts])
        dense, coarse = ([one["label"] for one in timeline(frames, merge=True, coarse=flag)] for flag in (False, True))
        assert coarse == dense
        found += "blue" in dense
    assert found


def test_unchanged_pictures_are_not_run_again(tiny, batches):
    still = coloured_frames("red", 0, 1).repeat(80, axis=0)
    frames = np.concatenate([still, coloured_frames("blue", 1, 8), still])
    extract = pipeline("video-feature-extraction", model=tiny("video_swin"))
    features = extract(frames)["features"]
    assert (len(features), sum(batches)) == (21, 3)
    torch.testing.assert_close(features[-1], extract(still[:8])["features"][0])


@pytest.mark.parametrize(("has_event", "is_run_again"), [(False, False), (True, True)])
def test_a_merged_timeline_ignores_noise_but_not_a_small_event(has_event, is_run_again, tiny, batches):
    frames = (100 + np.random.default_rng(0).integers(-2, 3, (120, 32, 40, 3))).astype(np.uint8)
    frames[60:70, 14:17, 18:21] += np.uint8(60 * has_event)
    pipeline("video-timeline", model=tiny("video_swin"))(frames, merge=True)
    assert (sum(batches) > 1) == is_run_again


@pytest.mark.download
def test_search_with_a_fine_step_goes_coarse_first(batches):
    video = write_encoded("red.mp4", coloured_frames("red", 0, 150), fps=30)
    search_videos("microsoft/xclip-base-patch32", "red", video, step_seconds=0.25)
    assert sum(batches) <= 20 / 3


def test_the_batch_is_halved_when_memory_runs_out(tiny, video, batches, monkeypatch):
    command = "classify", video, "--model", tiny("video_swin"), "--protocol", "paper", "--json"
    expected, encode, room = hf_video(*command, "--batch-size", 5).json(), _HeadEncoder._encode, 3
    assert batches == [5, 5, 2]

    def cramped(encoder, clips):
        if len(clips) > room:
            raise torch.OutOfMemoryError
        return encode(encoder, clips)

    monkeypatch.setattr(_HeadEncoder, "_encode", cramped)
    assert hf_video(*command).json()[0]["predictions"] == [pytest.approx(one) for one in expected[0]["predictions"]]
    assert batches[3:] == [3] * 4
    room = 0
    assert "One clip does not fit" in hf_video(*command, status=1).err


def test_several_readers_keep_the_order(tiny, clips, monkeypatch):
    loaded = load_model(tiny("video_swin"))
    expected = list(classify_videos(*loaded, clips))
    monkeypatch.setattr(video_scores, "reading_threads", lambda _: 5)
    assert list(classify_videos(*loaded, clips)) == expected


@pytest.mark.parametrize(
    ("cores", "on_a_cpu", "with_an_accelerator"), [(1, 0, 0), (2, 0, 1), (16, 4, 15), (96, 16, 16)]
)
def test_readers_follow_the_machine(cores, on_a_cpu, with_an_accelerator, monkeypatch):
    monkeypatch.setattr(feeding.os, "process_cpu_count", lambda: cores)
    assert (feeding.spare_cores(False), feeding.spare_cores(True)) == (on_a_cpu, with_an_accelerator)
    recipe = recipe_for("video-classification", use_cpu=True)
    arguments, workers = recipe.training_arguments("out"), on_a_cpu if sys.platform == "linux" else 0
    assert arguments.dataloader_num_workers == workers
    assert arguments.dataloader_multiprocessing_context == ("fork" if workers else None)
    assert recipe.training_arguments("out", is_stream=True).dataloader_num_workers == 0
    assert recipe.updated(dataloader_num_workers=3).training_arguments("out").dataloader_num_workers == 3


def test_grey_levels_are_normalised_on_the_device(tiny, clips):
    model, processor = load_model(tiny("video_swin"), device="cpu")
    trainer = VideoTrainer(model, train_dataset=load_video_dataset(clips)["train"], processing_class=processor)
    rows = [trainer.train_dataset[0] | {"seed": 1}]
    expected = trainer._prepare_inputs(trainer.data_collator(rows))["pixel_values"]
    trainer._batching = trainer.data_collator.batching = replace(trainer._batching, sends_grey_levels=True)
    batch = trainer.data_collator(rows)
    assert batch["pixel_values"].dtype == torch.uint8
    torch.testing.assert_close(trainer._prepare_inputs(batch)["pixel_values"], expected)
