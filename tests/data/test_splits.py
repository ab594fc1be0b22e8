"""A video's side follows from the video, and what belongs together stays together."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from hf_video_models import load_video_dataset
from tests.support.data import stems_in, write_text
from tests.support.videos import COLOURS, write_distinct, write_encoded, write_label_folders, write_sequences


def sides(source, **options):
    data = load_video_dataset(source, **options)
    return stems_in(data["train"]), stems_in(data["validation"])


def write_scene(path, scene, take):
    """Large blocks that follow from the scene, under noise that follows from the take."""
    blocks = np.random.default_rng(scene).integers(40, 215, (6, 8, 3)).repeat(8, 0).repeat(8, 1)
    noise = np.random.default_rng([scene, take]).integers(-30, 30, (6, 48, 64, 3))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_encoded(path, (blocks + noise).astype(np.uint8))


def test_a_side_survives_new_videos_and_new_names():
    root = write_label_folders("data", 30)
    train, held = sides(root)
    assert 3 <= len(held) <= 18
    assert {stem[:3] for stem in held} == {"red", "blu"}
    assert sides(root, seed=1)[1] != held
    write_distinct("data/blue/0 first.mp4", "data/red/red7b.mp4")
    for path in list(root.glob("red/*")):
        path.rename(path.with_stem(path.stem[::-1]))
    now = [{stem[::-1] if stem.endswith("der") else stem for stem in side} for side in sides(root)]
    assert (now[0] >= train, now[1] >= held) == (True, True)


@pytest.mark.parametrize("seed", range(4))
def test_copies_rows_and_groups_stay_on_one_side(seed):
    root, lines = write_label_folders("data", 12), ["video,label,group,start,end"]
    for path in sorted(root.glob("*/*")):
        number = int(path.stem.removeprefix(path.parent.name))
        copy = shutil.copy(path, path.with_stem(f"{path.stem} copy"))
        lines += [f"{path.name},{path.parent.name},person {number // 2},{start},{start + 0.1}" for start in (0, 0.1)]
        lines.append(f"{copy.name},{path.parent.name},,0,0.1")
    write_text("clips.csv", "\n".join(lines))

    def numbers(side):
        return {int("".join(filter(str.isdigit, stem))) for stem in side}

    train, held = map(numbers, sides("clips.csv", videos=root, task="video-classification", seed=seed))
    assert held
    assert {number // 2 for number in train}.isdisjoint(number // 2 for number in held)
    train, held = map(numbers, sides(root, group_by=r"(\d)\b", seed=seed))
    assert held
    assert {number % 10 for number in train}.isdisjoint(number % 10 for number in held)


def test_patterns_that_cannot_group():
    for pattern, cause in (("(", "not a regular expression"), ("person", "matches no video")):
        with pytest.raises(ValueError, match=cause):
            load_video_dataset(write_label_folders("data", 2), group_by=pattern)


def test_clips_of_one_scene_stay_together_unless_all_are(capsys):
    for scene in range(12):
        for take in range(3):
            write_scene(f"many/{scene % 2}/{scene}_{take}.mp4", scene, take)
            write_scene(f"one/{scene % 2}/{scene}_{take}.mp4", 0, 3 * scene + take)
    for seed in range(4):
        train, held = ({stem.partition("_")[0] for stem in side} for side in sides("many", seed=seed))
        assert (len(held) >= 2, train & held) == (True, set())
    assert "same scene" not in capsys.readouterr().err
    assert len(sides("one")[1]) >= 2
    assert "same scene" in capsys.readouterr().err


def test_a_video_or_a_group_in_two_given_splits_is_an_error(clips):
    root = Path(shutil.copytree(clips, "data"))
    for split in ("train", "test"):
        write_text(root / split / "red" / "broken.mp4", "the same error page")
    load_video_dataset(root)
    with pytest.raises(ValueError, match="The group '0' is in both"):
        load_video_dataset(root, group_by=r"\d")
    shutil.copy(root / "train/red/red 3.mp4", root / "test/blue/other name.mp4")
    with pytest.raises(ValueError, match=r"red 3\.mp4 is in the train split and also in test, as .*other name"):
        load_video_dataset(root)
    write_text("actions.csv", "video,start,end,label,split\nred 3,0,0.1,a,train\nred 3,0.2,0.3,a,val")
    for task in ("video-classification", "temporal-action-detection"):
        with pytest.raises(ValueError, match="also in validation"):
            load_video_dataset("actions.csv", videos=root / "train", task=task)


@pytest.mark.parametrize("order", ["mixed", "one label after the other", "overlapping"])
def test_one_recording_is_split_in_time(order):
    write_distinct("data/day.mp4", count=20, fps=1)
    labels = [list(COLOURS)[second // 10 if "after" in order else second % 2] for second in range(20)]
    length = 2 if order == "overlapping" else 1
    rows = (f"day.mp4,{second},{second + length},{label}\n" for second, label in enumerate(labels))
    write_text("data/metadata.csv", "video,start,end,label\n" + "".join(rows))
    data = load_video_dataset("data")
    train, held = (
        {row["start_seconds"] + second for row in data[name] for second in range(length)}
        for name in ("train", "validation")
    )
    assert (19 in held, train & held, len(train) >= 14) == (True, set(), True)
    assert set(data["train"]["label"]) == set(data["validation"]["label"]) == {0, 1}
    if order == "mixed":
        assert max(train) < min(held)
        (early,), (late,) = load_video_dataset("data", task="temporal-action-detection").values()
        assert (early["end_seconds"], late["start_seconds"], len(early["segments"]), late["segments"][0]) == (
            17,
            17,
            17,
            [17, 18],
        )


def test_one_sequence_is_split_by_frames():
    (early,), (late,) = load_video_dataset(write_sequences(Path("data"), 1)).values()
    assert (len(early["boxes"]), late["first_frame"], late["boxes"][0]) == (10, 10, [30, 20, 16, 16])
