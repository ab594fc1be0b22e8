import io
import json
import tracemalloc
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from hf_video_models import VideoError, VideoReader
from hf_video_models.video import frame_index
from hf_video_models.video.decoder import Decoder
from tests.support.awkward import colour_error, drawn_number
from tests.support.shared import REFERENCE
from tests.support.videos import COLOURS, numbered_frames, numbers_of, write_encoded

AWKWARD = REFERENCE / "awkward"
EXPECTED = json.loads((AWKWARD / "expected.json").read_text())
OPEN_GOP = {"x264-params": "open-gop=1:keyint=12:bframes=3:b-adapt=0:scenecut=0"}
MPEG = {"g": "12", "bf": "2", "qmax": "3"}
ENCODINGS = {
    "closed.mp4": {},
    "open.mp4": {"options": OPEN_GOP},
    "refresh.mp4": {"options": {"x264-params": "intra-refresh=1:keyint=8:scenecut=0"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "open.mkv": {"options": OPEN_GOP},
    "open.ts": {"options": OPEN_GOP},
    "h264.avi": {},
    "h264.flv": {},
    "raw.h264": {},
    "mpeg4.avi": {"codec": "mpeg4", "options": MPEG},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": MPEG},
    "wmv2.wmv": {"codec": "wmv2", "options": {"g": "12", "qmax": "3"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "12"}},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "keyint=12:log-level=none"}},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_awkward_files(name):
    expected = EXPECTED[name]
    if expected.get("error"):
        with pytest.raises(VideoError, match=name):
            VideoReader(AWKWARD / name)
        return
    with VideoReader(AWKWARD / name) as reader:
        assert (len(reader), reader.width, reader.height) == (expected["frames"], expected["width"], expected["height"])
        assert reader.duration_seconds == pytest.approx(expected["duration"], abs=0.01)
        if "timestamps" in expected:
            assert reader.timestamps_at(range(len(reader))).tolist() == pytest.approx(expected["timestamps"], abs=1e-3)
        for index in reversed(range(len(reader))):
            frame = reader.frames_at([index])[0]
            assert drawn_number(frame) == expected["first_index"] + index
            assert colour_error(frame, expected.get("greyscale", False)) <= 8


@pytest.mark.parametrize("name", ENCODINGS)
def test_seeking_equals_decoding_in_order(name, tmp_path):
    reader = VideoReader(write_encoded(tmp_path / name, numbered_frames(50, width=96), **ENCODINGS[name]))
    in_order = torch.stack(list(reader))
    assert numbers_of(in_order) == list(range(50))
    assert reader.fps == pytest.approx(25)

    @given(st.lists(st.integers(0, 49), max_size=6))
    @settings(max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    def check(indices):
        assert torch.equal(reader.frames_at(indices), in_order[indices])

    check()


@pytest.mark.parametrize("options", [None, OPEN_GOP])
def test_a_long_mp4_is_indexed_from_its_header(options, tmp_path, monkeypatch):
    path = write_encoded(tmp_path / "long.mp4", numbered_frames(2100), options=options)
    monkeypatch.delattr(frame_index, "scan_packets")
    reader = VideoReader(path)
    assert (len(reader), reader.duration_seconds) == (2100, pytest.approx(84))
    for index in (2099, *range(1030, 1000, -1), 0):
        assert numbers_of(reader.frames_at([index])) == [index]


def test_only_the_needed_frames_are_decoded(tmp_path, monkeypatch):
    reader = VideoReader(write_encoded(tmp_path / "a.mp4", numbered_frames(600)))
    decode, fed = Decoder.decode, []
    monkeypatch.setattr(
        Decoder, "decode", lambda self, packets, *rest: decode(self, (fed.append(1) or one for one in packets), *rest)
    )
    assert numbers_of(reader.frames_at([590, 300])) == [590, 300]
    assert len(fed) < 60


def test_memory_does_not_grow_while_iterating(tmp_path):
    reader = VideoReader(write_encoded(tmp_path / "a.mp4", numbered_frames(1500)))
    tracemalloc.start()
    assert sum(1 for _ in reader) == 1500
    assert tracemalloc.get_traced_memory()[1] < 20 * 48 * 64 * 3
    tracemalloc.stop()


@pytest.mark.parametrize("name", ["closed.mp4", "raw.h264"])
def test_reads_can_be_interleaved(name, tmp_path):
    reader = VideoReader(write_encoded(tmp_path / name, numbered_frames(30)))
    seen = [(numbers_of([frame]), numbers_of(reader.frames_at([29 - index]))) for index, frame in enumerate(reader)]
    assert seen == [([index], [29 - index]) for index in range(30)]


class Pipe(io.RawIOBase):
    def __init__(self, data):
        self.read = io.BytesIO(data).read


def test_every_kind_of_video(video, server, tmp_path):
    data, frames = video.read_bytes(), numbered_frames(50)
    server.files["v.mp4"] = data
    (tmp_path / "frames").mkdir()
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / "frames" / f"img{index + 1}.PNG")
    for stray in (".DS_Store", "._img1.PNG", "notes.txt", "cover.png"):
        (tmp_path / "frames" / stray).write_text("stray")
    (tmp_path / "odd: 100%d.mp4").write_bytes(data)
    tensor = torch.from_numpy(frames).permute(0, 3, 1, 2)
    files = [
        str(video),
        video,
        "odd: 100%d.mp4",
        f"{server.url}/v.mp4",
        data,
        io.BytesIO(data),
        Pipe(data),
        tmp_path / "frames",
    ]
    items = [{"path": str(video), "bytes": None}, {"path": "gone.mp4", "bytes": data}]
    with zipfile.ZipFile("videos.zip", "w") as archive:
        archive.writestr("v.mp4", data)
    items.append({"path": "zip://v.mp4::videos.zip", "bytes": None})
    pictures = [frames, frames / 255, tensor, list(tensor), list(frames), [Image.fromarray(frame) for frame in frames]]
    for source in files + items + pictures:
        with VideoReader(source) as reader:
            picked = reader.frames_at([41, 9, 9, 10])
        assert (len(reader), picked.shape, picked.dtype) == (50, (4, 3, 48, 64), torch.uint8)
        assert numbers_of(picked) == [41, 9, 9, 10]
        assert picked[0, :, 40, 10].tolist() == pytest.approx(COLOURS["red"], abs=6)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_display_matrix(turns, mirrored, tmp_path):
    frames = numbered_frames(3)
    path = write_encoded(
        tmp_path / "a.mp4", frames, prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored)
    )
    expected = np.rot90(frames[2], turns)[:, :: -1 if mirrored else 1]
    shown = VideoReader(path).frames_at([2])[0].permute(1, 2, 0).numpy()
    assert np.abs(shown.astype(int) - expected).mean() < 5


