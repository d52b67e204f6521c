"""The one place where a user's bytes become text."""

import codecs
import os
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np

from marginlab._errors import InputError
from marginlab.readers import limits

StrPath: TypeAlias = str | os.PathLike[str]
# Takes a notice, and whether it is a warning.
Tell: TypeAlias = Callable[[str, bool], None]

PIECE_BYTES, _SAMPLE_BYTES = 2**18, 2**14
# chardet weighs only the start of what it is given, and takes "BMI" or "MZ" there for a binary signature.
_ASCII_CELLS = re.compile(rb"\A[\t-\r -~]+[\t-\r ,;]")
# Offered cp1250 too, chardet takes half of all small Western tables for it.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gb18030", "cp949", "big5hkscs"),
)


class FormatError(InputError):
    """A file that cannot be read without guessing. `line` is None when the fault has no one place."""

    def __init__(self, path: StrPath, line: int | None, cause: str) -> None:
        super().__init__(os.fspath(path), line, cause)
        self.path, self.line, self.cause = os.fspath(path), line, cause

    def __str__(self) -> str:
        return f"{self.path}{f', line {self.line}' if self.line else ''}: {self.cause}"


def read_text(path: Path) -> str:
    with path.open("rb") as stream:
        return b"".join(utf8_lines(stream, path)).decode()


def utf8_lines(
    stream: IO[bytes],
    path: StrPath,
    encoding: str | None = None,
    tell: Tell | None = None,
    size: int = PIECE_BYTES,
) -> Iterator[bytes]:
    """Whole lines, about `size` bytes at a time. Each ends in a line feed, whatever ended it in the file."""
    decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
    line, unfinished = 1, bytearray()
    while True:
        text = piece = stream.read(size) + stream.readline(PIECE_BYTES)
        # Plain ASCII is no evidence, and a large table's first accent may come late.
        if decoder is None and (not piece.isascii() or b"\0" in piece):
            decoder = codecs.getincrementaldecoder(encoding := _encoding_of(piece, path, tell))()
        try:
            if decoder:
                # Joined files have byte-order marks in the middle.
                text = decoder.decode(piece, final=not piece).replace("\ufeff", "").encode()
        except UnicodeError:
            line += piece.decode(str(encoding), "replace").partition("\ufffd")[0].count("\n")
            raise FormatError(path, line, f"this is not valid {encoding} text. Save it as UTF-8.") from None
        # A last carriage return waits for the line feed that may follow it.
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        if end or (unfinished and not piece):
            lines = b"".join([unfinished, text[:end] or b"\n"]) if unfinished else text[:end]
            yield (lines := _with_line_feeds(lines))
            line, unfinished = line + count_lines(lines), bytearray()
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


def count_lines(text: bytes) -> int:
    return sum(int(np.count_nonzero(window == ord("\n"))) for window in windows(text))


def windows(text: bytes, overlap: int = 0) -> Iterator[np.ndarray]:
    """The bytes as arrays, so short that what is computed from them needs no fresh memory."""
    codes = np.frombuffer(text, np.uint8)
    return (codes[start : start + 2**16 + overlap] for start in range(0, len(codes), 2**16))


def _with_line_feeds(lines: bytes) -> bytes:
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # DOS ended a file with Ctrl-Z.
    return lines.replace(b"\x1a", b"") if b"\x1a" in lines else lines


def _encoding_of(piece: bytes, path: StrPath, tell: Tell | None) -> str:
    import chardet

    sample = _ASCII_CELLS.sub(b"", piece)
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_CANDIDATES, compat_names=False)
    encoding = found["encoding"]
    if encoding is None:
        raise FormatError(path, None, f"this is not text: it holds {piece[:8]!r}.")
    if encoding.startswith(("utf-16", "utf-32")) and tell:
        tell(f"read as {encoding} text.", False)
    elif not encoding.startswith(("utf", "ascii")):
        cells = re.split(r'[\t\r\n,;"]', piece.decode(encoding, "replace"))
        example = next((cell.strip()[:40] for cell in cells if not cell.isascii()), "")
        notice = f"read as {encoding} text. If {example!r} looks wrong, save the file as UTF-8"
        if tell:
            tell(f"{notice}, or name its encoding with --encoding.", True)
        else:
            warnings.warn(f"{path}: {notice}.", stacklevel=1)
    return encoding
