"""With a test split to score, the videos that were held out for validation are learned from too."""

import shutil
from pathlib import Path

import pytest

from hf_video_models import VideoTrainer, load_model, score_model, train_model
from tests.support.commands import hf_video
from tests.support.tiny import save_tiny
from tests.support.videos import write_label_folders, write_untrimmed
from tests.training.test_reuse import same_weights


@pytest.fixture
def data(clips):
    write_label_folders("data/train")
    for label in Path("data/train").iterdir():
        shutil.copytree(clips / "test" / label.name, Path("data/test", label.name))
    return "data"


def test_a_refitted_model_is_the_one_that_all_videos_give(data, monkeypatch):
    start = save_tiny("video_swin", "start")
    step = VideoTrainer.training_step

    def stopping(trainer, *args, **kwargs):
        if trainer.eval_dataset is None and trainer.state.epoch > 3:
            raise KeyboardInterrupt
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(VideoTrainer, "training_step", stopping)
        hf_video("train", start, data, "model", status=130, refit=True)
    result = train_model(start, data, "model", refit=True)
    assert result["refitted"] and result["videos"] > 0
    train_model(start, data, "whole", validation_fraction=0)
    assert same_weights("model", "whole")
    card = Path("model/README.md").read_text()
    assert "a first run held out" in card and "model-index" not in card
    with pytest.raises(ValueError, match="trained on"):
        score_model("model", "data/train")


@pytest.mark.parametrize(
    ("source", "settings", "is_refitted"),
    [
        ("data", {"recipe": "head"}, True),
        ("data/train", {"recipe": "head"}, False),
        ("data", {"recipe": "head", "refit": False}, False),
        ("data", {"recipe": "head", "max_steps": 1}, False),
        ("data", {}, False),
        ("data/train", {"max_steps": 1, "refit": True}, True),
    ],
)
def test_held_out_videos_stay_unseen_where_they_are_the_only_measure(source, settings, is_refitted, data, tiny):
    result = train_model(tiny("video_swin"), source, "model", **settings)
    assert result.get("refitted", False) == is_refitted
    if not is_refitted:
        assert score_model("model", "data/train")["videos"] == result["videos"]


def test_a_detector_extracts_each_video_once_and_keeps_its_threshold(tiny):
    actions = write_untrimmed(Path("actions"))
    settings = {"task": "detection", "max_steps": 30, "refit": True}
    result = train_model(tiny("video_swin"), actions, "model", **settings)
    assert len(list(Path("model/_features").iterdir())) == 3
    assert load_model("model")[1].threshold == result["threshold"] != 0.3
