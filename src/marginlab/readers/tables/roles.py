"""Which column of a table is which."""

from collections.abc import Sequence

from marginlab.readers.request import Request, listing, quote
from marginlab.readers.schema import TableLayout
from marginlab.readers.words import name_key

_LABEL_NAMES = {"label", "labels", "class", "classes", "class label", "class name", "target", "targets"}
_WEAKER_LABEL_NAMES = {"y", "outcome"}


class Roles:
    """Which positions hold the features, the label and the groups: chosen anew, or as in the training set.

    `features` has None for a column that a later file need not have. `excluded` has the reason for each
    column that the user left out. `coded` are categories whatever they hold, and `kept` are used even if they
    seem to identify the rows.
    """

    def __init__(self, names: Sequence[str], named: bool, request: Request, labelled: bool = True) -> None:
        finder, self.excluded, self.kept = Finder(names, request), dict[int, str](), set[int]()
        self.weight = None if request.weight is None or request.like else finder.require(request.weight)
        if layout := request.layout(TableLayout):
            self.features, self.label = match(names, named, layout, request)
            self.group = None if request.group is None else finder.locate(request.group)
            self.coded = {at for at, c in zip(self.features, layout.columns, strict=True) if c.kind == "text"}
            return
        self.label = choose_label(names, named, request) if labelled else None
        self.features = [at for at in range(len(names)) if at != self.label]
        self.group = None if request.group is None else finder.require(request.group)
        self.time = None if request.time is None else finder.require(request.time)
        if self.time is not None and self.time in (self.label, self.group):
            raise request.error(
                f"{quote(names[self.time])} holds the labels or the groups, so it cannot be the time."
            )
        self.coded = set(map(finder.require, request.categorical))
        self.excluded = dict.fromkeys(map(finder.require, request.ignore), "as asked")
        if self.group is not None:
            if self.group == self.label:
                raise request.error(f"{quote(names[self.group])} is the label, so it cannot name the groups.")
            self.excluded[self.group] = "for naming the groups"
        if self.weight is not None:
            if self.weight in (self.label, self.group, self.time):
                raise request.error(
                    f"{quote(names[self.weight])} has another role, so it cannot hold the weights."
                )
            self.excluded[self.weight] = "for holding the weights"
        self.kept = set(map(finder.require, request.keep))
        if both := [names[at] for at in self.excluded if at in self.kept]:
            raise request.error(f"{listing(both)} cannot be kept, and also be ignored or name the groups.")
        for at, name in enumerate(names):
            if at not in self.excluded and finder.has_twins:
                finder.find(name)  # refuses a name that two columns share


def all_names(header: Sequence[str] | None, count: int) -> list[str]:
    return [name or f"column {at + 1}" for at, name in enumerate(header or [""] * count)]


def telling_names(request: Request) -> set[str]:
    """The keys of the names that mark a row as the header."""
    names = [request.label] if request.label and not request.label.isdecimal() else []
    if (layout := request.layout(TableLayout)) and layout.named:
        names += [layout.label or "", *(column.name for column in layout.columns)]
    # Any row of data might hold a number.
    return _LABEL_NAMES | {name_key(name) for name in names if any(map(str.isalpha, name))}


class Finder:
    def __init__(self, names: Sequence[str], request: Request) -> None:
        self._names, self._request = names, request
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._positions.setdefault(name_key(name), []).append(position)
        self.has_twins = len(self._positions) < len(names)

    def find(self, name: str) -> int | None:
        """The column of that name, in any letter case if there is no exact match."""
        similar = self._positions.get(name_key(name), [])
        found = [position for position in similar if self._names[position] == name] or similar
        if len(found) > 1:
            numbers = " and ".join(str(position + 1) for position in found[:2])
            raise self._request.error(f"columns {numbers} are both named {quote(name)}. Rename one.")
        return found[0] if found else None

    def locate(self, name: str) -> int | None:
        """The column that a user named, or numbered from 1."""
        position = self.find(name)
        is_number = position is None and name.isdecimal() and 1 <= float(name) <= len(self._names)
        return int(name) - 1 if is_number else position

    def require(self, name: str) -> int:
        if (position := self.locate(name)) is None:
            raise self._request.error(f"there is no column {quote(name)}, only {listing(self._names, 20)}.")
        return position


def named_like_labels(names: Sequence[str]) -> list[int]:
    keys = list(map(name_key, names))
    # Beside x, y is a coordinate.
    weaker = _WEAKER_LABEL_NAMES - ({"y"} if "x" in keys else set())
    found = [at for at, key in enumerate(keys) if key in _LABEL_NAMES]
    return found or [at for at, key in enumerate(keys) if key in weaker]


def choose_label(names: Sequence[str], named: bool, request: Request) -> int:
    if request.label is not None:
        return Finder(names, request).require(request.label)
    if not named:
        raise request.error(
            "this looks like CSV or another table without a header, so which column is the label? "
            f"Give its number with --label: 1 for the first, {len(names)} for the last."
        )
    found = named_like_labels(names)
    if len(found) != 1:
        options = listing([names[at] for at in found] or names, 20)
        raise request.error(f"which column is the label? Name one of {options} with --label.")
    return found[0]


def match(
    names: Sequence[str], named: bool, layout: TableLayout, request: Request
) -> tuple[list[int | None], int | None]:
    """The positions of the training set's columns and of its label. Only unused columns may be absent."""
    if not (named and layout.named):
        return _match_by_position(len(names), layout, request)
    finder = Finder(names, request)
    positions = [None if column.kind == "unused" else finder.find(column.name) for column in layout.columns]
    absent = [
        c.name for c, at in zip(layout.columns, positions, strict=True) if at is None and c.kind != "unused"
    ]
    if absent:
        raise request.error(
            f"the training set's column {listing(absent)} is missing. Found {listing(names)}."
        )
    used = [position for position in positions if position is not None]
    if len(set(used)) < len(used):
        raise request.error("two training columns differ only in letter case. Spell their names exactly.")
    label = finder.require(request.label) if request.label else finder.find(layout.label or "")
    label = None if label in used else label
    unused = {name_key(column.name) for column in layout.columns if column.kind == "unused"}
    taken = {*used, label}
    if extra := [name for at, name in enumerate(names) if at not in taken and name_key(name) not in unused]:
        request.warn(f"{listing(extra)} was no column of the training set, and is left out.")
    return positions, label


def _match_by_position(
    count: int, layout: TableLayout, request: Request
) -> tuple[list[int | None], int | None]:
    width, label = len(layout.columns), layout.label_position
    if count == width:
        label = None
    elif count != width + 1 or label is None:
        raise request.error(
            f"there are {count:,} columns, but the training set has {width:,} besides its label. "
            "Columns are matched by position unless both files have a header."
        )
    if layout.named:
        request.warn("there is no header, so the columns are taken in the training set's order.")
    return [position for position in range(count) if position != label], label
