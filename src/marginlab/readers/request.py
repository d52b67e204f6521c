"""A request to read one file: the user's options, and the way to report notices and errors about it."""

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
# Says where a row stands in its file, such as "line 7".
Place = Callable[[int], str]
L = TypeVar("L", bound=Layout)

_KINDS = {"table": "a table", "libsvm": "LIBSVM data", "images": "images"}


@dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """The options by which a user says how to read their data. `Classifier` documents each of them.

    Columns are given by name, or by their number from 1. A study's data set takes these same options
    (`datasets.own.DEFAULTS`), so their names and defaults enter the study's hashes.
    """

    label: str | None = None
    ignore: tuple[str, ...] = ()
    group: str | None = None
    categorical: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    encoding: str | None = None
    image_size: int | None = None
    sheet: str | None = None
    time: str | None = None
    independent: bool = False
    anyway: bool = False


@dataclass(frozen=True)
class Request(ReaderOptions):
    """One file to read, with its options. `notify` receives the notices and the warnings.

    `like` is the training set's schema, and marks this as a later file, such as one to test or predict on.
    `embed` takes the images and their count, and returns the features that replace their pixels. With
    `every_row`, a row of empty cells is kept too, so that the predictions line up with the file's rows.
    `weight` names the column of sample weights, which studies do not offer. With `only_units`, a later file
    is refused for no other change than that of a unit or a time zone.
    """

    path: Path
    notify: Notify
    like: Schema | None = None
    embed: Callable[[Iterable[Any], int], Any] | None = None
    every_row: bool = False
    weight: str | None = None
    only_units: bool = False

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

    def doubt(self, cause: str, *, of_units: bool = False) -> None:
        """Report that a later file is unlike the training set: as an error, or with `anyway` as a warning.

        Only the user can know whether the data has really changed.
        """
        if not self.anyway and (of_units or not self.only_units):
            raise self.error(f"{cause} If the data really has changed, add --anyway.")
        self.warn(cause)

    def layout(self, kind: type[L]) -> L | None:
        """Return the training set's layout, if this is a later file. Both must be the same kind of data."""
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
        """Report any exception as a damaged file, since other libraries' decoders raise all kinds."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            reason = " ".join(str(error).split())[:100] or type(error).__name__
            cause = f"this {what} is cut short or damaged ({reason}). Save or download it again."
            raise self.error(cause, place) from None


def column_names(given: Iterable[str | int]) -> tuple[str, ...]:
    """Return one column or several, given by name or by number, as a tuple of strings."""
    return tuple(map(str, [given] if isinstance(given, str | int) else given))


def numbered_row(row: int) -> str:
    return f"row {row + 1}"


def quote(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "…")


def listing(texts: Iterable[str], most: int = 8) -> str:
    """Quote and join the first `most` texts, and count the rest."""
    texts = list(texts)
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + rest
