"""What a paper tells the report, and what it may ask about a cell of ours."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from marginlab.study.planning.plan import Cell, DataTask, Experiment, Run, SplitTask


class Ours(Protocol):
    """A cell that has runs, as the report's `CellResult` describes it."""

    @property
    def experiment(self) -> Experiment: ...
    @property
    def cell(self) -> Cell: ...
    @property
    def runs(self) -> list[Run]: ...
    @property
    def data(self) -> DataTask | None: ...
    @property
    def split(self) -> SplitTask | None: ...
    @property
    def label(self) -> str: ...
    @property
    def dataset(self) -> str: ...
    @property
    def rows(self) -> int: ...

    def by_seed(self, metric: str) -> dict[int, float]: ...


# A weighted sum of cells.
Terms = list[tuple[float, Any]]


@dataclass(frozen=True)
class Test:
    """The claim holds if the weighted sum of a metric over `terms` lies above, or below, the limit.

    `scale` says what is summed of each run: its `value`, that value's `logarithm`, the `distance` of that
    logarithm from 0, or its `deviation` from its cell's mean, in percent. A logarithm's limit is one too.
    A quantity that is not `claimed` is shown beside the others, and gets no verdict.
    """

    claim: str
    quantity: str
    terms: Terms
    metric: str = "accuracy"
    scale: Literal["value", "logarithm", "distance", "deviation"] = "value"
    above: bool = True
    limit: float = 0.0
    claimed: bool = True

    @property
    def is_ratio(self) -> bool:
        return self.scale in ("logarithm", "distance")


@dataclass(frozen=True)
class Figure:
    """A published mean of `metric`, in percent."""

    metric: str
    mean: float
    std: float | None
    runs: int
    planes_per_class: int | None = None

    def mean_of(self, metric: str) -> float:
        """The accuracy or the error."""
        return self.mean if metric == self.metric else 100 - self.mean


class Paper(ABC):
    """A new paper is a subclass, its figures in `published/`, and a place in `PAPERS`."""

    name: ClassVar[str]
    subject: ClassVar[str]
    sections: ClassVar[tuple[str, ...]]
    files: ClassVar[tuple[str, ...]]
    metric: ClassVar[str]
    repeats: ClassVar[int]
    claims: ClassVar[Mapping[str, str]]
    legend: ClassVar[str] = ""
    """Explains its methods' names, once in a report."""

    @abstractmethod
    def key(self, row: Mapping[str, str]) -> tuple[str, str, str]:
        """The data source, method and setting of a row in one of its `files`."""

    @abstractmethod
    def place(self, ours: Ours, source: str) -> tuple[str, str]:
        """The method and the setting in its tables that this cell is set beside."""

    @abstractmethod
    def departures(self, ours: Ours, source: str) -> Iterator[str]:
        """Where the cell leaves the paper's protocol for that data set."""

    @abstractmethod
    def tests(self, cells: Sequence[Ours]) -> Iterator[Test]:
        """Those of its claims that these cells, which are whole and of its methods, bear on."""

    @abstractmethod
    def proposes(self, ours: Ours) -> bool:
        """Whether the cell's method is the paper's own idea, and not one of its baselines."""

    @abstractmethod
    def gains(self, cells: Sequence[Ours]) -> dict[str, Terms]:
        """What its ideas add to their predecessors, among cells on the same training rows."""

    @cached_property
    def figures(self) -> dict[tuple[str, str, str], Figure]:
        """By source, method and setting."""
        table = {}
        for name in self.files:
            text = (Path(__file__).with_name("published") / name).read_text()
            for row in csv.DictReader(text.splitlines()):
                mean, std = float(row[f"{self.metric}_mean"]), float(row[f"{self.metric}_std"] or 0) or None
                planes = int(row.get("planes_per_class") or 0) or None
                table[self.key(row)] = Figure(self.metric, mean, std, self.repeats, planes)
        return table


def mean_difference(pairs: Iterable[tuple[Any, Any]]) -> Terms:
    """The first of each pair minus the second, on average."""
    pairs = list(pairs)
    return [(sign / len(pairs), cell) for pair in pairs for sign, cell in zip((1, -1), pair, strict=True)]


def minus(first: Terms, second: Terms) -> Terms:
    return [*first, *((-weight, cell) for weight, cell in second)] if first and second else []


def changed_from(protocol: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    changed = [key for key, value in protocol.items() if settings.get(key, value) != value]
    return [f"{key}: {'from the data' if settings[key] is None else settings[key]}" for key in changed]
