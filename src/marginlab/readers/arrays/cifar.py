"""CIFAR-10's binary archive, read in memory without extracting it."""

import re
import tarfile
import zlib
from pathlib import Path

import numpy as np

from marginlab._errors import InputError

# Images, and their labels.
Batch = tuple[np.ndarray, np.ndarray]

RECORD_BYTES = 1 + 3 * 32 * 32
_BATCH = re.compile(r"(?:.*/)?(data_batch_\d|test_batch)\.bin")


def read_archive(archive: Path) -> tuple[Batch, Batch]:
    """Its training part and its test part."""
    batches = {}
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                name = _BATCH.fullmatch(member.name)
                if name and member.isfile() and (file := tar.extractfile(member)):
                    batches[name[1]] = file.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{archive} is not a whole tar archive ({error}). Fetch it again.") from None
    test = batches.pop("test_batch", b"")
    train = b"".join(batches[name] for name in sorted(batches))
    return (parse_batch(train, archive, "data_batch_*.bin"), parse_batch(test, archive, "test_batch.bin"))


def parse_batch(content: bytes, archive: Path, name: str) -> Batch:
    if not content or len(content) % RECORD_BYTES:
        raise InputError(f"{archive}: {name} is missing or cut short. It must be CIFAR-10's binary version.")
    records = np.frombuffer(content, np.uint8).reshape(-1, RECORD_BYTES)
    return (records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0].astype(np.int64))
