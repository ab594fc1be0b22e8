"""Fetching an http(s) URL, for videos and checkpoints alike, with the Hub's client and so with its settings."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import IO

from huggingface_hub import get_session, is_offline_mode
from huggingface_hub.utils import httpx
from tqdm.auto import tqdm

from .background import stop_if_abandoned
from .limits import MAX_DOWNLOAD_BYTES, MAX_DOWNLOAD_SECONDS, MAX_SILENCE_SECONDS, require_within

RETRY_PAUSES_SECONDS = (0.2, 1.0, 3.0)

_HEADERS = {"User-Agent": "hf-video-models", "Accept-Encoding": "identity"}
_ADVICE = {
    HTTPStatus.UNAUTHORIZED: "the file needs a login",
    HTTPStatus.FORBIDDEN: "the server refuses access, so the file is private or the link has expired",
    HTTPStatus.NOT_FOUND: "there is no file at this address",
    HTTPStatus.GONE: "the file has been removed",
}


class DownloadError(OSError):
    """The message gives the cause, and never the URL, which may hold a secret."""


class TransferError(DownloadError):
    """A failure of the network or the server, which may pass."""


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    """The URL as messages show it: signed links carry their key in the query."""
    scheme, _, rest = url.partition("#")[0].partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def require_online() -> None:
    if is_offline_mode():
        raise DownloadError("HF_HUB_OFFLINE is set, so nothing is downloaded")


def download(url: str, file: IO[bytes], *, progress_label: str | None = None) -> None:
    """Fill the empty `file` with the URL's content. A transfer that breaks goes on from where it stopped."""
    require_online()
    with tqdm(desc=progress_label, unit="B", unit_scale=True, disable=not progress_label) as bar:
        transfer, pauses, furthest = _Transfer(url, file, bar), iter(RETRY_PAUSES_SECONDS), 0
        while True:
            try:
                return transfer.attempt()
            except TransferError:
                if file.tell() > furthest:
                    pauses, furthest = iter(RETRY_PAUSES_SECONDS), file.tell()
                if (pause := next(pauses, None)) is None:
                    raise
            time.sleep(pause)


@contextmanager
def response_of(url: str, timeout: float) -> Iterator[httpx.Response]:
    """For reading a body as it comes. `timeout` is the longest silence in seconds."""
    require_online()
    try:
        with get_session().stream("GET", url, headers=_HEADERS, timeout=timeout) as response:
            _check_status(response.status_code)
            yield response
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise TransferError(f"the connection failed ({str(error).rstrip('.') or 'no answer'})") from error


class _Transfer:
    def __init__(self, url: str, file: IO[bytes], bar: tqdm) -> None:
        self._url, self._file, self._bar = url, file, bar
        self._began = time.monotonic()
        self._version: str | None = None
        self._size = 0

    def attempt(self) -> None:
        stop_if_abandoned()
        headers = dict(_HEADERS)
        if self._file.tell() and self._size:
            headers["Range"] = f"bytes={self._file.tell()}-"
            headers |= {"If-Range": self._version} if self._version else {}
        try:
            with get_session().stream("GET", self._url, headers=headers, timeout=MAX_SILENCE_SECONDS) as response:
                _check_status(response.status_code)
                if response.status_code == HTTPStatus.PARTIAL_CONTENT:
                    self._check_continuation(response.headers)
                else:
                    self._start_over(response.headers)
                for block in response.iter_bytes():
                    self._receive(block)
        except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise DownloadError("the server's certificate is not trusted; SSL_CERT_FILE can name yours") from error
            raise self._broken(error) from error
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise DownloadError(f"the transfer failed: {str(error).rstrip('.')}") from error
        if self._file.tell() < self._size:
            raise self._broken(None)
        self._file.flush()

    def _start_over(self, headers: Mapping[str, str]) -> None:
        if is_camera_feed(headers):
            raise DownloadError("it is a live stream, which only track and timeline can follow")
        self._file.seek(0)
        self._file.truncate()
        self._version = _version_of(headers)
        # The length and ranges of a compressed answer do not count the file's own bytes.
        self._size = 0 if "Content-Encoding" in headers else int(headers.get("Content-Length", 0))
        require_within("its size in bytes", self._size, MAX_DOWNLOAD_BYTES)
        self._bar.reset(self._size or None)

    def _check_continuation(self, headers: Mapping[str, str]) -> None:
        part = headers.get("Content-Range", "")
        fits = part.startswith(f"bytes {self._file.tell()}-") and part.endswith(f"/{self._size}")
        if not fits or _version_of(headers) not in (None, self._version):
            self._start_over({})
            raise TransferError("the file changed during the transfer")

    def _receive(self, block: bytes) -> None:
        stop_if_abandoned()
        if not self._file.tell() and block.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!", b"<html")):
            raise DownloadError("the address gives a web page, not a file. Use the link that downloads the file itself")
        self._bar.update(self._file.write(block))
        require_within("its size in bytes", self._file.tell(), MAX_DOWNLOAD_BYTES)
        require_within("its time in seconds", int(time.monotonic() - self._began), MAX_DOWNLOAD_SECONDS)

    def _broken(self, error: Exception | None) -> TransferError:
        if self._size:
            return TransferError(f"the transfer stopped after {self._file.tell()} of {self._size} bytes")
        return TransferError(f"the connection failed ({str(error).rstrip('.') or 'no answer'})")


def is_camera_feed(headers: Mapping[str, str]) -> bool:
    return headers.get("Content-Type", "").lower().startswith("multipart/x-mixed-replace")


def _version_of(headers: Mapping[str, str]) -> str | None:
    tag = headers.get("ETag", "")
    return tag if tag.startswith('"') else headers.get("Last-Modified")  # a weak tag cannot vouch for bytes


def _check_status(status: int) -> None:
    if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500:
        raise TransferError(f"the server is busy or broken (HTTP {status})")
    if status >= 300:
        advice = next((text for known, text in _ADVICE.items() if known == status), "the server refuses the request")
        raise DownloadError(f"{advice} (HTTP {status})")
