"""Downloading checkpoints, with advice that fits what went wrong."""

import hashlib
import os
import shlex
from pathlib import Path, PurePath
from urllib.parse import urlsplit

from ..files.download import DownloadError, TransferError, download, require_online, without_secrets
from ..files.limits import MAX_SILENCE_SECONDS
from .catalogue import Release

_DRIVE_RETRIES = 3


def fetch_url(url: str, path: Path) -> Path:
    try:
        with path.open("wb") as file:
            download(url, file, progress_label=path.name)
    except DownloadError as error:
        raise type(error)(f"Cannot download {without_secrets(url)}: {error}.") from error
    return path


def fetch_release(release: Release, scratch: Path, output_dir: str | os.PathLike) -> Path:
    """An error ends with the command that converts a copy of the file into `output_dir`."""
    path = scratch / release.file_name
    try:
        if urlsplit(release.download_url).hostname == "drive.google.com":
            _fetch_from_drive_folder(release.download_url, path)
        else:
            fetch_url(release.download_url, path)
        _check_digest(path, release.sha256_prefix)
    except DownloadError as error:
        command = shlex.join(["hf-video", "convert", release.file_name, str(output_dir), "--overwrite"])
        if release.notice:
            advice = f"{release.notice} If you have a copy of {release.url},"
        else:
            opening = "Try again, or get" if isinstance(error, TransferError) else "If you can, get"
            advice = f"{opening} {release.file_name} from {release.url} in another way and"
        raise DownloadError(f"{error} {advice} run: {command}") from error
    return path


def _check_digest(path: Path, prefix: str | None) -> None:
    if prefix is not None:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if not digest.startswith(prefix):
            raise TransferError(f"The download is corrupted: its SHA-256 starts with {digest[:8]}, not {prefix}.")


def _fetch_from_drive_folder(url: str, path: Path) -> None:
    """The folder also holds the authors' raw results, so only the file with this name is fetched."""
    import gdown
    from gdown.exceptions import DownloadError as DriveError

    try:
        require_online()
        listed = gdown.download_folder(
            url, quiet=True, use_cookies=False, skip_download=True, timeout=MAX_SILENCE_SECONDS
        )
        ids = [file.id for file in listed if not isinstance(file, str) and PurePath(file.path).name == path.name]
        if not ids:
            raise DownloadError("the folder does not hold it")
        gdown.download(
            id=ids[0], output=str(path), use_cookies=False, timeout=MAX_SILENCE_SECONDS, retries=_DRIVE_RETRIES
        )
    except (DriveError, OSError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise DownloadError(f"Cannot download {path.name} from Google Drive: {cause}.") from error
