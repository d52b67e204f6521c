"""The IDX format of MNIST and Fashion-MNIST."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from marginlab._errors import InputError

_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_ADVICE = "Delete it and fetch it again."


def promised_bytes(head: bytes) -> int | None:
    """The size that an IDX header promises; None for any other content."""
    if len(head) < 4 or head[:2] != b"\0\0" or head[2] not in _TYPES or not 1 <= head[3] <= 4:
        return None
    return 4 + 4 * head[3] + math.prod(_shape(head)) * np.dtype(_TYPES[head[2]]).itemsize


def parse_idx(content: bytes, path: Path) -> np.ndarray:
    if (promised := promised_bytes(content)) is None:
        raise InputError(f"{path}: this is not an IDX file: it starts with {content[:16]!r}. {_ADVICE}")
    if promised != len(content):
        raise InputError(
            f"{path}: this IDX file should have {promised:,} bytes, not {len(content):,}. {_ADVICE}"
        )
    if 0 in _shape(content):
        raise InputError(f"{path}: there are no rows of data.")
    return np.frombuffer(content, _TYPES[content[2]], offset=4 + 4 * content[3]).reshape(_shape(content))


def read_idx(path: Path) -> np.ndarray:
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.decompress(content)
        except (EOFError, OSError, zlib.error):
            raise InputError(f"{path} is cut short or damaged. {_ADVICE}") from None
    return parse_idx(content, path)


def _shape(head: bytes) -> list[int]:
    return [int.from_bytes(head[at : at + 4], "big") for at in range(4, 4 + 4 * head[3], 4)]
