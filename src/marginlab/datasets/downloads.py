"""Downloads with mirrors, retries and checksums."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from marginlab._errors import InputError
from marginlab._files import file_digest, write_text
from marginlab.datasets.catalogue import SourceFile
from marginlab.datasets.local_files import digest_file_of, recorded_digest

_SECONDS_BETWEEN_REPORTS = 10


def fetch(
    file: SourceFile,
    path: Path,
    report: Callable[[str], None],
    *,
    timeout: float = 30,
    attempts: int = 3,
    pause: float = 2,
) -> None:
    """Make `path` hold the official file, and record its SHA-256 beside it."""
    if not path.is_file():
        _download(file, path, report, timeout, attempts, pause)
    elif fault := _fault(path, file.checksum):
        raise InputError(f"{path} is not the official file: {fault}. Delete it to fetch it again.")
    digest, recorded = file_digest(path), recorded_digest(path)
    if recorded is None:
        write_text(digest_file_of(path), f"{digest}  {path.name}\n")
    elif recorded != digest:
        path.unlink()
        raise InputError(
            f"{file.urls[0]} no longer has the SHA-256 recorded in {digest_file_of(path)}. To use the new "
            "file, put it in a local data folder and list it in that folder's SHA256SUMS."
        )


def _download(
    file: SourceFile, path: Path, report: Callable[[str], None], timeout: float, attempts: int, pause: float
) -> None:
    def checked_download(url: str, temporary: str, _: object) -> None:
        progress = _Progress(file.name, report)
        pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16, timeout=timeout)(url, temporary, None)
        if fault := _fault(Path(temporary), file.checksum):
            raise InputError(fault)

    pooch.get_logger().setLevel(logging.WARNING)
    failures = {}
    for attempt in range(attempts):
        time.sleep(pause * attempt)
        for url in file.urls:
            report(f"downloading {url}")
            try:
                pooch.retrieve(url, None, path.name, path.parent, downloader=checked_download)
                # pooch's temporary files are private to their owner; a shared study's data must not be.
                path.chmod(path.parent.stat().st_mode & 0o666)
                return
            except (InputError, requests.RequestException) as error:
                failures[url] = _reason(error)
    tried = "; ".join(f"{url} ({reason})" for url, reason in failures.items())
    raise InputError(
        f"could not download {file.name} in {attempts} attempts from {tried}. Fetch it elsewhere and put it "
        f"at {path}, or at DIR/{path.parent.name}/{path.name} with MARGINLAB_DATA=DIR."
    )


def _fault(path: Path, checksum: str | None) -> str | None:
    with path.open("rb") as file:
        start = file.read(256).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"<"):
        return "a web page came instead of the data"
    if not start:
        return "it is empty"
    if checksum:
        algorithm, expected = checksum.split(":")
        if file_digest(path, algorithm) != expected:
            return f"its {algorithm} checksum is wrong"
    return None


def _reason(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"HTTP status {error.response.status_code}"
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return "timed out"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the transfer was cut short"
    if isinstance(error, requests.ConnectionError) and not isinstance(error, requests.exceptions.SSLError):
        return "no connection"
    return str(error)


@dataclass
class _Progress:
    """pooch's progress-bar protocol, as plain lines that concurrent jobs can share a terminal with."""

    name: str
    report: Callable[[str], None]
    total: int = 0
    received: int = 0

    def __post_init__(self) -> None:
        self._reported = time.monotonic()

    def update(self, size: int) -> None:
        self.received += size
        if time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            of_total = f" of {self.total / 1e6:.0f}" if self.total else ""
            self.report(f"{self.name}: {self.received / 1e6:.0f}{of_total} MB")

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        pass
