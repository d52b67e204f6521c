"""A later file's column, read as the training set's column of that name was."""

import numpy as np

from marginlab.readers.request import Request, quote
from marginlab.readers.schema import Column, Mark
from marginlab.readers.tables.cells import Cells
from marginlab.readers.tables.columns import Numbers, Texts
from marginlab.readers.tables.notation import CLOCK
from marginlab.readers.tables.sentinels import without_sentinels

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
# Shares and percentages differ by 100, so a reading within this factor of the training values is the one.
_NEAR = 5


def as_in_training(
    cells: Cells, column: Column, mark: Mark | None, request: Request
) -> Numbers | Texts | None:
    if column.kind == "unused":
        return None
    if column.kind == "text":
        return Texts(column.name, cells.spellings, cells.codes)
    if column.kind == "date":
        days = cells.as_days(column.day_first)
        if {cells.zoned, column.zoned} == {True, False}:
            here, there = ("name a time zone", "did not") if cells.zoned else ("name no time zone", "did")
            request.doubt(
                f"the times in {quote(column.name)} {here}, and the training set's {there}. "
                "Write them alike.",
                of_units=True,
            )
        return Numbers(column.name, "date", days)
    if column.span == (0, 1) and (truth := cells.as_truth()) is not None:
        return Numbers(column.name, "number", truth)
    values = _in_its_unit(cells.as_numbers(mark), cells.unit, column, request)
    if column.span:
        values = without_sentinels(column.name, values, request, column.span)
    return Numbers(column.name, "number", values, limits=cells.limits())


def _in_its_unit(values: np.ndarray, unit: str, column: Column, request: Request) -> np.ndarray:
    units, sizes = {unit, column.unit or ""}, np.abs(values[np.abs(values) > 0])
    if len(units) == 1 or not len(sizes):
        return values
    if column.unit and units <= _SECONDS.keys():
        return values * (_SECONDS[unit] / _SECONDS[column.unit])
    if units == {"%", ""}:
        usual = abs(column.median) or np.abs(column.span or 1).max() / 2
        for factor in (1, 100 if unit else 0.01):
            if usual / _NEAR < factor * np.median(sizes) < usual * _NEAR:
                if factor != 1:
                    request.say(
                        f"{quote(column.name)} is read as percentages, though only one file writes the %."
                    )
                return factor * values
    elif "" in units and CLOCK not in units:  # the values' range will show a change
        return values
    if column.unit is not None:
        here, there = (quote(each) if each else "bare numbers" for each in (unit, column.unit))
        request.doubt(
            f"{quote(column.name)} is written in {here}, and in the training set in {there}. Write them "
            f"alike.",
            of_units=True,
        )
    return values
