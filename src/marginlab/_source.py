"""A digest of the package's own files, for provenance and caches. It is never part of an id."""

import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent


@cache
def source_digest(*folders: str) -> str:
    """Of these subpackages, or of them all."""
    digest = hashlib.sha256()
    files = (file for folder in folders or ("",) for file in (_PACKAGE / folder).rglob("*.*"))
    for file in sorted(files):
        if file.suffix in (".py", ".csv", ".jinja") and "_shipped" not in file.parts:
            # Line endings differ between checkouts of one commit.
            digest.update(file.name.encode() + b"\0" + file.read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()[:16]
