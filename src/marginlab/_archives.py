"""The checks that every stored format makes when it is opened: is it whole, and is it from a later
release?"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._errors import InputError


def require_version(where: object, found: Any, latest: int) -> None:
    if found not in range(1, latest + 1):
        raise InputError(
            f"{where} has format version {found}, and this release reads up to {latest}. Upgrade marginlab."
        )


@contextmanager
def naming_damage(
    path: Path, advice: str = "Copy it again.", passing: type[Exception] = InputError
) -> Iterator[None]:
    """Around reading a file. zipfile, json, NumPy and pydantic each answer damage with their own errors."""
    path.open("rb").close()  # a file that is missing or forbidden is not damaged
    try:
        yield
    except (InputError, MemoryError, passing):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:100]
        raise InputError(f"{path} is cut short or damaged ({reason}). {advice}") from None


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        # NumPy stops where an array should end, and so may never reach a checksum.
        if archive.zip and (member := archive.zip.testzip()):
            raise ValueError(f"{member} fails its checksum")
        return dict(archive)


def starts_with(path: Path, member: str) -> bool:
    """Whether it is a zip archive, whole or not, with this member first. Its name follows a 30-byte
    header."""
    with path.open("rb") as file:
        head = file.read(30 + len(member))
    return head.startswith(b"PK\x03\x04") and head[30:] == member.encode()


def require_replaceable(path: Path, first_member: str, what: str) -> None:
    if path.exists() and not (
        path.is_file() and (not path.stat().st_size or starts_with(path, first_member))
    ):
        raise InputError(f"{path} exists and is not {what}. Choose another name, or delete it.")