@pytest.mark.parametrize(("aspect", "width"), [(Fraction(3, 2), 96), (Fraction(226, 225), 64)])
def test_pixel_aspect(aspect, width, tmp_path):
    path = write_encoded(
        tmp_path / "a.mp4",
        numbered_frames(2),
        prepare=lambda stream: setattr(stream.codec_context, "sample_aspect_ratio", aspect),
    )
    assert VideoReader(path).frames_at([0]).shape == (1, 3, 48, width)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
@pytest.mark.parametrize("colour", [(200, 60, 50), (60, 180, 75), (128, 128, 128)])
def test_hdr_gives_the_natural_colour(transfer, colour, tmp_path):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * to_bt2020 @ (np.array(colour) / 255) ** 2.4
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ (0.2627, 0.6780, 0.0593) / 1000) ** (1 / 1.2 - 1)
        signal = np.where(
            scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
        )

    def tag(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    frames = np.broadcast_to((signal * 255).round().astype(np.uint8), (2, 32, 32, 3))
    path = write_encoded(tmp_path / "hdr.mp4", frames, pixels="yuv420p10le", prepare=tag)
    assert VideoReader(path).frames_at([0])[0, :, 16, 16].tolist() == pytest.approx(colour, abs=12)


def test_interlaced_video_is_not_combed(tmp_path):
    frames = np.full((4, 64, 64, 3), 30, dtype=np.uint8)
    frames[:, ::2] = 220
    path = write_encoded(tmp_path / "fields.mp4", frames, options={"x264-params": "tff=1", "crf": "5"})
    assert VideoReader(path).frames_at([1]).float().std() < 3


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_a_cut_file_is_an_error(name, tmp_path):
    frames = np.random.default_rng(0).integers(0, 255, (40, 48, 64, 3), dtype=np.uint8)
    path = write_encoded(tmp_path / name, frames, muxer={"movflags": "faststart"} if name == "a.mp4" else None)
    with av.open(str(path)) as container:
        between_packets = [packet.pos for packet in container.demux() if packet.size][20]
    data = path.read_bytes()
    for length in [len(data) // 2 + 1] + [between_packets] * (name != "a.ts"):
        path.write_bytes(data[:length])
        with pytest.raises(VideoError, match=f"{name}.*truncated"):
            VideoReader(path)


def test_damage_in_the_middle_is_an_error(tmp_path):
    frames = np.random.default_rng(0).integers(0, 255, (30, 96, 96, 3), dtype=np.uint8)
    path = write_encoded(tmp_path / "a.mp4", frames)
    with av.open(str(path)) as container:
        packet = [packet for packet in container.demux() if packet.is_keyframe][1]
    data = bytearray(path.read_bytes())
    data[packet.pos + 100 : packet.pos + packet.size] = bytes(packet.size - 100)
    reader = VideoReader(bytes(data))
    with pytest.raises(VideoError, match="damaged"):
        reader.frames_at([13])
    assert torch.equal(reader.frames_at([26]), VideoReader(path).frames_at([26]))


def test_a_playlist_opens_nothing_else(video, server, tmp_path):
    server.files["part.ts"] = write_encoded(tmp_path / "part.ts", numbered_frames(5)).read_bytes()
    scripts = {
        "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{server.url}/part.ts\n#EXT-X-ENDLIST\n",
        "local.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\npart.ts\n#EXT-X-ENDLIST\n",
        "concat.mp4": "ffconcat version 1.0\nfile part.ts\n",
        "notes.txt": "Just some text.\n" * 500,
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(text)
        with pytest.raises(VideoError, match=name):
            VideoReader(name)
    assert server.requests == []


def test_bad_input_names_its_cause(video, server, tmp_path):
    server.files["cut.mp4"], server.promised["cut.mp4"] = b"x" * 10, 99
    (tmp_path / "mixed").mkdir()
    for name in ("left_1.png", "right_1.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / "mixed" / name)
    causes = [
        ("missing.mp4", "No such file"),
        (tmp_path, "no numbered pictures"),
        (tmp_path / "mixed", "several series"),
        (f"{server.url}/gone.mp4?key=secret", r"gone\.mp4: there is no file at this address \(HTTP 404"),
        (f"{server.url}/cut.mp4", "10 of 99 bytes"),
        (b"", "empty"),
        (io.StringIO(), '"rb"'),
        (np.zeros((48, 64, 3), np.uint8), "expected .frames"),
        (numbered_frames(2).astype(np.float32), "floats from 0 to 1"),
        ([], "no frames"),
        (7, "expected a path"),
    ]
    for source, cause in causes:
        with pytest.raises(VideoError, match=cause):
            VideoReader(source)
    with VideoReader(video) as reader:
        with pytest.raises(IndexError, match="0 to 49, not 50"):
            reader.frames_at([50])
        with pytest.raises(TypeError, match="integers"):
            reader.frames_at([0.5])
    with pytest.raises(VideoError, match="closed"):
        reader.frames_at([0])


def test_a_part_of_a_video(video):
    reader = VideoReader(video)
    assert reader.frames_between(0.4, 1.0) == range(10, 25)
    assert reader.frames_between(0.41, 0.42) == range(10, 11)
    assert reader.frames_between(end_seconds=99, start_frame=7) == range(7, 50)
    with pytest.raises(VideoError, match="lasts 2 s"):
        reader.frames_between(2.5)
    with pytest.raises(ValueError, match="start < end"):
        reader.frames_between(1, 1)
