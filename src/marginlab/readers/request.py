"""One file to read: what the caller asked for, and how to speak about the file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from marginlab._errors import InputError
from marginlab.readers import limits
from marginlab.readers.schema import Layout, Schema

WARNING = "warning: "

Notify = Callable[[str], None]
# Where a row stands in its file, such as "line 7".
Place = Callable[[int], str]
L = TypeVar("L", bound=Layout)

_KINDS = {"table": "a table", "libsvm": "LIBSVM data", "images": "images"}


@dataclass(frozen=True)
class Request:
    """`like` makes this a later file. Columns are given by name, or by their number from 1.

    `embed` turns pictures, and their number, into the rows that take the place of their pixels. With
    `every_row`, a row of empty cells counts too, so that answers can be pasted beside the file's rows.
    """

    path: Path
    notify: Notify
    like: Schema | None = None
    label: str | None = None
    ignore: tuple[str, ...] = ()
    group: str | None = None
    categorical: tuple[str, ...] = ()
    encoding: str | None = None
    image_size: int | None = None
    keep: tuple[str, ...] = ()
    embed: Callable[[Iterable[Any], int], Any] | None = None
    sheet: str | None = None
    time: str | None = None
    independent: bool = False
    anyway: bool = False
    every_row: bool = False
    weight: str | None = None

    def __post_init__(self) -> None:
        if self.image_size is not None and not 1 <= self.image_size <= limits.IMAGE_SIDE:
            raise InputError(
                f"the image size must be from 1 to {limits.IMAGE_SIDE:,}, not {self.image_size}."
            )
        if self.independent and (self.group or self.time):
            raise InputError("give either --independent, or --group or --time.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise InputError(f"{self.encoding!r} is not an encoding, such as utf-8 or cp1250.") from None

    def say(self, message: str) -> None:
        self.notify(f"{self.path}: {message}")

    def warn(self, message: str) -> None:
        self.notify(f"{WARNING}{self.path}: {message}")

    def error(self, cause: str, place: str | None = None) -> InputError:
        return InputError(f"{self.path}{f', {place}' if place else ''}: {cause}")

    def doubt(self, cause: str) -> None:
        """A later file is unlike the training set. Only the user can know that this is right."""
        if not self.anyway:
            raise self.error(f"{cause} If the data really has changed, add --anyway.")
        self.warn(cause)

    def layout(self, kind: type[L]) -> L | None:
        """The training set's layout, which must be of this file's kind."""
        if self.like is None:
            return None
        if not isinstance(self.like.layout, kind):
            raise self.error(
                f"this holds {_KINDS[kind.kind]}, but the training set was {_KINDS[self.like.layout.kind]}."
            )
        return self.like.layout

    def refuse_column_options(self) -> None:
        if (
            self.ignore
            or self.categorical
            or self.keep
            or {self.label, self.group, self.time, self.weight} != {None}
        ):
            raise self.error("this is not a table, so it has no column to name.")

    @contextmanager
    def decoding(self, what: str, place: str | None = None) -> Iterator[None]:
        """Around another library's decoder, which answers a damaged file with any exception at all."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            reason = " ".join(str(error).split())[:100] or type(error).__name__
            cause = f"this {what} is cut short or damaged ({reason}). Save or download it again."
            raise self.error(cause, place) from None


def column_names(given: Iterable[str | int]) -> tuple[str, ...]:
    return tuple(map(str, [given] if isinstance(given, str | int) else given))


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


def quote(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "…")


def listing(texts: Iterable[str], most: int = 8) -> str:
    texts = list(texts)
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + rest
