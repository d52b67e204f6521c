"""A text file as blocks of whole UTF-8 lines, whatever its compression, encoding and line endings."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

from marginlab._errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]

MAX_LINE_BYTES = 2**28

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9]": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_ARCHIVES = {b"PK\x03\x04": "a zip archive or a spreadsheet", b"\x28\xb5\x2f\xfd": "compressed with zstd"}
# A byte-order mark can also stand in the middle of files that were joined.
_LOOKALIKES = {"\ufeff": b"", "\u00a0": b" ", "\u2212": b"-"}


class FormatError(InputError):
    """A file that cannot be read without guessing. `line` is None when the fault has no one place."""

    def __init__(self, path: StrPath, line: int | None, cause: str) -> None:
        super().__init__(os.fspath(path), line, cause)
        self.path, self.line, self.cause = os.fspath(path), line, cause

    def __str__(self) -> str:
        return f"{self.path}{f', line {self.line}' if self.line else ''}: {self.cause}"


def line_blocks(path: StrPath, size: int) -> Iterator[bytes]:
    """Blocks of about `size` bytes. Every line in them, the last included, ends in a line feed."""
    rest = b""
    for block in _utf8_blocks(path, size):
        block = rest + block
        # A last carriage return waits for the line feed that may follow it.
        end = block.rfind(b"\n") + 1
        end = max(end, block.rfind(b"\r", end, -1) + 1)
        rest = block[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise FormatError(path, None, f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes.")
        if end:
            yield _plain(block[:end])
    if rest:
        yield _plain(rest + b"\n")


def _plain(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not block.isascii():
        for lookalike, plain in _LOOKALIKES.items():
            block = block.replace(lookalike.encode(), plain)
    return block


def _utf8_blocks(path: StrPath, size: int) -> Iterator[bytes]:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(Path(path).open("rb"))
        magic = stream.peek(8)
        for start, kind in _ARCHIVES.items():
            if magic.startswith(start):
                raise FormatError(path, None, f"this is {kind}. Give plain text, or gzip, bzip2 or xz.")
        for pattern, decompressor in _DECOMPRESSORS.items():
            if re.match(pattern, magic):
                stream = stack.enter_context(decompressor(stream))
        try:
            block = stream.read(max(size, 2))
            wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            decoder = codecs.getincrementaldecoder("utf-16")()
            while block:
                yield decoder.decode(block).encode() if wide else block
                block = stream.read(size)
            decoder.decode(b"", final=True)
        except (EOFError, OSError, UnicodeError, lzma.LZMAError, zlib.error) as error:
            raise FormatError(path, None, f"the file is cut short or damaged ({error}).") from error
