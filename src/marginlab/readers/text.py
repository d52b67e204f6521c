"""The one place where a user's bytes become text."""

import codecs
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import webencodings

from marginlab._errors import InputError
from marginlab.readers import limits

StrPath: TypeAlias = str | os.PathLike[str]

PIECE_BYTES = 2**18
_SAVE_AS_UTF8 = "Save it as UTF-8 (a table in Excel as “CSV UTF-8”)"


class FormatError(InputError):
    """A file that cannot be read without guessing. `line` is None when the fault has no one place."""

    def __init__(self, path: StrPath, line: int | None, cause: str) -> None:
        super().__init__(os.fspath(path), line, cause)
        self.path, self.line, self.cause = os.fspath(path), line, cause

    def __str__(self) -> str:
        return f"{self.path}{f', line {self.line}' if self.line else ''}: {self.cause}"


class NotText(FormatError):
    """The bytes are not text in the encoding that was expected."""


def read_text(path: Path) -> str:
    with path.open("rb") as stream:
        return b"".join(utf8_lines(stream, path)).decode()


def utf8_lines(
    stream: IO[bytes], path: StrPath, encoding: str | None = None, size: int = PIECE_BYTES
) -> Iterator[bytes]:
    """Whole lines, about `size` bytes at a time. Each ends in a line feed, whatever ended it in the file."""
    line, unfinished = 1, bytearray()
    pieces = chain(_decoded(stream, encoding or "utf-8", size), [""])
    while True:
        try:
            piece = next(pieces)
        except UnicodeDecodeError as error:
            before = unfinished + error.object[: error.start].decode(error.encoding, "replace").encode()
            line += _with_line_feeds(bytes(before)).count(b"\n")
            name = (encoding or error.encoding).upper()
            raise NotText(path, line, f"this is not {name} text. {_SAVE_AS_UTF8}.") from None
        # Joined files have byte-order marks in the middle.
        text = piece.replace("\ufeff", "").encode()
        if b"\0" in text:
            line += text.count(b"\n", 0, text.index(b"\0"))
            raise NotText(path, line, f"this is not text, since it holds a zero byte. {_SAVE_AS_UTF8}.")
        # A last carriage return waits for the line feed that may follow it.
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        if end or (unfinished and not piece):
            lines = b"".join([unfinished, text[:end] or b"\n"]) if unfinished else text[:end]
            yield (lines := _with_line_feeds(lines))
            line, unfinished = line + _line_count(lines), bytearray()
        unfinished += text[end:]
        if len(unfinished) > limits.LINE_BYTES:
            raise FormatError(path, line, f"the line is longer than {limits.LINE_BYTES:,} bytes.")
        if not piece:
            return


def take(blocks: Iterator[bytes], size: int) -> bytes:
    """The next blocks as one, of at least `size` bytes unless the text ends."""
    taken = []
    while size > 0 and (block := next(blocks, b"")):
        taken.append(block)
        size -= len(block)
    return b"".join(taken)


def _decoded(stream: IO[bytes], encoding: str, size: int) -> Iterator[str]:
    """A byte-order mark overrides `encoding`, which may be any that Python knows."""
    pieces = iter(lambda: stream.read(size), b"")
    fallback = webencodings.Encoding(encoding, codecs.lookup(encoding))
    yield from webencodings.iter_decode(pieces, fallback, errors="strict")[0]


def _line_count(lines: bytes) -> int:
    """NumPy counts ten times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n")))


def _with_line_feeds(lines: bytes) -> bytes:
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # DOS ended a file with Ctrl-Z.
    return lines.replace(b"\x1a", b"") if b"\x1a" in lines else lines
