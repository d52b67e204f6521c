"""A column of text as one feature for each of its values."""

from collections import Counter

import numpy as np

from marginlab.readers import leaks, limits, words
from marginlab.readers.cells import Cells
from marginlab.readers.codes import FEWEST_IDS
from marginlab.readers.labels import respelt, warn_of_twin_codes
from marginlab.readers.request import Request, listing, quote
from marginlab.readers.schema import Column


def learn(
    cells: Cells, rows: np.ndarray | slice, y: np.ndarray | None, forced: bool, request: Request
) -> Column | str:
    """How to encode the column, or the reason to leave it out. `y` belongs to `rows`."""
    texts, codes = cells.distinct
    blank = np.array([not words.tidy(text) for text in texts])
    empty = blank[codes[rows]]
    if empty.all():
        return "for having no values"
    values = len({texts[at].strip().casefold() for at in np.flatnonzero(_counts(cells, rows) * ~blank)})
    if not forced and values >= FEWEST_IDS and 2 * values > np.count_nonzero(~empty):
        if leaks.gaps_tell_the_class(empty, y):
            request.say(f"few values recur in {quote(cells.name)}, so only its gaps are used.")
            return Column(cells.name, "text", marks_gaps=True)
        return "for holding names or free text, in which few values recur"
    groups = _groups(cells, rows)
    if merged := next((group for group in groups if len(group) > 1), None):
        request.say(
            f"spellings such as {listing(sorted(merged))} in {quote(cells.name)} are taken as one value."
        )
    kept = _ranked(groups)
    warn_of_twin_codes(kept, f"values in {quote(cells.name)}", request)
    return Column(cells.name, "text", categories=kept, marks_gaps=bool(empty.any()), insists=True)


def most_frequent(cells: Cells, rows: np.ndarray | slice) -> tuple[str, ...]:
    return _ranked(_groups(cells, rows))


def indices(cells: Cells, column: Column, request: Request) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index among the categories, which is negative for none, and whether its cell is empty."""
    (texts, rows), known, name = cells.distinct, column.categories, quote(column.name)
    if request.like:
        texts = respelt(texts, known, f"in {name}", request)
    found = words.positions(texts, known)
    is_gap = words.is_missing if request.like and column.marks_gaps else lambda text: not words.tidy(text)
    empty = (found == words.UNKNOWN) & np.array(list(map(is_gap, texts)))
    if known and (unknown := [texts[at] for at in np.flatnonzero((found == words.UNKNOWN) & ~empty)]):
        # Of a column with more values than were kept, a short file may well hold only rare ones.
        may_be_rare = len(known) == limits.CATEGORIES and len(rows) < FEWEST_IDS
        if column.insists and found.max() == words.UNKNOWN and not may_be_rare:
            raise request.error(
                f"no value in {name} is known: found {listing(unknown, 3)}, but the training set has "
                f"{listing(known, 3)}. Spell them alike, or train without the column."
            )
        request.warn(
            f"{listing(unknown, 3)} in {name} is not among the {len(known)} values "
            "learned from the training rows, and counts as none of them."
        )
    if not column.marks_gaps:
        found[empty] = 0
    return found.astype(np.int8 if len(known) < 128 else np.int64)[rows], empty[rows]


def _counts(cells: Cells, rows: np.ndarray | slice) -> np.ndarray:
    return np.bincount(cells.distinct[1][rows], minlength=len(cells.distinct[0]))


def _groups(cells: Cells, rows: np.ndarray | slice) -> list[Counter[str]]:
    return list(words.group_spellings(cells.distinct[0], _counts(cells, rows)).values())


def _ranked(groups: list[Counter[str]]) -> tuple[str, ...]:
    ranked = sorted(groups, key=lambda group: (-group.total(), words.value_key(next(iter(group)))))
    return tuple(map(words.usual_spelling, ranked[: limits.CATEGORIES]))
