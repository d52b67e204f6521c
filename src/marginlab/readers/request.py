"""One file to read: what the caller asked for, and how to speak about the file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from marginlab._errors import InputError
from marginlab.readers.schema import Layout, Schema

WARNING = "warning: "

Notify = Callable[[str], None]
# Where a row stands in its file, such as "line 7".
Place = Callable[[int], str]
L = TypeVar("L", bound=Layout)

_KINDS = {"table": "a table", "libsvm": "LIBSVM data", "images": "images"}


@dataclass(frozen=True)
class Request:
    path: Path
    notify: Notify
    like: Schema | None = None
    label: str | None = None
    ignore: tuple[str, ...] = ()

    def say(self, message: str) -> None:
        self.notify(f"{self.path}: {message}")

    def warn(self, message: str) -> None:
        self.notify(f"{WARNING}{self.path}: {message}")

    def error(self, cause: str, place: str | None = None) -> InputError:
        return InputError(f"{self.path}{f', {place}' if place else ''}: {cause}")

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
        if self.label is not None or self.ignore:
            raise self.error("this is not a table, so no column can be named as the label or left out.")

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


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


def quote(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "…")


def listing(texts: Iterable[str], most: int = 8) -> str:
    texts = list(texts)
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
