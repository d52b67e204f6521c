"""Text in any encoding as UTF-8."""

import codecs
import re
from pathlib import Path

from marginlab.readers.request import Request, quote
from marginlab.readers.unpacking import BLOCK_BYTES, head_of

# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CODE_PAGES = ["cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp936", "cp949", "cp950"]
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_FIELD = re.compile(rb"[^\t\r\n,;\"]+")


def is_text(head: bytes) -> bool:
    return _wide_encoding(head) is not None or len(_CONTROL_BYTES.findall(head)) <= 1 + len(head) // 25


def as_utf8(file: Path, request: Request, scratch: Path) -> Path:
    encoding = _wide_encoding(head_of(file)) or _narrow_encoding(file, request)
    if encoding == "utf-8":
        return file
    target, decoder, line = scratch / "utf-8", codecs.getincrementaldecoder(encoding)(), 1
    with file.open("rb") as stream, target.open("wb") as copy:
        try:
            while block := stream.read(BLOCK_BYTES):
                text = decoder.decode(block)
                line += text.count("\n")
                copy.write(text.encode())
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].decode(encoding, "replace").count("\n")
            cause = f"this is not valid {encoding} text. Save the file as UTF-8."
            raise request.error(cause, f"line {line}") from None
    return target


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for encoding, low, high in (("utf-16-le", head[::2], head[1::2]), ("utf-16-be", head[1::2], head[::2])):
        if high.count(0) > len(high) / 2 and len(_CONTROL_BYTES.findall(low)) <= len(low) // 25:
            return encoding
    return None


def _narrow_encoding(file: Path, request: Request) -> str:
    decoder, line, foreign = codecs.getincrementaldecoder("utf-8")("surrogateescape"), 1, 0
    with file.open("rb") as stream:
        while True:
            block = stream.read(BLOCK_BYTES)
            text = decoder.decode(block, final=not block)
            if not text.isascii():
                invalid = list(re.finditer("[\udc80-\udcff]", text))
                foreign += len(text) - len(text.encode("ascii", "ignore")) - len(invalid)
                if invalid and foreign < len(invalid):
                    return _code_page(text.encode(errors="surrogateescape"), request)
                if invalid:
                    line += text.count("\n", 0, invalid[0].start())
                    cause = "this line is not UTF-8, as the rest is. Save the whole file as UTF-8."
                    raise request.error(cause, f"line {line}")
            if not block:
                return "utf-8"
            line += text.count("\n")


def _code_page(sample: bytes, request: Request) -> str:
    """No byte says which Windows code page was meant, so the guess is shown with an example."""
    fields = list(dict.fromkeys(field for field in _FIELD.findall(sample) if not field.isascii()))[:500]
    encoding: str | None = "cp1252"
    # Western words have an accent here and there. Other scripts have little else.
    if re.search(rb"[\x80-\xff]{4}|([\x81-\x9f][\x40-\x7e]){3}", b" ".join(fields)):
        from charset_normalizer import from_bytes

        best = from_bytes(b" ".join(fields), cp_isolation=_CODE_PAGES).best()
        encoding = best.encoding if best else None
    if encoding is None:
        raise request.error("the text is not UTF-8, and its encoding is unclear. Save the file as UTF-8.")
    example = quote(fields[0].decode(encoding, "replace").strip())
    request.warn(f"read as Windows text ({encoding}). If {example} looks wrong, save the file as UTF-8.")
    return encoding
