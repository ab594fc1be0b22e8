"""Fetching an http(s) URL, for videos and checkpoints alike."""

import shutil
from http.client import HTTPException
from typing import IO
from urllib.request import Request, urlopen

from transformers.utils.logging import tqdm

_SILENCE_LIMIT_SECONDS = 60


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    """The URL as messages show it: signed links carry their key in the query."""
    scheme, _, rest = url.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def download(url: str, file: IO[bytes], *, progress_label: str | None = None) -> None:
    """Append the URL's content to `file`. Any failure, a cut transfer included, is an `OSError`."""
    request = Request(url, headers={"User-Agent": "hf-video-models"})
    try:
        with urlopen(request, timeout=_SILENCE_LIMIT_SECONDS) as response:
            promised = response.length
            if progress_label is None:
                shutil.copyfileobj(response, file)
            else:
                with tqdm(total=promised, desc=progress_label, unit="B", unit_scale=True) as bar:
                    while block := response.read(1 << 20):
                        bar.update(file.write(block))
            if response.length:
                raise OSError(f"the transfer stopped after {promised - response.length} of {promised} bytes")
    except (HTTPException, UnicodeError) as error:
        raise OSError(f"the transfer failed: {error!r}") from error
    file.flush()
