"""A damaged file gives sound arrays or a one-line refusal. MARGINLAB_FUZZ=20000 makes a long run."""

import gzip
import io
import os
import random
import zipfile

import numpy as np
import pytest

from marginlab._errors import InputError
from tests.reading.samples import (
    cifar,
    idx,
    noise,
    npy,
    npz,
    parquet,
    picture,
    read_quietly,
    tarred,
    xlsx,
    zipped,
)

ROUNDS = int(os.environ.get("MARGINLAB_FUZZ", "80"))

_BATCH = cifar(noise(1, 3, 32, 32), [3])
SEEDS = {
    "csv": b'Title\n\nid,a,when,b,label\n1,1.5,2024-01-31,"x, y",yes\n2,,2024-02-01 10:00,z,no\n3,2e3,,,no\n',
    "semicolons": "a;b;c;class\r\n1.234,5;31/01/2024;é;+1\r\n12 %;01/02/2024;è;-1\r\n".encode(),
    "utf-16": "a\tlabel\n1\tx\n2\ty\n".encode("utf-16"),
    "long": b"a,b,c,label\n" + b"1.5,2,x,0\n-3.25,,y,1\n" * 70,
    "arff": b"@relation r\n@attribute 'a b' real\n@attribute c {x,'y z'}\n@data\n1.5,x\n?,'y z'\n{0 2}\n",
    "one column": b"label\n1\n",
    "no header": b"1 2 0\n3 4 1\n",
    "libsvm": b"# note\n+1 qid:3 1:0.5 7:-1e-3\n-1 3:2 2:4 # end\n1.0\n",
    "libsvm with words": b"cat 0:1 2:3\ndog 1:2\n",
    "gzip": gzip.compress(b"a,label\n1,2\n", mtime=0),
    "xlsx": xlsx([["a", "b", "label"], [1.5, "x", 1], [2, "y", 0]]),
    "parquet": parquet({"a": [1.5, None], "b": ["x", "y"], "label": [0, 1]}),
    "npz": npz(X=np.eye(2), y=["a", "b"]),
    "npy": npy(noise(1, 4, 4) / 255),
    "idx": idx(noise(2, 3, 3)),
    "cifar": _BATCH,
    "tar": tarred({"data_batch_1.bin": _BATCH, "test_batch.bin": _BATCH}),
    **{format: picture(noise(6, 5, 3), format) for format in ("png", "jpeg", "tiff", "gif", "bmp")},
}
TOKENS = [
    *(bytes([byte]) for byte in b',;\t\n\r "#:.-+e0%\0\xff'),
    *(
        word.encode()
        for word in ("nan", "inf", "1e999", "9" * 30, "label", "qid:", "\ufeff", "²", "٣", "sep=")
    ),
]


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        # Headers are short, and hold most of the structure.
        at = rng.randint(0, min(len(content), rng.choice([40, 600, 10**6])))
        length = rng.choice([1, 1, 2, 8, len(content)])
        match rng.randrange(5):
            case 0:
                content[at : at + 1] = rng.randbytes(1)
            case 1:
                content[at : at + 1] = rng.choice(TOKENS)
            case 2:
                content[at:at] = rng.choice(TOKENS)
            case 3:
                content[at:at] = content[at : at + length]
            case 4:
                del content[at : at + length]
    return bytes(content)


def mutate_member(content, rng):
    """Damage from outside would only ever fail the archive's checksum."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = rng.choice(sorted(members))
    return zipped(members | {name: mutate(members[name], rng)})


@pytest.mark.slow
@pytest.mark.parametrize("format", SEEDS)
def test_damaged_files(write, format):
    seed, rng = SEEDS[format], random.Random(format)
    label = 3 if format == "no header" else None
    train = read_quietly(write(b"a,label\n1,1\n" if format == "one column" else seed, "train"), label=label)
    refused = 0
    for _ in range(ROUNDS):
        inside = seed.startswith(b"PK") and rng.random() < 0.7
        path = write((mutate_member if inside else mutate)(seed, rng))
        like = rng.choice([None, train])
        try:
            data = read_quietly(path, like, label=None if like else label)
        except InputError as error:
            assert str(error).startswith(str(path)) and len(str(error).splitlines()) == 1
            refused += 1
            continue
        if not isinstance(data.X, np.ndarray):
            data.X.check_format(full_check=True)
        assert np.isfinite(data.X if isinstance(data.X, np.ndarray) else data.X.data).all()
        assert data.X.dtype == (np.uint8 if data.X.ndim == 4 else np.float32)
        assert data.X.shape[0] > 0 and (data.y is None or data.y.shape == data.X.shape[:1])
        assert like is None or data.X.shape[1:] == train.X.shape[1:]
    assert refused
