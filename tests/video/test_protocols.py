"""Each code base's frames, crops and pixels."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchvision.models.video import Swin3D_T_Weights

from hf_video_models import MTVVideoProcessor, TimeSformerVideoProcessor, VideoReader, VideoSwinVideoProcessor
from hf_video_models.checkpoints.video_swin_layouts import TORCHVISION_SETTINGS
from hf_video_models.models.base.clip_processor import clip_indices
from hf_video_models.video.conventions import CONVENTIONS
from hf_video_models.video.resizing import resize_like_opencv
from tests.support.videos import numbered_frames, numbers_of

SWIN, TIMESFORMER, MTV = (
    kind(protocol="paper") for kind in (VideoSwinVideoProcessor, TimeSformerVideoProcessor, MTVVideoProcessor)
)


def blank(length, fps=30):
    return VideoReader(np.zeros((length, 2, 2, 3), np.uint8), fps=fps)


def noise(height, width, frames=1):
    return np.random.default_rng(0).integers(0, 256, (frames, height, width, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("processor", "changes", "length", "starts"),
    [
        (SWIN, {}, 300, [29, 88, 148, 207]),
        (SWIN, {}, 63, [0, 0, 0, 0]),
        (SWIN, {"convention": "mmaction2"}, 300, [0, 79, 158, 237]),
        (SWIN, {"convention": "mmaction2", "num_clips": 1}, 300, [118]),
        (SWIN, {"protocol": "single"}, 300, [118]),
        (SWIN, TORCHVISION_SETTINGS, 300, [2 * int(118 * k / 11) for k in range(12)]),
        (TIMESFORMER, {"convention": "mmaction2"}, 300, [37]),
        (TIMESFORMER, {"num_clips": 4}, 300, [0, 11, 22, 33]),
        (MTV, {}, 300, [0, 78, 157, 236]),
        (MTV, {"num_clips": 1}, 301, [118]),
    ],
)
def test_where_clips_start(processor, changes, length, starts):
    assert processor.frame_indices(blank(length), **changes)[:, 0].tolist() == starts


def test_frames_within_a_clip():
    assert TIMESFORMER.frame_indices(blank(300)).tolist() == [[0, 36, 72, 109, 145, 182, 218, 255]]
    assert TIMESFORMER.frame_indices(blank(600, 60))[0, -1] == 511
    assert TIMESFORMER.frame_indices(blank(100)).tolist() == [[0, 36, 72, 99, 99, 99, 99, 99]]
    assert MTV.frame_indices(blank(5), num_frames=4)[0].tolist() == [0, 2, 4, 1]
    assert SWIN.frame_indices(blank(100, 60), num_frames=3)[0].tolist() == [11, 13, 15]
    assert SWIN.frame_indices(blank(100, 60), num_frames=3, protocol="single").tolist() == [[45, 49, 53]]
    assert SWIN.frame_indices(blank(90), num_frames=3, protocol="single", start_seconds=1, end_seconds=2).tolist() == [
        [42, 44, 46]
    ]
    for length in (1, 21, 45, 300):
        size = (length - 1) / 8
        expected = [(round(size * i) + round(size * (i + 1))) // 2 for i in range(8)]
        assert TIMESFORMER.frame_indices(blank(length), sampling="segments").tolist() == [expected]


@given(
    st.integers(1, 3000), st.floats(1, 240), st.integers(1, 40), st.integers(1, 40), st.integers(1, 6),
    st.sampled_from(sorted(CONVENTIONS)), st.sampled_from(["spread", "single", "paper"]),
    st.sampled_from(["strided", "segments"]), st.booleans(),
)  # fmt: skip
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
def test_sampling_stays_in_range_and_in_order(
    length, fps, frames, stride, clips, convention, protocol, sampling, training
):
    chosen = SWIN.settings(
        num_frames=frames,
        frame_stride=stride,
        num_clips=clips,
        convention=convention,
        protocol=protocol,
        sampling=sampling,
    )
    indices = clip_indices(blank(length, fps), chosen, np.random.default_rng(0) if training else None)
    assert indices.shape == (1 if training else clips, frames)
    assert 0 <= indices.min() <= indices.max() < length
    is_authors = protocol == "paper" and sampling == "strided" and not training
    may_loop = is_authors and CONVENTIONS[convention].loops and length < frames * stride * max(1, round(fps / 30))
    assert may_loop or (np.diff(indices) >= 0).all()


@given(*[st.integers(1, 90)] * 4)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
def test_resize_equals_opencv(height, width, new_height, new_width):
    picture = noise(height, width)[0]
    ours = resize_like_opencv(torch.from_numpy(picture).permute(2, 0, 1), (new_height, new_width))
    assert np.array_equal(ours.permute(1, 2, 0), cv2.resize(picture, (new_width, new_height)))


def views(processor, frames, **changes):
    return processor(frames, num_frames=1, num_clips=1, **changes)["pixel_values"][0, :, 0].permute(0, 2, 3, 1).numpy()


def test_video_swin_pixels():
    frames = noise(240, 320)
    resized = (cv2.resize(frames[0], (299, 224)) - np.array([123.675, 116.28, 103.53])) / [58.395, 57.12, 57.375]
    np.testing.assert_allclose(views(SWIN, frames), [resized[:, left : left + 224] for left in (0, 37, 74)], atol=1e-5)


def test_timesformer_pixels():
    frames = noise(322, 240)
    normalised = (torch.from_numpy(frames).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225
    resized = torch.nn.functional.interpolate(normalised, (300, 224), mode="bilinear")[0].permute(1, 2, 0).numpy()
    expected = np.array([resized[top : top + 224] for top in (0, 38, 76)])
    np.testing.assert_allclose(views(TIMESFORMER, frames), expected, atol=1e-5)
    np.testing.assert_allclose(views(TIMESFORMER, frames, channel_order="bgr"), expected[..., ::-1], atol=1e-5)
    assert CONVENTIONS["timesformer"].crop_corners((224, 299), (224, 224), 3) == [(0, 0), (0, 38), (0, 75)]


def test_mtv_pixels():
    frames = noise(256, 341)
    scaled = frames[0] / 127.5 - 1
    np.testing.assert_allclose(
        views(MTV, frames), [scaled[16:240, left : left + 224] for left in (0, 59, 117)], atol=1e-6
    )
    assert CONVENTIONS["mtv"].crop_corners((256, 341), (224, 224), 1) == [(16, 58)]
    picture = torch.from_numpy(noise(100, 133)[0]).permute(2, 0, 1)
    assert CONVENTIONS["mtv"].resized_size((100, 133), (256, 256)) == (256, 340)
    exact = torch.nn.functional.interpolate(picture[None].double(), (256, 340), mode="bilinear")[0]
    lost = exact - CONVENTIONS["mtv"].resize(picture, (256, 340))
    assert -0.01 < lost.min() < lost.max() < 1.01
    assert lost.mean() == pytest.approx(0.5, abs=0.02)
    assert CONVENTIONS["mtv"].resize(torch.full((3, 37, 51), 201, dtype=torch.uint8), (256, 352)).unique().tolist() == [
        201
    ]


@pytest.mark.parametrize("size", [(240, 320), (361, 243), (256, 454)])
def test_torchvisions_preset(size):
    frames = torch.from_numpy(noise(*size, frames=2)).permute(0, 3, 1, 2).contiguous()
    ours = SWIN(frames, do_sample_frames=False, **TORCHVISION_SETTINGS)["pixel_values"][0]
    torch.testing.assert_close(ours, Swin3D_T_Weights.DEFAULT.transforms()(frames).transpose(0, 1), atol=1e-5, rtol=0)


def test_batches_views_and_random_clips(video):
    processor = VideoSwinVideoProcessor(
        num_frames=4, crop_size=[48, 64], shortest_edge=48, image_mean=0, image_std=1 / 255
    )
    assert processor([video, numbered_frames(1)])["pixel_values"].shape == (2, 4, 3, 48, 64)
    assert processor(list(numbered_frames(9)), protocol="paper")["pixel_values"].shape == (1, 12, 4, 3, 48, 64)
    assert numbers_of(processor(video)["pixel_values"][0]) == [21, 23, 25, 27]
    drawn = [numbers_of(processor(video, training=True)["pixel_values"][0]) for _ in range(5)]
    assert len({clip[0] for clip in drawn}) > 1
    assert all(np.diff(clip).tolist() == [2, 2, 2] for clip in drawn)


@pytest.mark.parametrize("name", CONVENTIONS)
@pytest.mark.parametrize("size", [(37, 51), (256, 455)])
def test_a_part_of_a_resize_is_that_of_the_whole(name, size):
    frame, resize = torch.randint(256, (3, 144, 200), dtype=torch.uint8), CONVENTIONS[name].resize
    assert torch.equal(resize(frame, size, (slice(5, 30), slice(9, 40))), resize(frame, size)[:, 5:30, 9:40])


@pytest.mark.parametrize("shape", [(1080, 1920), (97, 131)])
def test_timesformers_resize_is_pytorchs(shape):
    frame = torch.randint(256, (3, *shape), dtype=torch.uint8)
    expected = torch.nn.functional.interpolate(frame[None].float(), (256, 455), mode="bilinear")[0]
    # A position past 1,024 is rounded to a ten-thousandth of a pixel, and not every build rounds it alike.
    torch.testing.assert_close(CONVENTIONS["timesformer"].resize(frame, (256, 455)), expected, atol=0.05, rtol=0)
