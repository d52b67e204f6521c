"""What a training set fixes for every file read after it. Model files store these fields by name."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    """A table's column. Dates become days since 1970, and text one feature for each of `categories`."""

    name: str
    kind: Literal["number", "date", "text", "unused"]
    median: float = 0.0
    categories: tuple[str, ...] = ()  # the most frequent first
    day_first: bool | None = None


@dataclass(frozen=True)
class TableLayout:
    """`columns` leaves the label out. Without a header, `named` is false and columns go by position."""

    columns: tuple[Column, ...]
    named: bool
    label: str | None
    label_position: int | None
    decimal_mark: Literal[".", ","] | None
    kind: Literal["table"] = "table"

    def feature_names(self) -> list[str]:
        names = []
        for column in self.columns:
            if column.kind == "text":
                names += [f"{column.name}={category}" for category in column.categories]
            elif column.kind != "unused":
                names.append(column.name)
        return names


@dataclass(frozen=True)
class SparseLayout:
    n_features: int
    index_base: Literal[0, 1]
    kind: Literal["libsvm"] = "libsvm"


@dataclass(frozen=True)
class ImageLayout:
    channels: Literal[1, 3]
    height: int
    width: int
    kind: Literal["images"] = "images"


Layout = TableLayout | SparseLayout | ImageLayout


@dataclass(frozen=True)
class Schema:
    layout: Layout
    classes: tuple[str, ...]
