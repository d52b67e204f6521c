"""What a training set fixes for every file read after it.

Model files store these fields by name. A field's default is what a file without that field means.
"""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["number", "date", "text", "unused"]
Mark = Literal[".", ","]


@dataclass(frozen=True)
class Column:
    """A table's column. Dates become days since 1970, and text one feature for each of `categories`."""

    name: str
    kind: Kind
    median: float = 0.0
    categories: tuple[str, ...] = ()  # the most frequent first
    day_first: bool | None = None
    offset: float = 0.0  # subtracted before the values are rounded to float32
    marks_gaps: bool = False  # a last feature is 1 where the cell is empty
    span: tuple[float, float] | None = None  # of the training values
    insists: bool = False  # a later file must hold one of the categories

    def feature_names(self) -> list[str]:
        names = (
            [self.name] if self.kind in ("number", "date") else [f"{self.name}={c}" for c in self.categories]
        )
        return [*names, f"{self.name} is empty"] if self.marks_gaps else names


@dataclass(frozen=True)
class TableLayout:
    """`columns` leaves the label out. Without a header, `named` is false and columns go by position."""

    columns: tuple[Column, ...]
    named: bool
    label: str | None
    label_position: int | None
    decimal_mark: Mark | None
    kind: Literal["table"] = "table"

    def feature_names(self) -> list[str]:
        return [name for column in self.columns for name in column.feature_names()]


@dataclass(frozen=True)
class SparseLayout:
    n_features: int
    index_base: Literal[0, 1]
    kind: Literal["libsvm"] = "libsvm"


@dataclass(frozen=True)
class ImageLayout:
    """`levels` are the shares of full brightness that become 0 and 255 in images of more than 8 bits."""

    channels: Literal[1, 3]
    height: int
    width: int
    kind: Literal["images"] = "images"
    levels: tuple[float, float] = (0.0, 1.0)
    background: Literal["white", "black"] = "white"


Layout = TableLayout | SparseLayout | ImageLayout


@dataclass(frozen=True)
class Schema:
    layout: Layout
    classes: tuple[str, ...]
