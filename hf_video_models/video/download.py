"""Fetching an http(s) URL, for videos and checkpoints alike."""

import time
from http.client import HTTPException
from typing import IO
from urllib.request import Request, urlopen

from tqdm.auto import tqdm

from .limits import MAX_DOWNLOAD_BYTES, MAX_DOWNLOAD_SECONDS, MAX_SILENCE_SECONDS, require_within


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    """The URL as messages show it: signed links carry their key in the query."""
    scheme, _, rest = url.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def download(url: str, file: IO[bytes], *, progress_label: str | None = None) -> None:
    """Append the URL's content to `file`. Any failure, a cut transfer included, is an `OSError`."""
    began, received = time.monotonic(), 0
    try:
        with urlopen(Request(url, headers={"User-Agent": "hf-video-models"}), timeout=MAX_SILENCE_SECONDS) as response:
            promised = response.length or 0
            require_within("its size in bytes", promised, MAX_DOWNLOAD_BYTES)
            with tqdm(
                total=promised or None, desc=progress_label, unit="B", unit_scale=True, disable=not progress_label
            ) as bar:
                while block := response.read1(1 << 20):
                    received += file.write(block)
                    bar.update(len(block))
                    require_within("its size in bytes", received, MAX_DOWNLOAD_BYTES)
                    require_within("its time in seconds", int(time.monotonic() - began), MAX_DOWNLOAD_SECONDS)
    except (HTTPException, ValueError) as error:
        raise OSError(f"the transfer failed: {str(error).rstrip('.')}") from error
    if received < promised:
        raise OSError(f"the transfer stopped after {received} of {promised} bytes")
    file.flush()
