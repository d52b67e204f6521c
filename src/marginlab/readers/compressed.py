"""Any file as a plain one on disk. No name in an archive is ever used as a path."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

from marginlab._errors import InputError
from marginlab._words import count_of
from marginlab.readers import limits
from marginlab.readers.files import is_hidden
from marginlab.readers.request import Request

ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
BLOCK_BYTES = 2**20

DECOMPRESSORS: dict[bytes, tuple[str, Callable[..., Any]]] = {
    rb"\x1f\x8b": ("gzip file", gzip.open),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": ("bzip2 file", bz2.open),
    rb"\xfd7zXZ\x00": ("xz file", lzma.open),
}


def head_of(file: Path, size: int = 1024) -> bytes:
    with file.open("rb") as stream:
        return stream.read(size)


def unpack(request: Request, scratch: Path) -> Path:
    """The file itself, or its content in `scratch` if it is a pipe, compressed, or alone in a zip archive."""
    file = request.path
    if file.is_fifo():
        with file.open("rb") as pipe, (file := scratch / "piped").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    elif not file.is_file():
        raise request.error("this is not a file or a folder." if file.exists() else "there is no such file.")
    most = limits.most_unpacked_bytes(file.stat().st_size)
    for depth in range(limits.NESTED_PACKINGS + 1):
        target = scratch / f"unpacked-{depth}"
        if not _unpack_once(file, target, most, request):
            return file
        file = target
    raise request.error(f"this is compressed more than {limits.NESTED_PACKINGS} times over. Unpack it.")


def too_large(most: int, request: Request) -> InputError:
    return request.error(
        f"this unpacks to more than {most // 2**20:,} MiB, the limit for a file of its size. "
        "If it is sound, save it without compression."
    )


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "[Content_Types].xml" in archive.namelist()


def _unpack_once(file: Path, target: Path, most: int, request: Request) -> bool:
    head = head_of(file)
    for signature, (kind, decompressor) in DECOMPRESSORS.items():
        if re.match(signature, head):
            with request.decoding(kind), decompressor(file) as stream:
                _copy(stream, target, most, request)
            return True
    if not head.startswith(ZIP_SIGNATURES):
        return False
    with request.decoding("zip, xlsx or npz file"), zipfile.ZipFile(file) as archive:
        # zipfile never yields more than a member declares.
        if sum(member.file_size for member in archive.infolist()) > most:
            raise too_large(most, request)
        names = [
            name for name in archive.namelist() if name[-1:] != "/" and not is_hidden(PurePosixPath(name))
        ]
        if is_workbook(archive) or (names and all(name.endswith(".npy") for name in names)):
            return False
        if "mimetype" in names:
            raise request.error("this is an OpenDocument file. Save it as xlsx or CSV.")
        if len(names) != 1:
            raise request.error(f"this zip archive holds {count_of(len(names), 'file')}. Unpack it first.")
        with archive.open(names[0]) as stream:
            _copy(stream, target, most, request)
    return True


def _copy(stream: IO[bytes], target: Path, most: int, request: Request) -> None:
    with target.open("wb", buffering=0) as copy:
        while block := stream.read(BLOCK_BYTES):
            if copy.tell() + len(block) > most:
                raise too_large(most, request)
            try:
                whole = copy.write(block) == len(block)
            except OSError:
                whole = False
            if not whole:
                raise request.error(
                    "there is no room to unpack this. Set TMPDIR to a folder on a larger disk."
                )
