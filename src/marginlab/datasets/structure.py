"""Finds the groups and the time order of a user's rows, which splits must respect to prevent leakage.

This module reads the hints in the user's options, the columns and the image folders. `splits.structure` then
tests the values themselves.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from marginlab.readers.labels import group_indices
from marginlab.readers.request import quote
from marginlab.readers.source import FileContents
from marginlab.readers.tables.columns import BEING_THE_TIME, Numbers, Texts, TypedColumns
from marginlab.splits import related
from marginlab.splits.structure import Structure, find_structure, is_sorted_by_class, merged

_FEWEST_TIMES, _FEWEST_SUBFOLDERS, _SAMPLE_ROWS = 10, 3, 5_000
_FOLLOWING_THE_CLASSES = (
    "for only following the order of the classes. If it is a measurement, name it with --keep"
)


def structure_of(source: FileContents, y: np.ndarray, encoded: Callable[[], Any]) -> Structure:
    """Return how the rows depend on each other. What the user has named takes the place of its detection.

    `encoded` returns the features, and is called only for data that is not a table.
    """
    rows, request = source.rows, source.rows.request
    given = group_indices(source.groups, request)
    if isinstance(rows, TypedColumns) and not request.independent:
        return _table_structure(rows, y, given)
    if given is not None or request.independent:
        return Structure.of_individuals(given)
    if source.names and source.labels and (found := _subfolders(source, y)) is not None:
        finding = f"the images of a subfolder belong together, in {found.max() + 1:,} groups"
        return Structure.of_individuals(found, finding)
    values = related.as_values(encoded())
    return find_structure(values, values, y)


def exclude_columns(table: TypedColumns, unused: dict[str, str]) -> TypedColumns:
    """Mark the columns in `unused` as excluded, each with its reason."""
    columns = [
        each and replace(each, excluded=unused.get(each.name, each.excluded)) for each in table.columns
    ]
    return replace(table, columns=list(columns))


def _table_structure(table: TypedColumns, y: np.ndarray, given: np.ndarray | None) -> Structure:
    columns = [column for column in table.columns if column]
    dates = [column for column in columns if _orders_the_rows(column)] if table.time is None else []
    time, unused = next(iter(dates), None) if table.time is None else table.columns[table.time], {}
    if dates and is_sorted_by_class(y[np.argsort(_times(dates[0]), kind="stable")]):
        time, unused = None, {column.name: _FOLLOWING_THE_CLASSES for column in dates if not column.kept}
    if given is None:
        found = _groups(table, [each for each in columns if each.name not in unused], time, y)
        found = replace(found, unused=found.unused | unused)
    else:
        found = Structure.of_individuals(given)
    return _series(found, time, table) if time else found


def _groups(
    table: TypedColumns, columns: list[Numbers | Texts], time: Numbers | Texts | None, y: np.ndarray
) -> Structure:
    # These import Arrow, which would slow down the planning of a study.
    from marginlab.features.codes import as_matrix, is_measurement, recurs, text_copies, value_codes
    from marginlab.readers.tables.ids import names_groups, names_people

    used = [column for column in columns if not column.excluded]
    numbers = [column for column in used if isinstance(column, Numbers) and not column.numbers_the_rows]
    texts = [column for column in used if isinstance(column, Texts)]
    measured = as_matrix(numbers, len(y))
    categories = [column.codes for column in texts if 2 * len(column.spellings) <= len(y)]
    candidates = (each for each in columns if not (each.kept or each is time or is_measurement(each)))
    codes = {each.name: own for each in candidates if recurs(own := value_codes(each))}
    ids = [name for name, own in codes.items() if table.named and names_groups(name, int(own.max()) + 1)]
    # Of several ids, a person's is the likeliest to be new in later data, and then the one with most values.
    ids.sort(key=lambda name: (not names_people(name), -codes[name].max()))
    return find_structure(
        np.column_stack([measured, *categories]) if categories else measured,
        measured,
        y,
        copies=reduce(merged, map(text_copies, texts), None),
        ids={name: codes[name] for name in ids},
        codes=codes,
        names=[column.name for column in numbers],
    )


def _orders_the_rows(column: Numbers | Texts) -> bool:
    """Return whether the column holds dates or Unix times, and the table is nearly sorted by it."""
    from marginlab.readers.tables.ids import are_unix_times

    if isinstance(column, Texts) or not (column.kind == "date" or are_unix_times(column.values)):
        return False
    times = column.values[~np.isnan(column.values)]
    sample = times[:: len(times) // _SAMPLE_ROWS + 1]
    if len(times) < 0.95 * len(column.values) or len(np.unique(sample)) < _FEWEST_TIMES:
        return False
    return abs(np.corrcoef(np.searchsorted(np.sort(times), times), np.arange(len(times)))[0, 1]) >= 0.97


def _series(found: Structure, column: Numbers | Texts, table: TypedColumns) -> Structure:
    """Put the rows in the time of `column`. Individuals stay whole, while periods take the place of runs."""
    times, finding = _times(column), f"the rows follow each other in the time of {quote(column.name)}"
    if not np.ptp(times):
        raise table.request.error(f"{quote(column.name)} has too few different values to be the time.")
    if found.finding and found.groups is found.individuals:
        finding += f", and {found.finding}"
    has_others = any(each and each is not column and not each.excluded for each in table.columns)
    left_out = {column.name: BEING_THE_TIME} if has_others and not (column.kept or column.excluded) else {}
    return replace(found.in_time(times), finding=finding, unused=found.unused | left_out)


def _times(column: Numbers | Texts) -> np.ndarray:
    """Return a sortable time for each row. A missing time is interpolated from the rows around it."""
    if isinstance(column, Texts):
        return np.unique(column.spellings, return_inverse=True)[1][column.codes]
    known = np.flatnonzero(~np.isnan(column.values))
    return (
        np.interp(np.arange(len(column.values)), known, column.values[known])
        if len(known)
        else np.zeros(len(column.values))
    )


def _subfolders(source: FileContents, y: np.ndarray) -> np.ndarray | None:
    """Group the images by their subfolder, if the classes typically have several subfolders each.

    The class's own folder is ignored. An image that is in no subfolder is a group of its own.
    """
    assert source.names and source.labels
    keys = []
    for name, code in zip(source.names, source.labels.codes, strict=True):
        folders = [part for part in PurePosixPath(name).parts[:-1] if part != source.labels.spellings[code]]
        keys.append("/".join(folders) or f"/{name}")
    groups = np.unique(keys, return_inverse=True)[1]
    per_class = np.bincount(np.unique(np.column_stack([y, groups]), axis=0)[:, 0])
    return (
        groups if np.median(per_class) >= _FEWEST_SUBFOLDERS and len(y) >= 1.2 * (groups.max() + 1) else None
    )
