import shutil
import zipfile
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, SpaceCard

from hf_video_models import load_model
from hf_video_models.hub import space
from tests.support.commands import hf_video
from tests.support.shared import ROOT
from tests.support.tiny import MODEL_TYPES, save_tiny


def downloaded(repo, folder):
    Path(folder).mkdir()
    for name, content in repo["files"].items():
        Path(folder, name).write_bytes(content)
    return folder


def test_a_trained_model_goes_up_private_without_its_training_files(hub, clips, tmp_path):
    save_tiny("video_swin", "start", weights_license="cc-by-nc-4.0", weights_origin=["someone/base"])
    scores = hf_video("train", tmp_path / "start", clips, "model", "--json", num_train_epochs=1).json()
    Path("model/secret.txt").write_text("mine")
    planned = hf_video("publish", "model", "me/clips", "--dry-run", "--json").json()
    assert hub.requests == []
    hf_video("publish", "model", "me/clips")
    repo = hub.repos["model", "me/clips"]
    assert repo["private"]
    assert planned[0]["files"].keys() == repo["files"].keys()
    assert {Path(name).suffix for name in repo["files"]} == {".py", ".json", ".safetensors", ".md"}
    assert not any(str(tmp_path.parent).encode() in content for content in repo["files"].values())
    card = ModelCard(repo["files"]["README.md"].decode())
    assert (card.data.license, card.data.base_model, card.data.pipeline_tag) == (
        "cc-by-nc-4.0",
        ["someone/base"],
        "video-classification",
    )
    assert {result.metric_type: result.metric_value for result in card.data.eval_results}["accuracy"] == scores[
        "accuracy"
    ]
    assert 'model="me/clips"' in card.text
    assert "Non-commercial" in card.text
    assert load_model(downloaded(repo, "copy"))[0].config.id2label[1] == "red"


def test_a_public_repository_is_not_written_to_unasked(hub, tiny):
    hf_video("publish", tiny("mtv"), "me/model", "--public")
    before = dict(hub.repos["model", "me/model"]["files"])
    assert "exists and is public" in hf_video("publish", tiny("cswintt"), "me/model", status=1).err
    assert hub.repos["model", "me/model"]["files"] == before


def test_a_space_carries_the_wheel(hub, tiny):
    assert "HF_TOKEN" in hf_video("publish", tiny("cswintt"), "me/tracker", "--space").err
    repo = hub.repos["space", "me/tracker"]
    folder = Path(downloaded(repo, "space"))
    assert (repo["private"], repo["sdk"], SpaceCard.load(folder / "README.md").data.app_file) == (
        True,
        "gradio",
        "app.py",
    )
    assert (folder / "models.json").read_text() == '["me/tracker"]\n'
    assert "hf_video_models/checkpoints/catalogue.yaml" in zipfile.ZipFile(next(folder.glob("*.whl"))).namelist()


def test_a_refused_space_leaves_a_whole_model(hub, tiny):
    hub.allows_spaces = False
    failed = hf_video("publish", tiny("cswintt"), "me/tracker", "--space", status=1)
    assert "is published, but the Hub refused its Space" in " ".join(failed.err.split())
    assert load_model(downloaded(hub.repos["model", "me/tracker"], "copy"))[0].task == "object-tracking"


def test_the_example_space_is_the_published_one():
    assert (ROOT / "examples/space/app.py").read_text() == space.APP
    assert (ROOT / "examples/space/requirements.txt").read_text().split() == space.requirements()


@pytest.mark.parametrize("way", ["push_to_hub", "save_pretrained"])
def test_transformers_own_uploads_carry_the_code(way, hub, tiny):
    for part in load_model(shutil.copytree(tiny("self_detr"), "model")):
        if way == "push_to_hub":
            part.push_to_hub("me/model")
        else:
            part.save_pretrained("out", push_to_hub=True, repo_id="me/model")
    assert hub.repos["model", "me/model"]["files"].keys() == {path.name for path in Path("model").iterdir()}


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_card_metadata_parses_back(model_type, tiny):
    card = ModelCard.load(Path(tiny(model_type), "README.md"))
    assert ModelCard(str(card)).data.to_dict() == card.data.to_dict()
    assert card.data.pipeline_tag == ("other" if model_type in ("cswintt", "self_detr") else "video-classification")
    assert (card.data.library_name, model_type in card.data.tags) == ("transformers", True)
