"""Where a table starts among a file's first rows, and whether it has a header."""

import statistics
from collections.abc import Sequence

from marginlab.readers import words
from marginlab.readers.request import Request
from marginlab.readers.schema import TableLayout
from marginlab.readers.tables import roles
from marginlab.readers.tables.notation import is_value

Cells = Sequence[str]

MOST_TITLE_ROWS = 50
# So many columns, and rows below, are enough to tell a header from data.
_COLUMNS_SEEN, _ROWS_SEEN = 40, 30


def reach(cells: Cells) -> int:
    """The number of cells up to the last that is filled."""
    return next((at + 1 for at in reversed(range(len(cells))) if cells[at].strip()), 0)


def is_comment(cells: Cells, width: int, starts_with_numbers: bool) -> bool:
    """A full row that starts with # is data, as `#ff0000` and `# 2` are, unless the column holds numbers."""
    first = cells[0].lstrip()
    return first.startswith("#") and (
        (starts_with_numbers and first.startswith("# ")) or len(cells) != width or reach(cells) == 1 < width
    )


def starts_with_numbers(rows: Sequence[Cells]) -> bool:
    firsts = [text for text in _column(rows, 0) if not text.lstrip().startswith("#")]
    return 2 * sum(map(is_value, firsts)) > len(firsts)


def names_in(cells: Cells) -> list[str]:
    """NumPy writes its header as a comment."""
    return [words.tidy(cells[0]).removeprefix("# "), *map(words.tidy, cells[1:])]


def locate(rows: Sequence[Cells], request: Request) -> tuple[int, bool]:
    """The index of the table's first row, and whether that is a header."""
    usual = [row for row in rows if not row[0].lstrip().startswith("# ")] or rows
    usual = usual[len(usual) // 2 :]
    filled, width = statistics.median_high(map(_filled, usual)), statistics.median_high(map(reach, usual))
    layout = request.layout(TableLayout)
    wide = [
        at
        for at, row in enumerate(rows[: MOST_TITLE_ROWS + 1])
        if (2 * _filled(row) > filled and (reach(row) >= width or _filled(row) > 2))
        or (layout and list(map(words.name_key, row)) == [words.name_key(c.name) for c in layout.columns])
    ]
    telling = roles.telling_names(request)
    # Names such as wavelengths look like a row of data.
    trained = (
        {words.name_key(c.name) for c in layout.columns if c.kind != "unused"}
        if layout and layout.named
        else None
    )
    for at in wide:
        if (trained and trained <= set(map(words.name_key, rows[at]))) or _names_a_column(
            rows[at], rows[at + 1 :], telling, request
        ):
            return at, True
        if 2 * sum(map(is_value, rows[at][:_COLUMNS_SEEN])) > min(filled, _COLUMNS_SEEN):
            break
    at = next((at for at in wide if not rows[at][0].lstrip().startswith("# ")), 0)
    if _is_header(rows[at], rows[at + 1 :], request):
        return at, True
    if at - 1 in wide and _is_header(names_in(rows[at - 1]), rows[at:], request):
        return at - 1, True
    # Without a header to end it, a title cannot be told from a row with gaps, unless it is one text.
    return next(
        (i for i in range(at) if not _is_remark(rows[i], width, starts_with_numbers(rows))), at
    ), False


def _filled(cells: Cells) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _is_remark(cells: Cells, width: int, numeric: bool) -> bool:
    return is_comment(cells, width, numeric) or (reach(cells) == 1 and not is_value(cells[0]))


def _column(rows: Sequence[Cells], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and not words.is_missing(row[at])]


def _recurs(row: Cells, below: Sequence[Cells], at: int) -> bool:
    """Whether the cell stands again below, but for in a repeated header."""
    key = words.name_key(row[at])
    alike = (other for other in below if key in map(words.name_key, _column([other], at)))
    return any(names_in(other[:_COLUMNS_SEEN]) != list(row[:_COLUMNS_SEEN]) for other in alike)


def _names_a_column(row: Cells, below: Sequence[Cells], telling: set[str], request: Request) -> bool:
    names = names_in(row)
    found = [at for at, name in enumerate(names) if words.name_key(name) in telling]
    if any(not _recurs(names, below, at) for at in found[:_COLUMNS_SEEN]):
        return True
    return bool(found) and _is_header(row, below, request)


def _is_header(row: Cells, below: Sequence[Cells], request: Request) -> bool:
    # pandas writes these for columns that have no names.
    is_unlike = len(row) == 3 and any(not any(map(str.isdecimal, _column(below, at))) for at in range(3))
    if (len(row) > 3 or (is_unlike and len(below) > 2)) and [cell.strip() for cell in row] == list(
        map(str, range(len(row)))
    ):
        return True
    seen = sorted({*range(min(len(row), _COLUMNS_SEEN)), len(row) - 1})
    samples = {at: _column(below[:_ROWS_SEEN], at) for at in seen}
    numeric = [at for at in seen if 2 * sum(map(is_value, samples[at])) > len(samples[at])]
    worded = [at for at in numeric if not (is_value(row[at]) or words.is_missing(row[at]))]
    if numeric:
        return any(not _recurs(names_in(row), below, at) for at in worded)
    if request.layout(TableLayout) is not None or any(is_value(row[at]) for at in seen):
        return False
    return not any(_recurs(names_in(row), below, at) for at in seen)
