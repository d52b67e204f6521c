"""The binary archives of CIFAR-10 and CIFAR-100, read in memory without extracting them."""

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
_BATCH_OF_100 = re.compile(r"(?:.*/)?(train|test)\.bin")


def read_archive(archive: Path, *, hundred: bool = False) -> tuple[Batch, Batch]:
    """Its training part and its test part. `hundred` says that it is CIFAR-100's."""
    batches = {}
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                name = (_BATCH_OF_100 if hundred else _BATCH).fullmatch(member.name)
                if name and member.isfile() and (file := tar.extractfile(member)):
                    batches[name[1]] = file.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{archive} is not a whole tar archive ({error}). Fetch it again.") from None
    if hundred:
        first, second = (
            parse_batch(batches.get(part, b""), archive, f"{part}.bin", hundred=True)
            for part in ("train", "test")
        )
        return first, second
    test = batches.pop("test_batch", b"")
    train = b"".join(batches[name] for name in sorted(batches))
    return (parse_batch(train, archive, "data_batch_*.bin"), parse_batch(test, archive, "test_batch.bin"))


def parse_batch(content: bytes, archive: Path, name: str, *, hundred: bool = False) -> Batch:
    # A record of CIFAR-100 starts with its superclass, and goes on like one of CIFAR-10.
    size, version = (RECORD_BYTES + 1, "CIFAR-100") if hundred else (RECORD_BYTES, "CIFAR-10")
    if not content or len(content) % size:
        raise InputError(f"{archive}: {name} is missing or cut short. It must be {version}'s binary version.")
    records = np.frombuffer(content, np.uint8).reshape(-1, size)[:, -RECORD_BYTES:]
    return (records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0].astype(np.int64))
