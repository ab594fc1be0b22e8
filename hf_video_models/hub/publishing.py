"""Uploading a model, and a Space for it, to the Hub."""

import os
import tempfile
from http import HTTPStatus
from pathlib import Path
from typing import TypedDict

import torch
from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import validate_repo_id

from ..checkpoints.cache import resolve_model
from ..checkpoints.loading import load_model
from ..checkpoints.model_card import save_model_folder
from ..checkpoints.repositories import Repository
from ..extras import require_extra
from ..files.model_folders import CARD_NAME, SPARE_CARD_NAME, TRAINING_RECORD_NAME
from ..files.ownership import is_own_card, signed_card
from ..models.base.pretrained import MODEL_PLACEHOLDER
from .space import write_space


class Upload(TypedDict):
    """A repository, with the size in bytes of each of its files. A dry run has no `url`."""

    type: str
    repo_id: str
    url: str | None
    public: bool
    files: dict[str, int]


def publish(
    model: str | os.PathLike, repo_id: str, *, public: bool = False, space: bool = False, dry_run: bool = False
) -> list[Upload]:
    """Upload a model to the Hub, as `hf-video publish` does.

    It is saved afresh, so no other file of its folder goes up.

    Args:
        model: a folder, a Hub id or a catalogue name.
        repo_id: `owner/name`.
        public: let anyone see it. By default it is private.
        space: also create a Space of the same name that runs the demo.
        dry_run: only list what would be uploaded.

    Example:
        >>> (upload,) = publish("my_model", "me/my-model", dry_run=True)
        >>> "model.safetensors" in upload["files"]
        True
    """
    validate_repo_id(repo_id)
    if space:
        require_extra("demo", "gradio")
    api = HfApi()
    if "/" not in repo_id and not dry_run:
        repo_id = f"{api.whoami()['name']}/{repo_id}"
    with tempfile.TemporaryDirectory() as scratch:
        folders = {"model": Path(scratch, "model")}
        _write_model(model, folders["model"], repo_id)
        if space:
            folders["space"] = Path(scratch, "space")
            write_space(folders["space"], [repo_id], repo_id.rpartition("/")[2])
        # The model goes first, so that it is whole even if the Space is refused.
        urls = {} if dry_run else {kind: _upload(api, repo_id, kind, folders[kind], public) for kind in folders}
        return [
            {
                "type": kind,
                "repo_id": repo_id,
                "url": urls.get(kind),
                "public": public,
                "files": {path.name: path.stat().st_size for path in sorted(folder.iterdir())},
            }
            for kind, folder in folders.items()
        ]


def _write_model(model: str | os.PathLike, folder: Path, repo_id: str) -> None:
    """The folder's own card is kept, since it has the scores and the user's edits."""
    source = Repository(resolve_model(model))
    precision = source.config.get("dtype")
    network, processor = load_model(model, device="cpu")
    save_model_folder(
        network.to(getattr(torch, precision)) if precision in ("bfloat16", "float16") else network, processor, folder
    )
    card = folder / CARD_NAME
    own = source.file(SPARE_CARD_NAME) or source.file(CARD_NAME)
    # A stock Trainer's card has no pipeline tag, and names the local folder that training started from.
    text = own.read_text(encoding="utf-8") if own else ""
    text = text if "pipeline_tag:" in text else card.read_text(encoding="utf-8")
    named = text.replace(MODEL_PLACEHOLDER, repo_id)
    card.write_text(signed_card(named) if is_own_card(text) else named, encoding="utf-8")


def _upload(api: HfApi, repo_id: str, kind: str, folder: Path, public: bool) -> str:
    try:
        url = _create(api, repo_id, kind, public)
    except HfHubHTTPError as error:
        if kind != "space" or error.response.status_code != HTTPStatus.PAYMENT_REQUIRED:
            raise
        raise PermissionError(
            f"The model {repo_id} is published, but the Hub refused its Space: this account's plan does not include "
            "Gradio Spaces. Upgrade the plan and publish again, or run the same app on your own machine with "
            f"hf-video demo --model {repo_id}"
        ) from error
    stale = ["model*.safetensors*", TRAINING_RECORD_NAME] if kind == "model" else ["hf_video_models-*.whl"]
    api.upload_folder(
        repo_id=repo_id,
        repo_type=kind,
        folder_path=folder,
        delete_patterns=stale,
        commit_message="Publish with hf-video",
    )
    return url


def _create(api: HfApi, repo_id: str, kind: str, public: bool) -> str:
    url = api.create_repo(
        repo_id, repo_type=kind, private=not public, exist_ok=True, space_sdk="gradio" if kind == "space" else None
    )
    # An existing repository keeps its visibility.
    if not public and not api.repo_info(repo_id, repo_type=kind).private:
        raise ValueError(
            f"The {kind} {repo_id} already exists and is public. Pass --public to upload to it, or choose another name."
        )
    return str(url)
