"""A plain or compressed text file as the blocks of UTF-8 lines that the LIBSVM parser takes."""

import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from marginlab.readers.compressed import DECOMPRESSORS
from marginlab.readers.text import PIECE_BYTES, FormatError, StrPath, take, utf8_lines

__all__ = ["FormatError", "StrPath", "line_blocks", "parser_blocks"]

_ARCHIVES = {b"PK\x03\x04": "a zip archive or a spreadsheet", b"\x28\xb5\x2f\xfd": "compressed with zstd"}


def line_blocks(path: StrPath, size: int) -> Iterator[bytes]:
    """Blocks of about `size` bytes. Every line in them, the last included, ends in a line feed."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(Path(path).open("rb"))
        magic = stream.peek(10)
        for start, kind in _ARCHIVES.items():
            if magic.startswith(start):
                raise FormatError(path, None, f"this is {kind}. Give plain text, or gzip, bzip2 or xz.")
        for signature, (_, decompressor) in DECOMPRESSORS.items():
            if re.match(signature, magic):
                stream = stack.enter_context(decompressor(stream))
        try:
            yield from parser_blocks(utf8_lines(stream, path, size=min(size // 8 + 1, PIECE_BYTES)), size)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise FormatError(path, None, f"the file is cut short or damaged ({error}).") from error


def parser_blocks(text: Iterator[bytes], size: int) -> Iterator[bytes]:
    while block := take(text, size):
        yield (
            block
            if block.isascii()
            else block.decode().replace("\u00a0", " ").replace("\u2212", "-").encode()
        )
