"""CIFAR-10's binary archive, read in memory without extracting it."""

import re
import tarfile
import zlib
from pathlib import Path

import numpy as np

from marginlab._errors import InputError
from marginlab.readers.dataset import Dataset, Part

RECORD_BYTES = 1 + 3 * 32 * 32
_BATCH = re.compile(r"(?:.*/)?(data_batch_\d|test_batch)\.bin")


def cifar10(archive: Path) -> Dataset:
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
    return Dataset(as_part(train, archive, "data_batch_*.bin"), as_part(test, archive, "test_batch.bin"))


def cifar10_sample(archive: Path) -> Dataset:
    """The first 10,000 training and 1,000 test images."""
    whole = cifar10(archive)
    train, test = (
        Part(part.X[:count], part.y[:count])
        for part, count in ((whole.train, 10_000), (whole.test, 1_000))
        if part
    )
    return Dataset(train, test)


def as_part(content: bytes, archive: Path, name: str) -> Part:
    if not content or len(content) % RECORD_BYTES:
        raise InputError(f"{archive}: {name} is missing or cut short. It must be CIFAR-10's binary version.")
    records = np.frombuffer(content, np.uint8).reshape(-1, RECORD_BYTES)
    return Part(records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0].astype(np.int64))
